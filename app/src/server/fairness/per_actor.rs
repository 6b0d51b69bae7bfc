//! A value for each actor, kept only while something uses it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use smol_str::SmolStr;

type Entries<T> = Arc<Mutex<HashMap<SmolStr, Entry<T>>>>;

/// `T` is a handle, such as an `Arc`: each user gets a clone.
pub(crate) struct PerActor<T> {
    entries: Entries<T>,
}

struct Entry<T> {
    value: T,
    users: usize,
}

/// One use of an actor's value. The actor is forgotten when the last is dropped.
pub(crate) struct InUse<T> {
    pub value: T,
    entries: Entries<T>,
    actor: SmolStr,
}

impl<T: Clone> PerActor<T> {
    pub fn new() -> Self {
        Self {
            entries: Entries::default(),
        }
    }

    pub fn get_or_insert_with(&self, actor: &SmolStr, make: impl FnOnce() -> T) -> InUse<T> {
        let mut entries = self.entries.lock().expect("counting does not panic");
        let entry = entries.entry(actor.clone()).or_insert_with(|| Entry {
            value: make(),
            users: 0,
        });
        entry.users += 1;

        InUse {
            value: entry.value.clone(),
            entries: self.entries.clone(),
            actor: actor.clone(),
        }
    }
}

impl<T> Drop for InUse<T> {
    fn drop(&mut self) {
        let mut entries = self.entries.lock().expect("counting does not panic");
        let Some(entry) = entries.get_mut(&self.actor) else {
            return;
        };
        entry.users -= 1;
        if entry.users == 0 {
            entries.remove(&self.actor);
        }
    }
}
