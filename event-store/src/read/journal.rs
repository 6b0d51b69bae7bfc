//! Reading a room's journal: its records, its branches, and the state that they fold to.

use std::sync::Arc;

use roomlog_core::{
    At, Cartridge, Error, Head, Point, Receipt, Record, Result, Room, RoomKey, RoomState,
    RulesVersion, Span, Tree, check_name, major_of,
};

use super::lookups::FoundMark;
use super::pages::{Detail, Page, Pages};
use super::receipts::{self, StoredCommand};
use super::room_records::RoomRecords;
use super::{lookups, scattered};
use crate::db::Db;
use crate::rooms::Rooms;

/// Told how many more units of long work are done.
pub type Progress<'a> = &'a (dyn Fn(u64) + Sync);

/// Reads records. Every other crate reads them through this.
#[derive(Clone, Debug)]
pub struct Journal {
    db: Db,
    rooms: Rooms,
}

impl Journal {
    pub(crate) fn new(db: &Db, rooms: &Rooms) -> Self {
        Self {
            db: db.clone(),
            rooms: rooms.clone(),
        }
    }

    /// Reads the spans, which are all of one partition, in order. A missing record is an error.
    pub fn pages(&self, spans: Vec<Span>, detail: Detail) -> Pages {
        Pages::new(&self.db, spans, detail)
    }

    /// Shows `visit` the records at these positions, by room and in order. A room is left where it
    /// cannot be read, and the others go on.
    pub async fn visit(
        &self,
        positions: Vec<(Arc<Room>, u64)>,
        detail: Detail,
        visit: impl FnMut(&Page) -> Result<()>,
    ) -> Result<()> {
        scattered::visit(&self.db, positions, detail, visit).await?;
        Ok(())
    }

    /// Reads all of a room's records up to `head`, each with the personal texts that it brought.
    pub fn records(&self, head: &Head) -> RoomRecords {
        RoomRecords::new(&self.db, head)
    }

    /// The record at a position that the room has reached.
    pub async fn record(&self, room: &Arc<Room>, position: u64) -> Result<Record> {
        let span = Span {
            room: room.clone(),
            first: position,
            last: position,
        };
        let page = self.pages(vec![span], Detail::Whole).next().await?;
        match page.and_then(|page| page.records().next()) {
            Some(record) => record,
            None => Err(room.damaged(position, "the record is missing")),
        }
    }

    /// What identifies the records at these positions of rooms of one partition, in the same order.
    pub async fn marks(&self, positions: &[(RoomKey, u64)]) -> Result<Vec<FoundMark>> {
        lookups::marks(&self.db, &self.rooms, positions).await
    }

    /// The major version of the rules that wrote the last event of each room's lineage, in the same
    /// order. The rooms are of one partition. None for an empty or a damaged one.
    pub async fn last_majors(&self, heads: &[Head]) -> Result<Vec<Option<u32>>> {
        let mut last_events = Vec::new();
        for (head, tree) in heads.iter().zip(self.trees(heads).await?) {
            let position = tree.map_or(0, |tree| tree.position(head.at));
            last_events.push((head.room.key, position));
        }
        let marks = self.marks(&last_events).await?;
        let majors = marks.into_iter().map(|mark| match mark {
            Ok(Some(mark)) => mark.major,
            Ok(None) | Err(_) => None,
        });
        Ok(majors.collect())
    }

    /// The result of the command with this id, if the room has stored it on any branch.
    pub async fn receipt(&self, room: RoomKey, command: &str) -> Result<Option<Receipt>> {
        check_name("command id", command)?;
        let mut found = self.receipts(vec![(room, command)]).await?;
        Ok(found.pop().map(|stored| stored.receipt))
    }

    /// The results of those commands that are stored.
    pub async fn receipts(&self, commands: Vec<(RoomKey, &str)>) -> Result<Vec<StoredCommand>> {
        receipts::receipts(&self.db, &self.rooms, commands).await
    }

    /// The room's branches as of `head`.
    pub async fn tree(&self, head: &Head) -> Result<Tree> {
        let mut trees = self.trees(std::slice::from_ref(head)).await?;
        trees.remove(0)
    }

    /// The branches of rooms of one partition, in the same order, by at most one query. A damaged
    /// room fails alone.
    pub async fn trees(&self, heads: &[Head]) -> Result<Vec<Result<Tree>>> {
        let checkouts = lookups::checkouts(&self.db, heads).await?;
        let trees = heads
            .iter()
            .map(|head| match checkouts.get(&head.room.key.id) {
                Some(own) => Tree::new(head, own.iter().copied()),
                None => Tree::new(head, []),
            });
        Ok(trees.collect())
    }

    /// Checks that `at` exists and is not inside a commit.
    pub async fn point(&self, tree: &Tree, at: At) -> Result<Point> {
        let end = self.commit_end(tree, at).await?;
        if end.at != at {
            let before = self.before_commit(tree, at).await?;
            return Err(Error::invalid(format_args!(
                "{at} of {} is inside a commit, which ends at {}; the point before it is {before}",
                tree.room(),
                end.at
            )));
        }
        Ok(end)
    }

    /// The address just before the first event of the commit that holds the event `at`.
    async fn before_commit(&self, tree: &Tree, at: At) -> Result<At> {
        let record = self.record(tree.room(), tree.position(at)).await?;
        let earlier_records = u64::from(record.commit_index);
        let first_position = record.position.saturating_sub(earlier_records);
        let first = self.record(tree.room(), first_position).await?;

        // A checkout is a record of its commit, but has no address of its own.
        let events = match first.checkout() {
            Some(_) => earlier_records,
            None => earlier_records + 1,
        };
        Ok(at.with_seq(at.seq.saturating_sub(events)))
    }

    /// The end of the commit that holds the event `at`.
    pub async fn commit_end(&self, tree: &Tree, at: At) -> Result<Point> {
        tree.check(at)?;
        if at.seq == 0 {
            return Ok(Point::after(at, None).expect("the start is a point"));
        }
        let mut record = self.record(tree.room(), tree.position(at)).await?;
        let position = record.position;
        let cut_short = || tree.room().damaged(position, "the commit is cut short");

        let events_after = record
            .commit_size
            .saturating_sub(record.commit_index.saturating_add(1));
        let end = at.with_seq(at.seq + u64::from(events_after));
        if end != at {
            tree.check(end).map_err(|_| cut_short())?;
            record = self.record(tree.room(), tree.position(end)).await?;
        }
        Point::after(end, Some(&record)).ok_or_else(cut_short)
    }

    /// Folds the lineage of `to` into `state`, which is at an earlier point of that lineage. It
    /// refuses a lineage that later rules have written to.
    pub async fn replay(
        &self,
        tree: &Tree,
        state: &mut RoomState,
        to: At,
        progress: Progress<'_>,
    ) -> Result<()> {
        let replayed = self.replay_any_major(tree, state, to, progress).await;
        // Later rules are also the likeliest cause of an event that could not be folded.
        state
            .check_not_newer()
            .map_err(|newer| tree.room().unreadable(to, newer))?;
        replayed
    }

    /// For an import, which may copy a room that it could not play.
    pub(crate) async fn replay_any_major(
        &self,
        tree: &Tree,
        state: &mut RoomState,
        to: At,
        progress: Progress<'_>,
    ) -> Result<()> {
        tree.check(to)?;
        let mut pages = self.pages(tree.lineage(to, state.seq()), Detail::Payload);
        while let Some(page) = pages.next().await? {
            let runs = page.versions();
            state.note_major(runs.iter().filter_map(|run| major_of(run.version)).max());

            let events = page.events()?;
            let mut unfolded = &events[..];
            for run in runs {
                let (events, rest) = unfolded.split_at(run.records.min(unfolded.len()));
                unfolded = rest;
                if let Err(cause) = state.fold_stored(events, RulesVersion::of(run.version)) {
                    let place = tree.original(to.with_seq(state.seq()));
                    return Err(tree.room().unreadable(place, cause));
                }
            }
            progress(page.count());
        }
        Ok(())
    }

    /// The state at `at`, by replay from the start.
    pub async fn state_at(&self, head: &Head, cartridge: &Cartridge, at: At) -> Result<RoomState> {
        let tree = self.tree(head).await?;
        if at != head.at {
            self.point(&tree, at).await?;
        }
        let mut state = RoomState::new(cartridge);
        self.replay(&tree, &mut state, at, &|_| {}).await?;
        Ok(state)
    }
}
