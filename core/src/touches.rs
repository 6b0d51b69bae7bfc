//! What a cartridge reports of the entities that it touched.

use smol_str::SmolStr;

/// Names that a fold notes before it hands them over. A commit of events that each touch thousands
/// of entities would else take gigabytes.
const MOST_NAMES: usize = 1 << 14;

/// How far a fold has got, and the entities that each event touched, in one buffer.
#[derive(Debug, Default)]
pub struct Touches {
    wants_names: bool,
    names: Vec<SmolStr>,
    /// Where each event's names end.
    ends: Vec<usize>,
}

impl Touches {
    /// For new events, whose records name what they touched. A replay needs no names.
    pub(crate) fn with_names() -> Self {
        Self {
            wants_names: true,
            ..Self::default()
        }
    }

    /// Whether [`touch`](Self::touch) has any effect.
    pub fn wants_names(&self) -> bool {
        self.wants_names
    }

    /// The event under way changed this entity, or looked it up, whether or not it was there.
    pub fn touch(&mut self, name: &str) {
        if self.wants_names {
            self.names.push(name.into());
        }
    }

    /// The event under way has been folded.
    pub fn end_event(&mut self) {
        self.ends.push(self.names.len());
    }

    /// Whether the fold should stop here. It is then asked again for the rest.
    pub fn is_full(&self) -> bool {
        self.names.len() >= MOST_NAMES
    }

    /// The number of events that were ended.
    pub(crate) fn events(&self) -> usize {
        self.ends.len()
    }

    /// The names that one of those events touched. A name may be there more than once.
    pub(crate) fn of_event(&self, index: usize) -> &[SmolStr] {
        let start = match index {
            0 => 0,
            _ => self.ends[index - 1],
        };
        &self.names[start..self.ends[index]]
    }

    pub(crate) fn clear(&mut self) {
        self.names.clear();
        self.ends.clear();
    }
}
