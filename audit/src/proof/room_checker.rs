//! Checking the records and texts of live rooms, which may change hands meanwhile.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::AtomicU64;

use roomlog_core::{Error, Result};
use roomlog_event_store::Store;

use super::journals::check_journals;
use super::options::Purpose;
use super::report::Problem;
use super::row::{LiveRoom, RoomRow};
use super::texts::{RoomTexts, read_texts};

/// How often a room is read again because it changed hands while it was being read.
const RETRIES: usize = 8;

/// What reading a room showed.
pub(super) struct CheckedRoom {
    pub room: LiveRoom,
    /// The number of records that passed.
    pub passed: u64,
    pub texts: RoomTexts,
    /// The first thing wrong.
    pub problem: Option<Problem>,
    /// Whether it changed hands while its texts were read for an anchor, which may then have missed
    /// some.
    is_unsettled: bool,
}

pub(super) struct RoomChecker<'a> {
    pub store: &'a Store,
    pub purpose: Purpose,
    pub records_read: &'a AtomicU64,
}

impl RoomChecker<'_> {
    /// `rooms` are of one partition, and sorted by id.
    pub async fn check(&self, rooms: Vec<LiveRoom>) -> Result<Vec<CheckedRoom>> {
        let texts = read_texts(self.store, &rooms).await?;
        let unsettled = self.unsettled(&rooms).await?;
        let journals = check_journals(self.store, &rooms, self.records_read).await?;

        let mut checked = Vec::new();
        for ((room, texts), journal) in rooms.into_iter().zip(texts).zip(journals) {
            let problems = [journal.problem, self.problem_with_texts(&room, &texts)];
            let first_problem = problems
                .into_iter()
                .flatten()
                .min_by_key(|problem| problem.position.unwrap_or(u64::MAX));
            checked.push(CheckedRoom {
                is_unsettled: unsettled.contains(&room.row.id()),
                room,
                passed: journal.passed,
                texts,
                problem: first_problem,
            });
        }
        Ok(checked)
    }

    /// Checks a doubtful room again if it has changed hands. Returns its row if it has been
    /// archived or deleted.
    ///
    /// Archiving deletes rows under a reader, but raises the epoch first. So a problem stands if
    /// the epoch does.
    pub async fn confirm(&self, checked: &mut CheckedRoom) -> Result<Option<RoomRow>> {
        for _ in 0..RETRIES {
            if checked.problem.is_none() && !checked.is_unsettled {
                break;
            }

            let before = &checked.room.row;
            let row = match RoomRow::find(self.store, before.room.key).await? {
                Some(row) if row.epoch != before.epoch => row,
                _ => break,
            };
            if let Some(problem) = row.flaw(self.store) {
                checked.problem = Some(problem);
                break;
            }
            if row.is_marker() || row.is_deleted() {
                return Ok(Some(row));
            }

            let anchored = checked.room.anchored.clone();
            let room = LiveRoom { row, anchored };
            *checked = self.check(vec![room]).await?.remove(0);
        }

        if checked.is_unsettled && checked.problem.is_none() {
            let message = format!("{} keeps changing hands: try again", checked.room.row.room);
            return Err(Error::Unavailable(message));
        }
        Ok(None)
    }

    /// When making an anchor: the ids of those rooms whose epochs have moved since they were
    /// listed.
    async fn unsettled(&self, rooms: &[LiveRoom]) -> Result<BTreeSet<i64>> {
        if !matches!(self.purpose, Purpose::Anchor { .. }) {
            return Ok(BTreeSet::new());
        }

        let keys: Vec<_> = rooms.iter().map(|room| room.row.room.key).collect();
        let heads = self.store.rooms().heads(keys).await?;
        let epochs_now: BTreeMap<_, _> = heads
            .iter()
            .map(|head| (head.room.key.id, head.epoch.cast_signed()))
            .collect();

        let moved = rooms
            .iter()
            .filter(|room| epochs_now.get(&room.row.id()) != Some(&room.row.epoch));
        Ok(moved.map(|room| room.row.id()).collect())
    }

    fn problem_with_texts(&self, room: &LiveRoom, texts: &RoomTexts) -> Option<Problem> {
        if let Some((position, cause)) = texts.fault {
            return Some(room.row.problem(Some(position), cause));
        }

        let anchored = room.anchored_texts()?;
        if let Some(cause) = texts.differs_from(anchored) {
            return Some(room.row.problem(None, cause));
        }

        // A file may be older than an erasure, which does not reach it.
        if self.purpose == Purpose::VerifyArchive {
            return None;
        }
        let cause = texts.has_come_back(anchored)?;
        Some(room.row.problem(None, cause))
    }
}
