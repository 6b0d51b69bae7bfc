//! Which records get an entry in the index of actors.
//!
//! The index is sparse. An entry for every record would cost each append a page of its own on
//! SQLite, and an import a fifth of its time.

use std::sync::Arc;

use smol_str::SmolStr;

use super::record::Record;

/// An actor's first record in each stretch of this many positions is
/// [in the index](Record::in_actor_index). It is part of the stored format.
pub const STRETCH: u64 = 256;

/// The actors who are known to have an entry in a journal's last stretch. Knowing fewer only makes
/// spare entries, so this is not stored.
#[derive(Clone, Debug, Default)]
pub struct IndexedActors {
    stretch: u64,
    actors: Arc<Vec<SmolStr>>,
}

impl IndexedActors {
    /// Takes the next record, and returns whether it must be in the index.
    pub fn note(&mut self, record: &Record) -> bool {
        let stretch = record.position / STRETCH;
        if stretch != self.stretch {
            self.stretch = stretch;
            self.actors = Arc::default();
        }
        let is_first = !self.actors.contains(&record.actor);
        if is_first {
            Arc::make_mut(&mut self.actors).push(record.actor.clone());
        }
        is_first
    }
}
