//! Waking the followers of just those rooms that changed.
//!
//! One task reads the feeds for all of a store's followers. So a follower of a silent room costs
//! nothing, and it does not matter which process appended, or whether its hint arrived.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use roomlog_core::{Result, RoomKey};
use tokio::sync::{Semaphore, watch};
use tokio::task::AbortHandle;

use super::entries::{self, Cursor};
use super::hints::{Hints, Listening};
use crate::db::Db;

/// The feeds are read no more often than this, however busy the rooms are.
const LEAST_READ_INTERVAL: Duration = Duration::from_millis(20);

/// Feed entries that one statement reads.
const FEED_PAGE: u32 = 4096;

/// Followers that read at once. The rest of the connections are for play.
const READERS: usize = 2;

/// The task that reads the feeds. It ends with the last [`RoomWatch`].
#[derive(Debug)]
pub(super) struct FeedReader {
    rooms: WatchedRooms,
    /// The shortest poll time that any follower has asked for.
    poll: watch::Sender<Duration>,
    readers: Semaphore,
    task: AbortHandle,
    _listening: Arc<Listening>,
}

#[derive(Clone, Debug, Default)]
struct WatchedRooms(Arc<Mutex<BTreeMap<RoomKey, WatchedRoom>>>);

#[derive(Debug, Default)]
struct WatchedRoom {
    watches: usize,
    changed: watch::Sender<()>,
    turn: Arc<tokio::sync::Mutex<()>>,
}

/// One follower's interest in one room.
#[derive(Debug)]
pub(crate) struct RoomWatch {
    room: RoomKey,
    changed: watch::Receiver<()>,
    turn: Arc<tokio::sync::Mutex<()>>,
    feed_reader: Arc<FeedReader>,
}

impl RoomWatch {
    pub(super) fn new(feed_reader: Arc<FeedReader>, room: RoomKey, poll: Duration) -> Self {
        if poll < *feed_reader.poll.borrow() {
            feed_reader.poll.send_replace(poll);
        }

        let mut rooms = feed_reader.rooms.lock();
        let watched = rooms.entry(room).or_default();
        watched.watches += 1;
        let changed = watched.changed.subscribe();
        let turn = watched.turn.clone();
        drop(rooms);

        RoomWatch {
            room,
            changed,
            turn,
            feed_reader,
        }
    }

    /// Waits until the room may have changed.
    pub async fn changed(&mut self) {
        self.changed
            .changed()
            .await
            .expect("the sender stays while the room is watched");
    }

    /// Waits for a turn to read. A room's followers go one at a time, so that a crowd in one holds
    /// up no other room.
    pub async fn turn(&self) -> impl Sized {
        let in_room = self.turn.lock().await;
        let in_store = self.feed_reader.readers.acquire().await;
        (in_room, in_store)
    }
}

impl Drop for RoomWatch {
    fn drop(&mut self) {
        let mut rooms = self.feed_reader.rooms.lock();
        let Some(watched) = rooms.get_mut(&self.room) else {
            return;
        };
        watched.watches -= 1;
        if watched.watches == 0 {
            rooms.remove(&self.room);
        }
    }
}

impl FeedReader {
    pub(super) fn start(db: &Db, hints: &Hints, poll: Duration) -> Self {
        let rooms = WatchedRooms::default();
        let poll = watch::Sender::new(poll);
        let appended = hints.any.subscribe();
        let reading = read_feeds(db.clone(), appended, rooms.clone(), poll.subscribe());
        let task = tokio::spawn(reading).abort_handle();
        Self {
            rooms,
            poll,
            readers: Semaphore::new(READERS),
            task,
            _listening: hints.listen(db),
        }
    }
}

impl Drop for FeedReader {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn read_feeds(
    db: Db,
    mut appended: watch::Receiver<()>,
    rooms: WatchedRooms,
    mut poll: watch::Receiver<Duration>,
) {
    let mut cursors = BTreeMap::new();
    loop {
        if let Err(error) = wake_changed(&db, &rooms, &mut cursors).await {
            tracing::warn!("event streams are waiting for the database: {error}");
            // It may come back restored to just these places, which a follower can be ahead of. All
            // then look again.
            cursors.clear();
        }

        tokio::time::sleep(LEAST_READ_INTERVAL).await;
        let longest_wait = *poll.borrow_and_update();
        tokio::select! {
            _ = appended.changed() => {}
            Ok(()) = poll.changed() => {}
            () = tokio::time::sleep(longest_wait) => {}
        }
    }
}

/// Wakes the rooms that changed after `cursors`, which has a place for each partition, and moves
/// those on.
async fn wake_changed(
    db: &Db,
    rooms: &WatchedRooms,
    cursors: &mut BTreeMap<i64, Cursor>,
) -> Result<()> {
    let ends = entries::ends(db).await?;
    for (part, end) in (0..).zip(ends) {
        let next = match cursors.get(&part) {
            Some(&cursor) if cursor != end && rooms.any_in(part) => {
                wake_between(db, rooms, part, cursor, end).await?
            }
            Some(_) => end,
            // A follower may have read its head before this first look.
            None => {
                rooms.wake_all_in(part);
                end
            }
        };
        cursors.insert(part, next);
    }
    Ok(())
}

/// Returns how far it read.
async fn wake_between(
    db: &Db,
    rooms: &WatchedRooms,
    part: i64,
    from: Cursor,
    end: Cursor,
) -> Result<Cursor> {
    let mut cursor = from;
    loop {
        let changes = entries::changes(db, part, cursor, FEED_PAGE).await?;
        let Some(changes) = changes.filter(|changes| changes.next != cursor) else {
            // The feed is another history's, as after a restore.
            rooms.wake_all_in(part);
            return Ok(end);
        };
        rooms.wake(&changes.rooms);
        cursor = changes.next;
        if cursor.feed >= end.feed {
            return Ok(cursor);
        }
    }
}

impl WatchedRooms {
    fn lock(&self) -> MutexGuard<'_, BTreeMap<RoomKey, WatchedRoom>> {
        self.0
            .lock()
            .expect("nothing panics with the watched rooms locked")
    }

    fn any_in(&self, part: i64) -> bool {
        self.lock().range(keys_in(part)).next().is_some()
    }

    fn wake(&self, changed: &[RoomKey]) {
        let rooms = self.lock();
        for watched in changed.iter().filter_map(|key| rooms.get(key)) {
            watched.changed.send_replace(());
        }
    }

    fn wake_all_in(&self, part: i64) {
        for (_, watched) in self.lock().range(keys_in(part)) {
            watched.changed.send_replace(());
        }
    }
}

fn keys_in(part: i64) -> RangeInclusive<RoomKey> {
    let first = RoomKey { part, id: i64::MIN };
    let last = RoomKey { part, id: i64::MAX };
    first..=last
}
