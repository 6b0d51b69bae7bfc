//! Finding the room that each line of an import belongs to, whether it is stored or new.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};

use roomlog_core::text::excerpt;
use roomlog_core::{Cartridges, Error, Head, Result, RoomKey, check_reachable};
use smol_str::SmolStr;

use super::closed::ClosedCommits;
use super::room::ImportedRoom;
use crate::history::line::Line;
use crate::history::reader::NumberedLine;
use crate::rooms::check_same_room;
use crate::store::Store;

/// The rooms that the input has named so far.
pub(super) struct ImportedRooms<'a> {
    store: &'a Store,
    cartridges: &'a Cartridges,
    by_name: HashMap<SmolStr, ImportedRoom>,
    /// The heads of the stored rooms that the current chunk is the first to name.
    stored: HashMap<RoomKey, Head>,
    in_this_chunk: BTreeSet<SmolStr>,
    in_previous_chunk: BTreeSet<SmolStr>,
}

impl<'a> ImportedRooms<'a> {
    pub fn new(store: &'a Store, cartridges: &'a Cartridges) -> Self {
        Self {
            store,
            cartridges,
            by_name: HashMap::new(),
            stored: HashMap::new(),
            in_this_chunk: BTreeSet::new(),
            in_previous_chunk: BTreeSet::new(),
        }
    }

    /// Finds which of a chunk's new rooms are stored.
    pub async fn begin_chunk(&mut self, lines: &[NumberedLine]) -> Result<()> {
        let names: BTreeSet<_> = lines.iter().map(|numbered| &numbered.line.room).collect();
        self.in_this_chunk = names.into_iter().cloned().collect();

        let new_keys: Vec<_> = self
            .in_this_chunk
            .iter()
            .filter(|name| !self.by_name.contains_key(*name))
            .map(|name| self.store.key(name))
            .collect();
        let heads = self.store.rooms().heads(new_keys).await?;
        self.stored = heads
            .into_iter()
            .map(|head| (head.room.key, head))
            .collect();
        Ok(())
    }

    /// Those of the chunk's commands that could be stored already.
    pub fn commands_to_look_up<'l>(
        &self,
        lines: &'l [NumberedLine],
        closed: &ClosedCommits,
    ) -> Vec<(RoomKey, &'l str)> {
        let stored_keys: HashMap<_, _> = self
            .stored
            .values()
            .map(|head| (&head.room.name, head.room.key))
            .collect();

        let mut commands = Vec::new();
        for NumberedLine { line, command, .. } in lines {
            let key = match self.by_name.get(&line.room) {
                // Such a room has only what this import gave it, and a derived id occurs once.
                Some(room) if room.was_empty() => {
                    let key = room.room().key;
                    let may_repeat = line.command.is_some() && closed.may_have_added(key, command);
                    may_repeat.then_some(key)
                }
                Some(room) => Some(room.room().key),
                None => stored_keys.get(&line.room).copied(),
            };
            if let Some(key) = key {
                commands.push((key, command.as_str()));
            }
        }
        commands.dedup();
        commands
    }

    /// The line's room, checked against the cartridge that the line names.
    pub fn room_of(&mut self, line: &Line) -> Result<&mut ImportedRoom> {
        let imported = match self.by_name.entry(line.room.clone()) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let head = starting_head(self.store, &self.stored, line)?;
                let cartridge = self.cartridges.get(&head.room.cartridge)?;
                entry.insert(ImportedRoom::new(cartridge.clone(), head))
            }
        };

        if let Some(cartridge) = &line.cartridge
            && *cartridge != imported.room().cartridge
        {
            let named = self.store.room(&line.room, cartridge)?;
            check_same_room(imported.room(), &named)?;
        }
        Ok(imported)
    }

    /// Sets aside the states of the rooms that this chunk left out.
    pub fn end_chunk(&mut self) {
        for name in self.in_previous_chunk.difference(&self.in_this_chunk) {
            if let Some(room) = self.by_name.get_mut(name) {
                room.set_aside();
            }
        }
        self.in_previous_chunk = std::mem::take(&mut self.in_this_chunk);
    }

    pub fn in_order_of_name(&mut self) -> Vec<&mut ImportedRoom> {
        let mut rooms: Vec<_> = self.by_name.values_mut().collect();
        rooms.sort_unstable_by(|one, other| one.room().name.cmp(&other.room().name));
        rooms
    }
}

/// The head that a room's first line follows.
fn starting_head(store: &Store, stored: &HashMap<RoomKey, Head>, line: &Line) -> Result<Head> {
    let name = &line.room;
    if let Some(head) = stored.get(&store.key(name)) {
        let named = store.room(name, &head.room.cartridge)?;
        check_same_room(&head.room, &named)?;
        return Ok(head.clone());
    }

    let Some(cartridge) = &line.cartridge else {
        return Err(Error::invalid(format_args!(
            "the first line of room {} needs a `cartridge`",
            excerpt(name)
        )));
    };
    // A line with a hash is from an export, whose room is stored elsewhere and keeps its name.
    if line.hash.is_none() {
        check_reachable("room name", name)?;
    }
    let room = store.room(name, cartridge)?;
    Ok(Head::empty(room))
}
