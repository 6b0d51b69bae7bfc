//! A pass: the rooms of one partition that a build must look at before its cursor can move on. Its
//! only I/O is reading which they are.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use roomlog_core::{Result, RoomKey};
use roomlog_event_store::{Cursor, Lease, Store};
use tokio::time::Instant;

use super::background::Background;
use super::batch::Finished;

/// Appends that one pass looks at. A room is read once a pass, up to its head, however often it
/// appears.
const PASS_APPENDS: u32 = 65_536;

/// Rooms that are listed at once, when a pass goes through them all.
const LISTED_ROOMS: usize = 4096;

/// For how long a pass that waits only for the background goes on serving newcomers.
const NEWCOMERS_TIME: Duration = Duration::from_secs(300);

/// A pass may take many turns.
#[derive(Debug)]
pub(super) struct FeedPass {
    pub lease: Lease,
    pub rooms: VecDeque<RoomKey>,
    /// Rooms that have changed since it began. They are served meanwhile, so that a long room holds
    /// up no other, but the pass does not wait for them.
    pub newcomers: VecDeque<RoomKey>,
    /// The cursor once it has ended.
    pub next: Cursor,
    /// How far the feed has been read for newcomers.
    peeked: Cursor,
    /// The id of the last room listed, while it goes through all the rooms.
    listed_to: Option<i64>,
    /// Long refolds and slow deliveries. A later turn writes their outcomes, under the same lease.
    pub background: BTreeMap<RoomKey, Background<Finished>>,
    began: Instant,
}

impl FeedPass {
    /// With no cursor, it goes through the table of rooms, as of `end`. None if the cursor is from
    /// another history.
    pub async fn begin(
        store: &Store,
        lease: &Lease,
        cursor: Cursor,
        end: Cursor,
        due: Vec<RoomKey>,
    ) -> Result<Option<Self>> {
        let mut pass = Self {
            lease: lease.clone(),
            rooms: VecDeque::new(),
            newcomers: VecDeque::new(),
            next: end,
            peeked: end,
            listed_to: None,
            background: BTreeMap::new(),
            began: Instant::now(),
        };
        if cursor == Cursor::default() {
            pass.listed_to = Some(-1);
            return Ok(Some(pass));
        }

        let changes = store.feed().changes(lease.part, cursor, PASS_APPENDS);
        let Some(changes) = changes.await? else {
            return Ok(None);
        };
        let rooms: BTreeSet<_> = due.into_iter().chain(changes.rooms).collect();
        pass.rooms = rooms.into_iter().collect();
        pass.next = changes.next;
        pass.peeked = changes.next;
        Ok(Some(pass))
    }

    /// Lists more of the partition's rooms, if the pass goes through them all and is running short.
    pub async fn list_rooms(&mut self, store: &Store) -> Result<()> {
        let Some(after) = self.listed_to else {
            return Ok(());
        };
        if self.rooms.len() >= LISTED_ROOMS {
            return Ok(());
        }

        let listing = store.rooms();
        let rooms = listing
            .keys_in_partition(self.lease.part, after, LISTED_ROOMS)
            .await?;
        self.listed_to = rooms.get(LISTED_ROOMS - 1).map(|last| last.id);

        // One that was in the background meanwhile may be here already.
        let queued: BTreeSet<_> = self.rooms.iter().copied().collect();
        self.rooms
            .extend(rooms.into_iter().filter(|room| !queued.contains(room)));
        Ok(())
    }

    /// Queues the rooms that are due, and those that have changed since the last look.
    pub async fn admit_newcomers(
        &mut self,
        store: &Store,
        end: Cursor,
        due: Vec<RoomKey>,
    ) -> Result<()> {
        let mut rooms = due;
        if end.feed > self.peeked.feed {
            let changes = store
                .feed()
                .changes(self.lease.part, self.peeked, PASS_APPENDS);
            if let Some(changes) = changes.await? {
                rooms.extend(changes.rooms);
                self.peeked = changes.next;
            }
        }

        let mut queued: BTreeSet<_> = self.newcomers.iter().copied().collect();
        let new = rooms.into_iter().filter(|room| queued.insert(*room));
        self.newcomers.extend(new);
        self.leave_out_background();
        Ok(())
    }

    /// There is a limit, or newcomers that keep going to the background would never let it end.
    pub fn takes_newcomers(&self) -> bool {
        self.has_rooms() || self.began.elapsed() < NEWCOMERS_TIME
    }

    /// Takes the rooms that have work in the background off the queues. Each is queued again when
    /// that work ends.
    pub fn leave_out_background(&mut self) {
        let background = &self.background;
        if !background.is_empty() {
            self.rooms.retain(|room| !background.contains_key(room));
            self.newcomers.retain(|room| !background.contains_key(room));
        }
    }

    /// The work in the background that has ended. Its rooms may have moved on, and are queued again.
    pub fn take_finished(&mut self) -> Result<Vec<Finished>> {
        let mut finished = Vec::new();
        for work in self.background.values_mut() {
            finished.extend(work.try_take().transpose()?);
        }
        for Finished { room, goes_on, .. } in &finished {
            self.background.remove(room);
            if *goes_on {
                self.rooms.push_back(*room);
            } else {
                self.newcomers.push_back(*room);
            }
        }
        Ok(finished)
    }

    pub fn has_rooms(&self) -> bool {
        !self.rooms.is_empty() || self.listed_to.is_some()
    }

    pub fn has_ended(&self) -> bool {
        !self.has_rooms() && self.background.is_empty()
    }
}
