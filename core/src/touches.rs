//! What a cartridge reports of the entities that it touched.

use smol_str::SmolStr;

/// Names that a fold notes before it hands them over. A page of events that each change thousands
/// of entities would else take gigabytes.
const MOST_NAMES: usize = 1 << 14;

/// The entities that each of some events touched, in one buffer.
#[derive(Debug, Default)]
pub struct Touches {
    wants_reads: bool,
    changed: Vec<SmolStr>,
    read: Vec<SmolStr>,
    /// Whether the event under way has created an entity.
    has_created: bool,
    ends: Vec<End>,
}

/// Where one event's names end.
#[derive(Clone, Copy, Debug, Default)]
struct End {
    changed: usize,
    read: usize,
    has_created: bool,
}

/// What one event touched. A name may be there more than once.
#[derive(Clone, Copy, Debug, Default)]
pub struct Touched<'a> {
    /// The entities that it changed, created or removed.
    pub changed: &'a [SmolStr],
    /// Those that it only looked up, if reads were wanted.
    pub read: &'a [SmolStr],
    /// Whether it created any.
    pub has_created: bool,
}

impl Touches {
    /// For new events, whose records name what they read too. A replay needs only the changes.
    pub(crate) fn with_reads() -> Self {
        Self {
            wants_reads: true,
            ..Self::default()
        }
    }

    /// The event under way looked this entity up, whether or not it was there.
    pub fn read(&mut self, name: &str) {
        if self.wants_reads {
            self.read.push(name.into());
        }
    }

    /// The event under way changed or removed this entity.
    pub fn change(&mut self, name: &str) {
        self.changed.push(name.into());
    }

    /// The event under way created this entity.
    pub fn create(&mut self, name: &str) {
        self.change(name);
        self.has_created = true;
    }

    /// The event under way has been folded.
    pub fn end_event(&mut self) {
        self.ends.push(End {
            changed: self.changed.len(),
            read: self.read.len(),
            has_created: self.has_created,
        });
        self.has_created = false;
    }

    /// Whether the fold should stop here. It is then asked again for the rest.
    pub fn is_full(&self) -> bool {
        self.changed.len() + self.read.len() >= MOST_NAMES
    }

    /// The number of events that were ended.
    pub(crate) fn events(&self) -> usize {
        self.ends.len()
    }

    pub(crate) fn of_event(&self, index: usize) -> Touched<'_> {
        let start = match index {
            0 => End::default(),
            _ => self.ends[index - 1],
        };
        let end = self.ends[index];
        Touched {
            changed: &self.changed[start.changed..end.changed],
            read: &self.read[start.read..end.read],
            has_created: end.has_created,
        }
    }

    pub(crate) fn clear(&mut self) {
        self.changed.clear();
        self.read.clear();
        self.ends.clear();
        self.has_created = false;
    }
}

impl Touched<'_> {
    /// Every name once, in order, as a record lists them.
    pub(crate) fn names(&self) -> Vec<SmolStr> {
        let mut names = [self.changed, self.read].concat();
        names.sort_unstable();
        names.dedup();
        names
    }
}

/// The entities that a decision read.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reads {
    /// Each name that was looked up or scanned, present or not, in order.
    pub names: Vec<SmolStr>,
    /// Whether a scan relied on there being no other entity.
    pub scanned: bool,
}
