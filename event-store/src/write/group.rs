//! Group commit: appends that wait together go out together, and a lone one goes at once.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::statement;
use crate::db::Db;
use crate::work::Feed;
use roomlog_core::{Append, Error, Result, RoomKey};

/// Appends that may wait. Past this, submitting waits.
const QUEUE: usize = 1024;

/// A group stops growing at this many bytes or records, to keep the rooms that wait behind it moving.
const GROUP_BYTES: usize = 4 << 20;
const GROUP_RECORDS: usize = 8192;

/// One group is in flight at a time, which makes groups large. One that takes this long is stalled, and other
/// partitions go on without it.
const STALL: Duration = Duration::from_millis(100);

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
        let (sender, receiver) = mpsc::channel(QUEUE);
        tokio::spawn(dispatch(db, receiver, feed));
        Self(sender)
    }

    pub(super) async fn submit(&self, append: Arc<Append>) -> Verdict {
        let (reply, verdict) = oneshot::channel();
        // If the task is gone, the dropped `reply` tells the caller.
        let _ = self.0.send(Waiting { append, reply }).await;
        verdict
    }
}

async fn dispatch(db: Db, mut inbox: mpsc::Receiver<Waiting>, feed: Feed) {
    let (mut waiting, mut busy, mut flights) = (VecDeque::new(), BTreeSet::new(), JoinSet::new());
    let mut stalled_at = Instant::now();
    // On Citus each partition's group goes to its own worker, so none waits for another.
    let apart = db.is_distributed();
    loop {
        while let Some(next) = (waiting.len() < QUEUE)
            .then(|| inbox.try_recv().ok())
            .flatten()
        {
            waiting.push_back(next);
        }
        let mut may_start = apart || flights.is_empty() || Instant::now() >= stalled_at;
        while may_start && let Some(group) = next_group(&mut waiting, &busy, apart) {
            let parts: BTreeSet<_> = group.iter().map(|member| member.key().part).collect();
            busy.extend(&parts);
            let db = db.clone();
            flights.spawn(async move {
                commit(&db, group).await;
                parts
            });
            (stalled_at, may_start) = (Instant::now() + STALL, apart);
        }
        tokio::select! {
            biased;
            Some(landed) = flights.join_next() => {
                match landed {
                    Ok(parts) => busy.retain(|part| !parts.contains(part)),
                    Err(_) => busy.clear(),
                }
                stalled_at = Instant::now();
                feed.announce();
                // Those who were just answered may have more, which then go as one group and not as two.
                tokio::task::yield_now().await;
            }
            Some(next) = inbox.recv(), if may_start && waiting.len() < QUEUE => waiting.push_back(next),
            () = tokio::time::sleep_until(stalled_at), if !may_start => {}
            else => return,
        }
    }
}

/// Takes the oldest appends that can go now: one for each room, none for a partition with a group in flight.
/// With `apart`, all are of one partition.
fn next_group(
    waiting: &mut VecDeque<Waiting>,
    busy: &BTreeSet<i64>,
    apart: bool,
) -> Option<Vec<Waiting>> {
    let (mut group, mut rooms, mut bytes, mut records) = (Vec::new(), BTreeSet::new(), 0, 0);
    for member in std::mem::take(waiting) {
        let full = bytes >= GROUP_BYTES || records >= GROUP_RECORDS;
        let elsewhere = apart
            && rooms
                .first()
                .is_some_and(|first: &RoomKey| first.part != member.key().part);
        if full || elsewhere || busy.contains(&member.key().part) || !rooms.insert(member.key()) {
            waiting.push_back(member);
        } else {
            (bytes, records) = (
                bytes + member.append.bytes(),
                records + member.append.records().len(),
            );
            group.push(member);
        }
    }
    group.sort_by_key(Waiting::key);
    (!group.is_empty()).then_some(group)
}

async fn commit(db: &Db, group: Vec<Waiting>) {
    let mut groups = vec![group];
    while let Some(mut group) = groups.pop() {
        let appends: Vec<_> = group.iter().map(|member| &*member.append).collect();
        let outcome = statement::store(db, &appends).await;
        // A statement that failed while the database is up may have been failed by one record. Halving finds it.
        if group.len() > 1
            && matches!(outcome, Err(Error::Unavailable(_)))
            && statement::can_write(db).await
        {
            groups.push(group.split_off(group.len() / 2));
            groups.push(group);
            continue;
        }
        for member in group {
            let stored = outcome
                .as_ref()
                .map(|stored| stored.contains(&member.key().id))
                .map_err(Clone::clone);
            let _ = member.reply.send(stored);
        }
    }
}
