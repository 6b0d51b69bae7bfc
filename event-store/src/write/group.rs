//! Group commit: appends that wait together go out together, and a lone one goes at once.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use roomlog_core::{Append, Error, Result, RoomKey};
use tokio::sync::{mpsc, oneshot};
use tokio::task::{JoinError, JoinSet};
use tokio::time::Instant;

use super::statement;
use crate::db::{Db, Dialect};
use crate::work::Feed;

/// Appends that may wait. Past this, submitting waits.
const MOST_WAITING: usize = 1024;

/// A group stops growing at this many bytes or records, to keep the rooms that wait behind it
/// moving.
const GROUP_BYTES: usize = 4 << 20;
const GROUP_RECORDS: usize = 8192;

/// Few groups are in flight at a time, which makes them large. One that takes this long is stalled,
/// and other partitions go on without it.
const STALLED_AFTER: Duration = Duration::from_millis(100);

/// Groups that PostgreSQL is given at once, while none is stalled.
const LANES: usize = 2;

/// On PostgreSQL this many appends go as two groups, of the even partitions and of the odd. The
/// server then works on one while the other is synced, answered and made again.
const SPLIT_FROM: usize = 8;

/// Resolves to whether the append was stored.
pub(super) type Verdict = oneshot::Receiver<Result<bool>>;

#[derive(Debug)]
struct Waiting {
    append: Arc<Append>,
    reply: oneshot::Sender<Result<bool>>,
}

impl Waiting {
    fn key(&self) -> RoomKey {
        self.append.head().room.key
    }
}

#[derive(Clone, Debug)]
pub(crate) struct GroupCommit(mpsc::Sender<Waiting>);

impl GroupCommit {
    /// The task ends when the last clone is dropped and its appends are done.
    pub fn start(db: Db, feed: Feed) -> Self {
        let (sender, receiver) = mpsc::channel(MOST_WAITING);
        tokio::spawn(Dispatcher::new(db, feed).run(receiver));
        Self(sender)
    }

    pub(super) async fn submit(&self, append: Arc<Append>) -> Verdict {
        let (reply, verdict) = oneshot::channel();
        // If the task is gone, the dropped `reply` tells the caller.
        let _ = self.0.send(Waiting { append, reply }).await;
        verdict
    }
}

/// Forms groups out of the waiting appends, and starts their commits.
struct Dispatcher {
    db: Db,
    feed: Feed,
    waiting: VecDeque<Waiting>,
    /// Each gives its group's partitions when it ends.
    in_flight: JoinSet<BTreeSet<i64>>,
    /// The partitions of the groups in flight.
    busy: BTreeSet<i64>,
    /// When the groups in flight count as stalled.
    stalled_at: Instant,
    /// On Citus each partition's group goes to its own worker, so none waits for another.
    is_by_partition: bool,
}

impl Dispatcher {
    fn new(db: Db, feed: Feed) -> Self {
        Self {
            is_by_partition: db.is_distributed(),
            db,
            feed,
            waiting: VecDeque::new(),
            in_flight: JoinSet::new(),
            busy: BTreeSet::new(),
            stalled_at: Instant::now(),
        }
    }

    async fn run(mut self, mut inbox: mpsc::Receiver<Waiting>) {
        loop {
            while self.waiting.len() < MOST_WAITING
                && let Ok(next) = inbox.try_recv()
            {
                self.waiting.push_back(next);
            }

            while self.may_start()
                && let Some(group) = self.next_group()
            {
                self.start(group);
            }

            let may_start = self.may_start();
            let has_room = may_start || self.has_free_lane();
            let wants_more = has_room && self.waiting.len() < MOST_WAITING;
            tokio::select! {
                biased;
                Some(ended) = self.in_flight.join_next() => {
                    self.finish(ended);
                    // Those who were just answered may have more, which then go as one group and
                    // not as two.
                    tokio::task::yield_now().await;
                }
                Some(next) = inbox.recv(), if wants_more => self.waiting.push_back(next),
                () = tokio::time::sleep_until(self.stalled_at), if !may_start => {}
                else => return,
            }
        }
    }

    fn may_start(&self) -> bool {
        let is_stalled = Instant::now() >= self.stalled_at;
        let fills_free_lane = self.has_free_lane() && self.waiting.len() >= SPLIT_FROM / LANES;
        self.is_by_partition || self.in_flight.is_empty() || is_stalled || fills_free_lane
    }

    fn has_free_lane(&self) -> bool {
        self.db.dialect() == Dialect::Postgres && self.in_flight.len() < LANES
    }

    /// Takes the oldest appends that can go now: one for each room, none for a partition with a
    /// group in flight.
    fn next_group(&mut self) -> Option<Vec<Waiting>> {
        let mut group = Vec::new();
        let mut rooms = BTreeSet::<RoomKey>::new();
        let mut bytes = 0;
        let mut records = 0;

        let is_split =
            self.has_free_lane() && self.in_flight.is_empty() && self.waiting.len() >= SPLIT_FROM;

        for member in std::mem::take(&mut self.waiting) {
            let room = member.key();
            let is_full = bytes >= GROUP_BYTES || records >= GROUP_RECORDS;
            let is_elsewhere = match rooms.first() {
                Some(first) if self.is_by_partition => first.part != room.part,
                Some(first) if is_split => first.part % 2 != room.part % 2,
                _ => false,
            };
            if is_full || is_elsewhere || self.busy.contains(&room.part) || rooms.contains(&room) {
                self.waiting.push_back(member);
                continue;
            }

            rooms.insert(room);
            bytes += member.append.bytes();
            records += member.append.records().len();
            group.push(member);
        }

        if group.is_empty() {
            return None;
        }
        group.sort_by_key(Waiting::key);
        Some(group)
    }

    fn start(&mut self, group: Vec<Waiting>) {
        let parts: BTreeSet<_> = group.iter().map(|member| member.key().part).collect();
        self.busy.extend(&parts);

        let db = self.db.clone();
        self.in_flight.spawn(async move {
            commit(&db, group).await;
            parts
        });
        self.stalled_at = Instant::now() + STALLED_AFTER;
    }

    fn finish(&mut self, ended: Result<BTreeSet<i64>, JoinError>) {
        match ended {
            Ok(parts) => self.busy.retain(|part| !parts.contains(part)),
            Err(_) => self.busy.clear(),
        }
        self.stalled_at = Instant::now();
        self.feed.announce();
    }
}

async fn commit(db: &Db, group: Vec<Waiting>) {
    let mut groups = vec![group];
    while let Some(mut group) = groups.pop() {
        let appends: Vec<_> = group.iter().map(|member| &*member.append).collect();
        let outcome = statement::store(db, &appends).await;

        // A statement that failed while the database is up may have been failed by one record.
        // Halving finds it.
        let has_failed = matches!(outcome, Err(Error::Unavailable(_)));
        if has_failed && group.len() > 1 && statement::can_write(db).await {
            let second_half = group.split_off(group.len() / 2);
            groups.push(second_half);
            groups.push(group);
            continue;
        }

        for member in group {
            let verdict = match &outcome {
                Ok(stored) => Ok(stored.contains(&member.key().id)),
                Err(error) => Err(error.clone()),
            };
            let _ = member.reply.send(verdict);
        }
    }
}
