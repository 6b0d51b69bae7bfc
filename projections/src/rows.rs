//! The rows that a projection reads and changes.

use std::collections::{BTreeSet, HashMap};

use roomlog_core::text::excerpt;
use roomlog_core::{Code, Refusal};

/// Bytes in a row's key. It is part of an index key in the database.
const KEY_BYTES: usize = 1024;

/// One room's rows as a projection reads and changes them, or the results of an ordered fold.
///
/// Rows stay in the database until they are asked for. Asking for one that is not loaded gives an
/// error: pass it on with `?`, and the engine loads what was asked for and runs the same records
/// again.
#[derive(Debug)]
pub struct Rows<R> {
    /// What earlier runs loaded or left.
    settled: HashMap<String, SettledRow<R>>,
    /// What this run has changed.
    changed: HashMap<String, Option<R>>,
    missed: BTreeSet<String>,
    /// What each row was before its first change, since these were last taken.
    overwritten: HashMap<String, Before<R>>,
    /// Whether every row that exists is here, so that nothing can be missed.
    all_loaded: bool,
}

/// What a row was before it was changed.
#[derive(Debug)]
pub(crate) enum Before<R> {
    /// Whatever is stored: it was set without being read.
    Stored,
    Known(Option<R>),
}

#[derive(Debug)]
struct SettledRow<R> {
    /// None for a row that does not exist.
    row: Option<R>,
    dirty: bool,
}

impl<R: Clone> Rows<R> {
    pub(crate) fn new(all_loaded: bool) -> Self {
        Self {
            settled: HashMap::new(),
            changed: HashMap::new(),
            missed: BTreeSet::new(),
            overwritten: HashMap::new(),
            all_loaded,
        }
    }

    /// The row with this key.
    pub fn get(&mut self, key: &str) -> Result<Option<&R>, Refusal> {
        check_key(key)?;
        if let Some(row) = self.changed.get(key) {
            return Ok(row.as_ref());
        }
        if let Some(settled) = self.settled.get(key) {
            return Ok(settled.row.as_ref());
        }
        if self.all_loaded {
            return Ok(None);
        }

        self.missed.insert(key.into());
        Err(Refusal::new(Code::NotLoaded, "the row is not loaded yet"))
    }

    /// The row with this key, to change.
    pub fn get_mut(&mut self, key: &str) -> Result<Option<&mut R>, Refusal> {
        Ok(self.row_to_change(key)?.as_mut())
    }

    /// The row with this key, to change; made first if there is none.
    pub fn get_or_insert_with(
        &mut self,
        key: &str,
        make: impl FnOnce() -> R,
    ) -> Result<&mut R, Refusal> {
        Ok(self.row_to_change(key)?.get_or_insert_with(make))
    }

    /// Sets the row with this key, without reading it.
    pub fn insert(&mut self, key: &str, row: R) -> Result<(), Refusal> {
        self.set(key, Some(row))
    }

    /// Removes the row with this key, if there is one.
    pub fn remove(&mut self, key: &str) -> Result<(), Refusal> {
        self.set(key, None)
    }

    fn set(&mut self, key: &str, row: Option<R>) -> Result<(), Refusal> {
        check_key(key)?;
        self.changed.insert(key.into(), row);
        Ok(())
    }

    fn row_to_change(&mut self, key: &str) -> Result<&mut Option<R>, Refusal> {
        if !self.changed.contains_key(key) {
            let row = self.get(key)?.cloned();
            self.changed.insert(key.into(), row);
        }
        Ok(self.changed.get_mut(key).expect("it was just added"))
    }

    pub(crate) fn has_missed(&self) -> bool {
        !self.missed.is_empty()
    }

    /// Ends a run. If it missed rows its changes are dropped, and their keys are returned.
    pub(crate) fn settle(&mut self) -> BTreeSet<String> {
        if self.has_missed() {
            self.changed.clear();
        }
        for (key, row) in self.changed.drain() {
            let settled = SettledRow { row, dirty: true };
            let before = match self.settled.insert(key.clone(), settled) {
                Some(earlier) => Before::Known(earlier.row),
                None if self.all_loaded => Before::Known(None),
                None => Before::Stored,
            };
            self.overwritten.entry(key).or_insert(before);
        }
        std::mem::take(&mut self.missed)
    }

    pub(crate) fn add_stored(&mut self, key: String, row: Option<R>) {
        self.settled
            .entry(key)
            .or_insert(SettledRow { row, dirty: false });
    }

    pub(crate) fn put_back(&mut self, key: String, row: Option<R>) {
        self.settled.insert(key, SettledRow { row, dirty: true });
    }

    pub(crate) fn set_all_loaded(&mut self) {
        self.all_loaded = true;
    }

    pub(crate) fn drain_overwritten(&mut self) -> impl Iterator<Item = (String, Before<R>)> {
        self.overwritten.drain()
    }

    /// The rows to store, and with none, the keys to delete.
    pub(crate) fn dirty(&self) -> impl Iterator<Item = (&str, Option<&R>)> {
        self.settled
            .iter()
            .filter(|(_, settled)| settled.dirty)
            .map(|(key, settled)| (key.as_str(), settled.row.as_ref()))
    }
}

pub(crate) fn check_key(key: &str) -> Result<(), Refusal> {
    if key.len() <= KEY_BYTES && !key.contains('\0') {
        return Ok(());
    }

    let message = format!(
        "the row key {} is longer than {KEY_BYTES} bytes or holds U+0000",
        excerpt(key)
    );
    Err(message.into())
}
