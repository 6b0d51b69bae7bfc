//! The index of actors is sparse. An entry for every record would cost each append a page of its own on SQLite, and an
//! import a fifth of its time.

use std::sync::Arc;

use smol_str::SmolStr;

use crate::Record;

/// An actor's first record in each stretch of this many positions is a [signpost](Record::signpost). It is
/// part of the stored format.
pub const STRETCH: u64 = 256;

/// The actors who are known to have a signpost in a journal's last stretch. Knowing fewer only makes spare signposts,
/// so it is not stored, and plays no part in comparing heads.
#[derive(Clone, Debug, Default, Eq)]
pub struct Signposts {
    stretch: u64,
    actors: Arc<Vec<SmolStr>>,
}

impl Signposts {
    /// Takes the next record, and returns whether it must be a signpost.
    pub fn note(&mut self, record: &Record) -> bool {
        if self.stretch != record.position / STRETCH {
            *self = Self {
                stretch: record.position / STRETCH,
                ..Self::default()
            };
        }
        let first = !self.actors.contains(&record.actor);
        if first {
            Arc::make_mut(&mut self.actors).push(record.actor.clone());
        }
        first
    }
}

impl PartialEq for Signposts {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}
