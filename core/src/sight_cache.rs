//! Sight is slow to work out, so it is kept until something that it read has changed.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::cartridge::Game;
use crate::disclosure::Sight;
use crate::fields::Reads;
use crate::refusal::Refusal;

#[derive(Default)]
pub(crate) struct SightCache(Mutex<Option<Known>>);

#[derive(Clone)]
struct Known {
    sight: Arc<Sight>,
    reads: Arc<Reads>,
    /// The latest state that it is known to be right for.
    game: Arc<dyn Game>,
    seq: u64,
}

impl SightCache {
    /// The sight of `game`, which is at `seq`. It is the same `Arc` for as long as it is kept.
    pub fn get(&self, game: &dyn Game, seq: u64) -> Result<Option<Arc<Sight>>, Refusal> {
        let mut cached = self.lock();
        if let Some(known) = &*cached
            && known.seq == seq
        {
            return Ok(Some(known.sight.clone()));
        }

        let (sight, reads) = match cached.take() {
            Some(known) if !game.differs(&*known.game, &known.reads)? => (known.sight, known.reads),
            _ => match game.sight()? {
                Some((sight, reads)) => (Arc::new(sight), Arc::new(reads)),
                None => return Ok(None),
            },
        };
        *cached = Some(Known {
            sight: sight.clone(),
            reads,
            game: game.duplicate().into(),
            seq,
        });
        Ok(Some(sight))
    }

    /// A panic in the rules leaves it empty.
    fn lock(&self) -> MutexGuard<'_, Option<Known>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Clone for SightCache {
    fn clone(&self) -> Self {
        Self(Mutex::new(self.lock().clone()))
    }
}
