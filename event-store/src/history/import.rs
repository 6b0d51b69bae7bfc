use std::collections::{BTreeSet, HashMap};
use std::io::Read;
use std::ops::AddAssign;
use std::sync::Arc;

use smol_str::SmolStr;

use super::imported_room::{Closed, ImportedRoom};
use super::reader::{NumberedLine, read_chunks};
use crate::rooms::check_same_room;
use crate::write::PendingAppend;
use crate::{Appended, ErasedTexts, Store};
use roomlog_core::text::excerpt;
use roomlog_core::{
    Append, Cartridges, Error, Head, Point, Receipt, Result, RoomKey, RoomState, Time,
};

/// What an import did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct Imported {
    /// Events added.
    pub events: u64,
    /// Checkouts added.
    pub checkouts: u64,
    /// Records that were stored already.
    pub skipped: u64,
}

impl AddAssign for Imported {
    fn add_assign(&mut self, other: Self) {
        self.events += other.events;
        self.checkouts += other.checkouts;
        self.skipped += other.skipped;
    }
}

/// Stores the history lines of one input, folding each event first. Commits that are stored already are skipped.
///
/// A bad line ends it with a refusal that names the line. The commits that closed before that line are stored.
pub async fn import(
    store: &Store,
    cartridges: &Cartridges,
    input: impl Read + Send + 'static,
) -> Result<Imported> {
    let mut importer = Importer {
        store,
        cartridges,
        rooms: HashMap::new(),
        loaded: BTreeSet::new(),
        unsent: BTreeSet::new(),
        in_flight: Vec::new(),
        known: HashMap::new(),
        added: Vec::new(),
        erased: ErasedTexts::default(),
        dropped_texts: 0,
        chunk: 0,
        imported: Imported::default(),
    };
    let read = importer.read(input).await;
    if matches!(
        read,
        Ok(()) | Err(Error::Refused(_) | Error::Unreadable { .. })
    ) {
        importer.flush().await?;
    }
    if importer.dropped_texts > 0 {
        tracing::warn!(
            texts = importer.dropped_texts,
            "personal texts of erased subjects were stored as null"
        );
    }
    read.map(|()| importer.imported)
}

struct Importer<'a> {
    store: &'a Store,
    cartridges: &'a Cartridges,
    rooms: HashMap<SmolStr, ImportedRoom>,
    /// The rooms whose states may yet be set aside.
    loaded: BTreeSet<SmolStr>,
    /// The rooms with closed commits to send.
    unsent: BTreeSet<SmolStr>,
    /// One chunk is stored while the next is folded.
    in_flight: Vec<PendingAppend>,
    /// The commits that the current chunk could repeat.
    known: HashMap<(RoomKey, SmolStr), Receipt>,
    /// The commits that the current chunk added. The next chunk's lookup may be too early to find them.
    added: Vec<((RoomKey, SmolStr), Receipt)>,
    erased: ErasedTexts,
    dropped_texts: usize,
    chunk: u64,
    imported: Imported,
}

impl Importer<'_> {
    async fn read(&mut self, input: impl Read + Send + 'static) -> Result<()> {
        let mut chunks = read_chunks(input, self.store.limits().line_bytes());
        loop {
            let chunk = chunks
                .recv()
                .await
                .ok_or_else(|| Error::Unavailable("reading the input failed".into()))?;
            let stored = self.look_up(&chunk.lines).await?;
            for line in chunk.lines {
                self.line(line, &stored).await?;
            }
            if let Some(fault) = chunk.fault {
                return Err(fault.into());
            }
            if chunk.last {
                let mut names: Vec<_> = self.rooms.keys().cloned().collect();
                names.sort_unstable();
                return names.iter().try_for_each(|name| self.close(name));
            }
            self.send().await?;
            self.set_quiet_rooms_aside();
        }
    }

    /// Finds which of a chunk's commands are stored, and returns the heads of the stored rooms that are new to us.
    async fn look_up(&mut self, lines: &[NumberedLine]) -> Result<HashMap<RoomKey, Head>> {
        let names: BTreeSet<_> = lines.iter().map(|line| &line.line.room).collect();
        let unseen = names
            .into_iter()
            .filter(|name| !self.rooms.contains_key(*name));
        let stored = self
            .store
            .rooms()
            .heads(unseen.map(|name| self.store.key(name)).collect::<Vec<_>>())
            .await?;

        let by_name: HashMap<_, _> = stored.iter().map(|head| (&head.room.name, head)).collect();
        let commands = lines
            .iter()
            .filter_map(|NumberedLine { line, command, .. }| {
                let met = self.rooms.get(&line.room);
                // A derived id occurs once in an input, so it can only be in a room that had records before.
                if line.command.is_none() && met.is_some_and(|room| room.was_empty) {
                    return None;
                }
                let head = met
                    .map(|room| &room.head)
                    .or_else(|| by_name.get(&line.room).copied())?;
                Some((head.room.key, command.as_str()))
            });
        let mut commands: Vec<_> = commands.collect();
        commands.dedup();
        let receipts = self.store.journal().receipts(commands).await?;
        self.known = receipts
            .into_iter()
            .map(|(room, command, receipt)| ((room, command), receipt))
            .collect();
        self.known.extend(self.added.drain(..));
        Ok(stored
            .into_iter()
            .map(|head| (head.room.key, head))
            .collect())
    }

    async fn line(&mut self, line: NumberedLine, stored: &HashMap<RoomKey, Head>) -> Result<()> {
        let (number, name) = (line.number, line.line.room.clone());
        let blame = |error| match error {
            Error::Refused(refusal) => refusal.at(format_args!("line {number}")).into(),
            other => other,
        };
        if self
            .meet(&line, stored)
            .map_err(blame)?
            .open
            .as_ref()
            .is_some_and(|open| open.command != line.command)
        {
            self.close(&name)?;
        }
        if self.add(line).await.map_err(blame)? {
            self.close(&name)?;
        }
        Ok(())
    }

    /// The line's room, checked against the cartridge that the line names.
    fn meet(
        &mut self,
        line: &NumberedLine,
        stored: &HashMap<RoomKey, Head>,
    ) -> Result<&mut ImportedRoom> {
        let (name, cartridge) = (&line.line.room, line.line.cartridge.as_deref());
        if !self.rooms.contains_key(name) {
            let head = match (stored.get(&self.store.key(name)), cartridge) {
                (Some(head), _) => head.clone(),
                (None, Some(cartridge)) => {
                    // A line with a hash is from an export, whose room is stored elsewhere and keeps its name.
                    if line.line.hash.is_none() {
                        roomlog_core::check_reachable("room name", name)?;
                    }
                    Head::empty(self.store.room(name, cartridge)?)
                }
                (None, None) => {
                    return Err(Error::invalid(format_args!(
                        "the first line of room {} needs a `cartridge`",
                        excerpt(name)
                    )));
                }
            };
            check_same_room(&head.room, &*self.store.room(name, &head.room.cartridge)?)?;
            self.rooms.insert(
                name.clone(),
                ImportedRoom::new(self.cartridges.get(&head.room.cartridge)?.clone(), head),
            );
        }
        let room = self.rooms.get_mut(name).expect("it was just added");
        if let Some(other) = cartridge.filter(|cartridge| *cartridge != room.head.room.cartridge) {
            check_same_room(&room.head.room, &*self.store.room(name, other)?)?;
        }
        room.last_chunk = self.chunk;
        Ok(room)
    }

    async fn add(&mut self, line: NumberedLine) -> Result<bool> {
        let name = line.line.room.clone();
        if self.rooms[&name].open.is_none() {
            self.begin_commit(&line).await?;
        }
        let mut room = self.rooms.get_mut(&name).expect("the room was met");
        let mut target = None;
        if room.open_records().is_some() && (room.state.is_none() || line.line.checkout.is_some()) {
            target = self.load(&name, line.line.checkout).await?;
            room = self.rooms.get_mut(&name).expect("the room was met");
        }
        Ok(room.add(line, target, self.store.now())?)
    }

    async fn begin_commit(&mut self, line: &NumberedLine) -> Result<()> {
        let name = &line.line.room;
        let key = (self.rooms[name].head.room.key, line.command.clone());
        let known = self.known.get(&key).cloned();
        let is_copy = line.line.cartridge_version.is_some();
        if known.is_none() && !is_copy {
            self.migrate(name, line.line.time).await?;
        }
        let room = self.rooms.get_mut(name).expect("the room was met");
        Ok(room.begin(&line.command, known, self.store.limits())?)
    }

    /// A line that names no version is written under this binary's rules, as a host's command is.
    async fn migrate(&mut self, name: &SmolStr, time: Option<Time>) -> Result<()> {
        if self.rooms[name].state.is_none() {
            self.load(name, None).await?;
        }
        let room = self.rooms.get_mut(name).expect("the room was met");
        let time = time.unwrap_or_else(|| self.store.now());
        if let Some(closed) = room.migrate(time, self.store.limits())? {
            self.note_closed(name, closed);
        }
        Ok(())
    }

    /// Gives a room the state that its next line needs: the one at `checkout`, or else the one after its open commit.
    async fn load(
        &mut self,
        name: &SmolStr,
        checkout: Option<roomlog_core::At>,
    ) -> Result<Option<Point>> {
        if self.rooms[name].head.position > 0 {
            self.send_rooms(
                self.unsent
                    .contains(name)
                    .then(|| name.clone())
                    .into_iter()
                    .collect(),
            )
            .await?;
            self.land().await?;
        }
        self.loaded.insert(name.clone());
        let (store, room) = (
            self.store,
            self.rooms.get_mut(name).expect("the room was met"),
        );
        let open = room.open_records().unwrap_or_default().to_vec();
        if checkout.is_some() && !open.is_empty() {
            return Err(Error::invalid(
                "a checkout must be the first record of its commit",
            ));
        }
        let tree = match room.tree.take() {
            Some(tree) => tree,
            None => store.journal().tree(&room.head).await?,
        };
        let target = match checkout {
            Some(to) => Some(store.journal().point(&tree, to).await?),
            None => None,
        };
        let state = match checkout {
            Some(to) => {
                room.rewind
                    .state_at(store.journal(), &tree, &room.cartridge, to)
                    .await?
            }
            None => {
                let start = open
                    .first()
                    .and_then(|first| first.checkout())
                    .map_or(room.head.at, |checkout| checkout.to);
                let mut state = RoomState::new(&room.cartridge);
                store
                    .journal()
                    .replay_any_major(&tree, &mut state, start, &|_| {})
                    .await?;
                state.fold_records(&open)?;
                state
            }
        };
        (room.tree, room.state) = (Some(tree), Some(state));
        Ok(target)
    }

    fn close(&mut self, name: &SmolStr) -> Result<()> {
        let room = self.rooms.get_mut(name).expect("the room was met");
        if let Some(closed) = room.close()? {
            self.note_closed(name, closed);
        }
        Ok(())
    }

    fn note_closed(&mut self, name: &SmolStr, closed: Closed) {
        match closed {
            Closed::Skipped { records } => self.imported.skipped += records,
            Closed::Added {
                command,
                receipt,
                has_checkout,
            } => {
                let checkouts = u64::from(has_checkout);
                self.imported.checkouts += checkouts;
                self.imported.events += u64::from(receipt.records) - checkouts;

                let key = (self.rooms[name].head.room.key, command);
                self.known.insert(key.clone(), receipt.clone());
                self.added.push((key, receipt));
                self.unsent.insert(name.clone());
            }
        }
    }

    fn set_quiet_rooms_aside(&mut self) {
        for name in self
            .loaded
            .extract_if(.., |name| self.rooms[name].last_chunk < self.chunk)
            .collect::<Vec<_>>()
        {
            self.rooms.entry(name).and_modify(ImportedRoom::set_aside);
        }
        self.chunk += 1;
    }

    async fn flush(&mut self) -> Result<()> {
        self.send().await?;
        self.land().await
    }

    async fn send(&mut self) -> Result<()> {
        self.send_rooms(self.unsent.iter().cloned().collect()).await
    }

    async fn send_rooms(&mut self, names: Vec<SmolStr>) -> Result<()> {
        self.land().await?;
        let untaken = names
            .iter()
            .map(|name| &self.rooms[name])
            .filter(|room| !room.taken);
        for taken in self
            .store
            .rooms()
            .take_all(
                &untaken
                    .map(|room| room.head.room.clone())
                    .collect::<Vec<_>>(),
            )
            .await?
        {
            let room = self
                .rooms
                .get_mut(&taken.room.name)
                .expect("the room was met");
            (room.head.epoch, room.taken) = (taken.epoch, true);
        }
        let unsent = names
            .iter()
            .filter_map(|name| self.rooms[name].unsent.as_ref());
        let records: Vec<_> = unsent.flat_map(Append::records).collect();
        self.erased.look_up(self.store.erasures(), &records).await?;
        for name in names {
            self.unsent.remove(&name);
            let room = self.rooms.get_mut(&name).expect("the room was met");
            if let Some(mut append) = room.unsent.take() {
                append.set_epoch(room.head.epoch);
                self.dropped_texts += self.erased.count_in(&append);
                self.erased.drop_from(append.texts_mut());
                self.in_flight
                    .push(self.store.appender().submit(Arc::new(append)).await);
            }
        }
        Ok(())
    }

    async fn land(&mut self) -> Result<()> {
        let raced = |cause: &dyn std::fmt::Display| {
            Error::Unavailable(format!(
                "something else wrote to a room during the import ({cause}): run it again"
            ))
        };
        for pending in std::mem::take(&mut self.in_flight) {
            match self.store.appender().finish(pending).await {
                Ok(Appended::Stored) => {}
                Ok(Appended::Repeated(command, _)) => {
                    return Err(raced(&format_args!("it stored command {command:?}")));
                }
                Err(error) if error.is_transient() => return Err(error),
                Err(error) => return Err(raced(&error)),
            }
        }
        Ok(())
    }
}
