//! Verifying the rooms of one partition while others write to them.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use roomlog_core::{Error, Result};
use roomlog_event_store::Store;

use super::Problem;
use super::chain::check_end;
use super::prefix::{Prefix, Prefixes};
use super::report::Tally;
use super::room::{Journal, LiveRoom, journals_of, texts_of};
use super::row::RoomRow;
use super::texts::RoomTexts;

/// How often a room is read again because it changed hands while it was being read.
const RETRIES: usize = 8;

/// Why the rooms are read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    VerifyDatabase,
    /// The store holds one unpacked archive.
    VerifyArchive,
    /// To verify them, and note what passed for a new anchor that covers this many erasures.
    Anchor {
        erasures: usize,
    },
}

/// One task's work. It owns all that it needs.
pub(super) struct Partition {
    pub store: Store,
    pub part: i64,
    pub ids: RangeInclusive<i64>,
    pub purpose: Purpose,
    /// What the anchor says of this partition's rooms. Each is taken out as its row is met.
    pub prefixes: Prefixes,
    /// Rooms that an archive file has accounted for.
    pub filed: Arc<BTreeSet<String>>,
    /// Rooms that are not to be verified.
    pub left_out: Arc<BTreeSet<String>>,
    /// Records read, for the caller's progress.
    pub read: Arc<AtomicU64>,
}

/// What reading a room showed.
struct Reading {
    room: LiveRoom,
    passed: u64,
    texts: RoomTexts,
    /// The first thing wrong.
    problem: Option<Problem>,
    /// Whether it changed hands while its texts were read for an anchor, which may then have missed some.
    is_unsettled: bool,
}

impl Partition {
    pub async fn verify(mut self) -> Result<Tally> {
        let mut tally = Tally::default();
        let mut next = Some(*self.ids.start());
        while let Some(from) = next.filter(|from| self.ids.contains(from)) {
            let rows = RoomRow::page(&self.store, self.part, from..=*self.ids.end()).await?;
            let Some(last) = rows.last().map(|row| row.room.key.id) else {
                break;
            };
            self.verify_rows(rows, &mut tally).await?;
            next = last.checked_add(1);
        }
        self.report_missing_rows(&mut tally).await?;
        Ok(tally)
    }

    async fn report_missing_rows(&self, tally: &mut Tally) -> Result<()> {
        let mut orphans = self
            .store
            .inspector()
            .orphans(self.part, self.ids.clone())
            .await?;
        for name in self.left_out.iter() {
            orphans.remove(&self.store.key(name).id);
        }
        for (name, anchored) in &self.prefixes {
            // No export carries an empty room, and an anchor of the first format says nothing of one but its name.
            let says_nothing = anchored.head.position == 0 && anchored.cartridge.is_none();
            let has_left_rows = orphans.remove(&self.store.key(name).id);
            if has_left_rows || !(says_nothing || self.filed.contains(name)) {
                tally.report(Problem::new(
                    Some(name),
                    None,
                    "the room is in the anchor, but gone from the database",
                ));
            }
        }
        for id in orphans {
            let cause = format!(
                "the row of the room with id {id} is gone, but records or feed entries of it are left"
            );
            tally.report(Problem::new(None, None, cause));
        }
        Ok(())
    }

    async fn verify_rows(&mut self, rows: Vec<RoomRow>, tally: &mut Tally) -> Result<()> {
        let mut live = Vec::new();
        for row in rows
            .into_iter()
            .filter(|row| !self.left_out.contains(row.room.name.as_str()))
        {
            let anchored = self.prefixes.remove(row.room.name.as_str());
            match row.flaw(&self.store) {
                Some(problem) => tally.report(problem),
                None if row.is_marker() => self.note_marker(&row, anchored.as_ref(), tally),
                None => live.push(LiveRoom { row, anchored }),
            }
        }
        for reading in self.read_rooms(live).await? {
            if let Some(reading) = self.confirm(reading, tally).await? {
                self.note_room(reading, tally);
            }
        }
        Ok(())
    }

    /// `rooms` are sorted by id.
    async fn read_rooms(&self, rooms: Vec<LiveRoom>) -> Result<Vec<Reading>> {
        let texts = texts_of(&self.store, &rooms).await?;
        let unsettled = self.unsettled(&rooms).await?;
        let journals = journals_of(&self.store, &rooms, &self.read).await?;
        let mut readings = Vec::new();
        for ((room, texts), Journal { passed, problem }) in
            rooms.into_iter().zip(texts).zip(journals)
        {
            let problems = problem
                .into_iter()
                .chain(self.problem_with_texts(&room, &texts));
            let problem = problems.min_by_key(|problem| problem.position.unwrap_or(u64::MAX));
            let is_unsettled = unsettled.contains(&room.row.room.key.id);
            readings.push(Reading {
                room,
                passed,
                texts,
                problem,
                is_unsettled,
            });
        }
        Ok(readings)
    }

    /// When making an anchor: the ids of those rooms whose epochs have moved since they were listed.
    async fn unsettled(&self, rooms: &[LiveRoom]) -> Result<BTreeSet<i64>> {
        if !matches!(self.purpose, Purpose::Anchor { .. }) {
            return Ok(BTreeSet::new());
        }
        let mut epochs: BTreeMap<_, _> = rooms
            .iter()
            .map(|room| (room.row.room.key.id, room.row.epoch))
            .collect();
        let keys = rooms.iter().map(|room| room.row.room.key);
        for head in self.store.rooms().heads(keys.collect::<Vec<_>>()).await? {
            if epochs.get(&head.room.key.id) == Some(&head.epoch.cast_signed()) {
                epochs.remove(&head.room.key.id);
            }
        }
        Ok(epochs.into_keys().collect())
    }

    fn problem_with_texts(&self, room: &LiveRoom, texts: &RoomTexts) -> Option<Problem> {
        if let Some((position, cause)) = texts.fault {
            return Some(room.row.problem(Some(position), cause));
        }
        let anchored = room.anchored_texts()?;
        // A file may be older than an erasure, which does not reach it.
        let come_back = || {
            texts
                .has_come_back(anchored)
                .filter(|_| self.purpose != Purpose::VerifyArchive)
        };
        texts
            .differs_from(anchored)
            .or_else(come_back)
            .map(|cause| room.row.problem(None, cause))
    }

    /// Archiving deletes rows under a reader, but raises the epoch first. So a problem stands if the epoch does.
    /// None if the room has become a marker.
    async fn confirm(&self, mut reading: Reading, tally: &mut Tally) -> Result<Option<Reading>> {
        for _ in 0..RETRIES {
            if reading.problem.is_none() && !reading.is_unsettled {
                break;
            }
            let LiveRoom { row, anchored } = &reading.room;
            let Some(now) = RoomRow::find(&self.store, row.room.key)
                .await?
                .filter(|now| now.epoch != row.epoch)
            else {
                break;
            };
            if let Some(problem) = now.flaw(&self.store) {
                reading.problem = Some(problem);
                break;
            }
            if now.is_marker() {
                self.note_marker(&now, anchored.as_ref(), tally);
                return Ok(None);
            }
            reading = self
                .read_rooms(vec![LiveRoom {
                    row: now,
                    anchored: anchored.clone(),
                }])
                .await?
                .remove(0);
        }
        if reading.is_unsettled && reading.problem.is_none() {
            return Err(Error::Unavailable(format!(
                "{} keeps changing hands: try again",
                reading.room.row.room
            )));
        }
        Ok(Some(reading))
    }

    fn note_room(
        &self,
        Reading {
            room,
            passed,
            texts,
            problem,
            ..
        }: Reading,
        tally: &mut Tally,
    ) {
        let anchored_position = room
            .anchored
            .as_ref()
            .map_or(0, |anchored| anchored.head.position);
        tally.rooms += 1;
        tally.records += passed;
        tally.newer_records += passed.saturating_sub(anchored_position);
        if let Some(problem) = problem {
            return tally.report(problem);
        }

        let name = room.row.room.name.to_string();
        tally.unvouched_rooms += u64::from(texts.has_unvouched(anchored_position));
        let mut null_texts = texts.null_since_stored();
        if let Some(anchored) = room.anchored_texts() {
            null_texts.extend(texts.null_since(anchored));
        }
        if !null_texts.is_empty() {
            tally.null_texts.push((name.clone(), null_texts));
        }
        if let Purpose::Anchor { erasures } = self.purpose {
            let prefix = Prefix {
                head: room.row.link(),
                earlier: Vec::new(),
                archived: false,
                cartridge: Some(room.row.room.cartridge.to_string()),
                texts: Some(texts.to_anchor(erasures)),
            };
            tally.prefixes.insert(name, prefix);
        }
    }

    fn note_marker(&self, marker: &RoomRow, anchored: Option<&Prefix>, tally: &mut Tally) {
        let name = marker.room.name.to_string();
        if self.filed.contains(&name) {
            return;
        }
        if let Err(problem) = check_end(marker, anchored) {
            tally.report(problem);
        }
        if let Purpose::Anchor { .. } = self.purpose {
            tally.prefixes.insert(
                name.clone(),
                Prefix::of_marker(marker.link(), &marker.room.cartridge, anchored),
            );
        }
        tally.unchecked.push(name);
    }
}
