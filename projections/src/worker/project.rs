//! Running a projection over a batch's records, and loading the stored rows that it asks for.

use std::collections::{BTreeSet, HashMap};

use roomlog_core::{Entry, Error, Refusal, Result};
use roomlog_event_store::db::{TableParameter, sql};
use roomlog_event_store::{Detail, Page};

use super::context::BuildContext;
use super::task::RoomTask;
use crate::model::{RoomModel, RowChange, RunOutcome};
use crate::row_schema::RowSchema;

/// Keys that follow from other rows are found one run at a time. After this many runs, all of the
/// room's are loaded.
const RUNS_BEFORE_LOADING_ALL: u32 = 3;

/// A task under way.
pub(super) struct ProjectedRoom {
    pub task: RoomTask,
    model: Box<dyn RoomModel>,
    /// The count of the last record that the model has taken.
    seen: u64,
    failure: Option<RoomFailure>,
}

/// Why a room must be parked.
pub(super) struct RoomFailure {
    /// The count of the record that failed; 0 if no record is to blame.
    pub count: u64,
    pub place: String,
    pub cause: String,
}

impl RoomFailure {
    fn of_rows(cause: Refusal) -> Self {
        Self {
            count: 0,
            place: "its rows".into(),
            cause: cause.message,
        }
    }
}

impl ProjectedRoom {
    fn start(context: &BuildContext, task: RoomTask) -> Self {
        let from_scratch = task.done == 0;
        Self {
            model: context
                .definition
                .start(context.upcasting.clone(), from_scratch),
            seen: task.done,
            failure: None,
            task,
        }
    }

    /// The rows to write, once every record has been run.
    pub fn take_changes(&mut self, schema: &RowSchema) -> Result<Vec<RowChange>, RoomFailure> {
        match self.failure.take() {
            Some(failure) => Err(failure),
            None => self.model.changes(schema).map_err(RoomFailure::of_rows),
        }
    }

    fn load(&mut self, key: String, data: Option<&str>) {
        if let Err(cause) = self.model.load(key, data) {
            self.failure = Some(RoomFailure::of_rows(cause));
        }
    }

    /// Runs the room's next records, and returns the keys to load if it must run them again.
    fn run(&mut self, records: &[Entry]) -> BTreeSet<String> {
        if self.failure.is_some() {
            return BTreeSet::new();
        }

        match self.model.run(records) {
            RunOutcome::Missed(keys) => return keys,
            RunOutcome::Done => self.seen += records.len() as u64,
            RunOutcome::Failed { index, cause } => {
                self.failure = Some(RoomFailure {
                    count: self.seen + index as u64 + 1,
                    place: records[index].at.to_string(),
                    cause: cause.message,
                });
            }
        }
        BTreeSet::new()
    }
}

/// One room's records on a page.
struct RoomRecords<'a> {
    /// The room's index among those that are being read.
    nth: usize,
    records: Vec<Entry<'a>>,
}

/// A row that the room with this index has asked for.
struct MissedRow {
    nth: usize,
    key: String,
}

/// Runs each task to its end, or to its first failure.
pub(super) async fn run(
    context: &BuildContext,
    part: i64,
    tasks: Vec<RoomTask>,
) -> Result<Vec<ProjectedRoom>> {
    let mut rooms: Vec<_> = tasks
        .into_iter()
        .map(|task| ProjectedRoom::start(context, task))
        .collect();

    let mut rest = &mut rooms[..];
    while !rest.is_empty() {
        let Err(error) = run_until_damage(context, part, rest).await else {
            break;
        };
        let Error::Unreadable { room, place, cause } = error else {
            return Err(error);
        };

        // Rooms are read in order, so those before a damaged one are finished.
        let nth = rest
            .iter()
            .position(|other| other.task.head.room.name == room)
            .unwrap_or(0);
        let damaged = &mut rest[nth];
        if damaged.failure.is_none() {
            let count = damaged.seen + 1;
            damaged.failure = Some(RoomFailure {
                count,
                place,
                cause,
            });
        }
        rest = &mut rest[nth + 1..];
    }
    Ok(rooms)
}

async fn run_until_damage(
    context: &BuildContext,
    part: i64,
    rooms: &mut [ProjectedRoom],
) -> Result<()> {
    let mut nth_by_id = HashMap::new();
    let mut spans = Vec::new();
    for (nth, room) in rooms.iter().enumerate() {
        nth_by_id.insert(room.task.key().id, nth);
        spans.extend(room.task.spans());
    }

    let mut pages = context.store.journal().pages(spans, Detail::Entry);
    while let Some(page) = pages.next().await? {
        let (by_room, damage) = split_by_room(&page, &nth_by_id);
        run_page(context, part, rooms, by_room).await?;
        if let Some(damage) = damage {
            return Err(damage);
        }
    }
    Ok(())
}

/// A page's records for each room, up to the first that is damaged.
fn split_by_room<'a>(
    page: &'a Page,
    nth_by_id: &HashMap<i64, usize>,
) -> (Vec<RoomRecords<'a>>, Option<Error>) {
    let mut by_room: Vec<RoomRecords> = Vec::new();
    let mut current_id = None;
    for entry in page.entries() {
        let (room, entry) = match entry {
            Ok(entry) => entry,
            Err(damage) => return (by_room, Some(damage)),
        };

        if current_id != Some(room.key.id) {
            current_id = Some(room.key.id);
            by_room.push(RoomRecords {
                nth: nth_by_id[&room.key.id],
                records: Vec::new(),
            });
        }
        let current = by_room.last_mut().expect("a room was begun");
        current.records.push(entry);
    }
    (by_room, None)
}

/// Runs each room's records again and again, until it misses no row.
async fn run_page(
    context: &BuildContext,
    part: i64,
    rooms: &mut [ProjectedRoom],
    mut pending: Vec<RoomRecords<'_>>,
) -> Result<()> {
    let mut runs = 0;
    while !pending.is_empty() {
        let mut missed = Vec::new();
        let mut to_run_again = Vec::new();
        for room in pending {
            let nth = room.nth;
            let keys = rooms[nth].run(&room.records);
            if !keys.is_empty() {
                missed.extend(keys.into_iter().map(|key| MissedRow { nth, key }));
                to_run_again.push(room);
            }
        }
        pending = to_run_again;
        runs += 1;

        if runs < RUNS_BEFORE_LOADING_ALL {
            load_missed(context, part, rooms, missed).await?;
        } else {
            for room in &pending {
                load_all(context, part, &mut rooms[room.nth]).await?;
            }
        }
    }
    Ok(())
}

async fn load_missed(
    context: &BuildContext,
    part: i64,
    rooms: &mut [ProjectedRoom],
    missed: Vec<MissedRow>,
) -> Result<()> {
    if missed.is_empty() {
        return Ok(());
    }

    let keys = TableParameter::default()
        .integer("nth", 0..missed.len())
        .integer(
            "room",
            missed.iter().map(|row| rooms[row.nth].task.key().id),
        )
        .text("key", missed.iter().map(|row| row.key.as_str()));
    let query = sql("SELECT k.nth, w.data
         FROM {rows} AS k
         {each roomlog_rows w ON w.part = $1 AND w.build = $2 AND w.room = k.room
            AND w.key = k.key}")
    .bind(part)
    .bind(context.build)
    .rows(keys);
    let found: Vec<(i64, String)> = context.store.db().read(query).await?;
    let found: HashMap<_, _> = found.into_iter().collect();

    for (index, row) in (0..).zip(missed) {
        let data = found.get(&index).map(String::as_str);
        rooms[row.nth].load(row.key, data);
    }
    Ok(())
}

async fn load_all(context: &BuildContext, part: i64, room: &mut ProjectedRoom) -> Result<()> {
    let query =
        sql("SELECT key, data FROM roomlog_rows WHERE part = $1 AND build = $2 AND room = $3")
            .bind(part)
            .bind(context.build)
            .bind(room.task.key().id);
    let rows: Vec<(String, String)> = context.store.db().read(query).await?;

    for (key, data) in rows {
        room.load(key, Some(&data));
    }
    room.model.mark_all_loaded();
    Ok(())
}
