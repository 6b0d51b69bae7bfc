//! The patches of one pass over a room's viewers. Those who see the same share one.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::sync::Arc;

use roomlog_core::diff;
use serde_json::value::{RawValue, to_raw_value};

#[derive(Default)]
pub(super) struct PatchCache(BTreeMap<(Json, Json), Option<Arc<RawValue>>>);

/// JSON that is compared as text.
struct Json(Arc<RawValue>);

impl PatchCache {
    /// None if nothing differs.
    pub fn patch(&mut self, old: &Arc<RawValue>, new: &Arc<RawValue>) -> Option<Arc<RawValue>> {
        let make = || {
            let changes = diff(old, new, false);
            if changes.is_empty() {
                return None;
            }
            Some(to_raw_value(&changes).expect("a patch is JSON").into())
        };
        let pair = (Json(old.clone()), Json(new.clone()));
        self.0.entry(pair).or_insert_with(make).clone()
    }
}

impl Ord for Json {
    fn cmp(&self, other: &Self) -> Ordering {
        if Arc::ptr_eq(&self.0, &other.0) {
            return Ordering::Equal;
        }
        let ours = self.0.get();
        let theirs = other.0.get();
        ours.len().cmp(&theirs.len()).then_with(|| ours.cmp(theirs))
    }
}

impl PartialOrd for Json {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Json {}
