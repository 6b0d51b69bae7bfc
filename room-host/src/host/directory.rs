//! The mailbox of each room that has a task.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard};

use roomlog_core::Code;
use smol_str::SmolStr;

use super::mailbox::Mailbox;
use crate::messages::Rejection;

pub(super) struct Directory {
    rooms: Mutex<HashMap<SmolStr, Mailbox>>,
    max_rooms: usize,
}

impl Directory {
    pub fn new(max_rooms: usize) -> Self {
        Self {
            rooms: Mutex::default(),
            max_rooms,
        }
    }

    pub fn contains(&self, room: &str) -> bool {
        self.lock().contains_key(room)
    }

    pub fn all(&self) -> Vec<(SmolStr, Mailbox)> {
        self.lock().clone().into_iter().collect()
    }

    pub fn get_or_spawn(
        &self,
        room: &str,
        spawn: impl FnOnce() -> Mailbox,
    ) -> Result<Mailbox, Rejection> {
        let mut rooms = self.lock();
        if rooms.len() >= self.max_rooms && !rooms.contains_key(room) {
            let message = "this host has too many rooms loaded";
            return Err(Rejection::soon(Code::Overloaded, message));
        }
        let mailbox = rooms.entry(room.into()).or_insert_with(spawn);
        Ok(mailbox.clone())
    }

    /// Does nothing if a newer task has the room by now.
    pub fn remove(&self, room: &str, mailbox: &Mailbox) {
        let mut rooms = self.lock();
        if rooms
            .get(room)
            .is_some_and(|listed| listed.is_same(mailbox))
        {
            rooms.remove(room);
        }
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<SmolStr, Mailbox>> {
        self.rooms
            .lock()
            .expect("nothing panics with the rooms locked")
    }
}
