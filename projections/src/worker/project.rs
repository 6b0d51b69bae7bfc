//! Running a projection over a batch's records, and loading the stored rows that it asks for.

use std::collections::HashMap;

use roomlog_core::{Entry, Error, Result};
use roomlog_event_store::{Detail, Page};

use super::context::BuildContext;
use super::room::{ProjectedRoom, RoomFailure};
use super::task::{Base, RoomTask};
use crate::undo;

/// Keys that follow from other rows are found one run at a time. After this many runs that get no
/// further, all of the room's are loaded.
const RUNS_BEFORE_LOADING_ALL: u32 = 8;

/// One room's records on a page, less those that have been run.
struct RoomRecords<'a> {
    /// The room's index among those that are being read.
    nth: usize,
    records: Vec<Entry<'a>>,
    /// Runs in a row that missed a row before they got any further.
    vain_runs: u32,
}

/// A row of the room with this index.
struct WantedRow {
    nth: usize,
    key: String,
}

/// Runs each task to its end, or to its first failure. Of a room that has not failed, the stored
/// rows that are to be replaced have then been read.
pub(super) async fn run(
    context: &BuildContext,
    part: i64,
    tasks: Vec<RoomTask>,
) -> Result<Vec<ProjectedRoom>> {
    let mut rooms = Vec::new();
    for task in tasks {
        rooms.push(start(context, task).await?);
    }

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
        damaged.failure.get_or_insert(RoomFailure {
            count: damaged.seen + 1,
            place,
            cause,
        });
        rest = &mut rest[nth + 1..];
    }

    for room in &mut rooms {
        room.finish(&context.definition.source().schema);
    }
    read_replaced_rows(context, part, &mut rooms).await?;
    Ok(rooms)
}

async fn start(context: &BuildContext, task: RoomTask) -> Result<ProjectedRoom> {
    let mut room = ProjectedRoom::start(context, task);
    if room.task.base == Base::Rewound {
        let db = context.store.db();
        let earlier = undo::read(db, context.room_rows, room.task.key(), room.task.done).await?;
        room.rewind(earlier);
    }
    Ok(room)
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
                vain_runs: 0,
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
    let db = context.store.db();
    while !pending.is_empty() {
        let mut missed = Vec::new();
        let mut to_run_again = Vec::new();
        for mut own in pending {
            let nth = own.nth;
            let room = &mut rooms[nth];
            let seen = room.seen;
            let keys = room.run(&mut own.records);
            if keys.is_empty() {
                continue;
            }

            own.vain_runs = if room.seen > seen {
                0
            } else {
                own.vain_runs + 1
            };
            if own.vain_runs < RUNS_BEFORE_LOADING_ALL {
                missed.extend(keys.into_iter().map(|key| WantedRow { nth, key }));
            } else {
                let id = room.task.key().id;
                let mut stored = context.table(part).read_rooms(db, &[id]).await?;
                room.load_all(stored.remove(0));
            }
            to_run_again.push(own);
        }
        pending = to_run_again;

        let found = read(context, part, rooms, &missed).await?;
        for (row, data) in missed.into_iter().zip(found) {
            rooms[row.nth].load(row.key, data);
        }
    }
    Ok(())
}

/// Reads the rows that were set without being read, and all of those that a room starts over from.
async fn read_replaced_rows(
    context: &BuildContext,
    part: i64,
    rooms: &mut [ProjectedRoom],
) -> Result<()> {
    let starts_over =
        |room: &&mut ProjectedRoom| room.failure.is_none() && room.task.replaces_all_rows();
    let starting_over: Vec<_> = rooms.iter_mut().filter(starts_over).collect();
    let ids: Vec<_> = starting_over
        .iter()
        .map(|room| room.task.key().id)
        .collect();
    let all_rows = context.table(part).read_rooms(context.store.db(), &ids);
    for (room, stored) in starting_over.into_iter().zip(all_rows.await?) {
        room.stored = stored;
    }

    let mut unread = Vec::new();
    for (nth, room) in rooms.iter().enumerate() {
        let keys = room.changes.iter().map(|change| &change.key);
        for key in keys.filter(|key| !room.stored.has_read(key)) {
            let key = key.clone();
            unread.push(WantedRow { nth, key });
        }
    }
    let found = read(context, part, rooms, &unread).await?;
    for (row, data) in unread.into_iter().zip(found) {
        rooms[row.nth].stored.add(row.key, data);
    }
    Ok(())
}

fn read<'a>(
    context: &'a BuildContext,
    part: i64,
    rooms: &[ProjectedRoom],
    wanted: &'a [WantedRow],
) -> impl Future<Output = Result<Vec<Option<String>>>> + use<'a> {
    let keys: Vec<_> = wanted
        .iter()
        .map(|row| (rooms[row.nth].task.key().id, row.key.as_str()))
        .collect();
    async move { context.table(part).read(context.store.db(), &keys).await }
}
