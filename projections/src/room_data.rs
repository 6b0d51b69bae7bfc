//! This crate's part in archiving a room, and in deleting one.

use std::collections::BTreeSet;

use futures_util::future::BoxFuture;
use roomlog_core::{Head, Result, RoomKey, Time};
use roomlog_event_store::db::{TableParameter, Transaction, sql};
use roomlog_event_store::{ArchivePolicy, RoomData, Store};

use crate::across::parts::PartChange;
use crate::across::queue;
use crate::builds::catalog::{self, Build};
use crate::kept;
use crate::row_schema::RowSchema;
use crate::row_table::{ROOM_TABLES, RowTable};

/// Before a room's rows are deleted, a copy is [kept](crate::kept). So is its part in each read
/// model across rooms.
const TABLES: &[(&str, ArchivePolicy)] = &[
    ("roomlog_rows", ArchivePolicy::Derived),
    ("roomlog_undo", ArchivePolicy::Derived),
    ("roomlog_checkpoints", ArchivePolicy::Derived),
    ("roomlog_parts", ArchivePolicy::Kept),
];

/// A room's rows in each read model, and its checkpoints.
#[derive(Clone, Copy, Debug)]
pub struct ProjectionRoomData;

impl RoomData for ProjectionRoomData {
    fn tables(&self) -> &'static [(&'static str, ArchivePolicy)] {
        TABLES
    }

    fn objection<'a>(
        &'a self,
        store: &'a Store,
        head: &'a Head,
    ) -> BoxFuture<'a, Result<Option<String>>> {
        Box::pin(undelivered(store, head))
    }

    fn keep<'a>(
        &'a self,
        transaction: &'a mut Transaction,
        head: &'a Head,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(kept::keep(transaction, head))
    }

    fn delete<'a>(
        &'a self,
        transaction: &'a mut Transaction,
        room: RoomKey,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(delete(transaction, room))
    }

    fn fence_workers<'a>(
        &'a self,
        transaction: &'a mut Transaction,
        room: RoomKey,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(fence_workers(transaction, room.part))
    }

    fn purge<'a>(
        &'a self,
        transaction: &'a mut Transaction,
        part: i64,
        rooms: &'a [i64],
        now: Time,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(purge(transaction, part, rooms, now))
    }

    fn shared_tables(&self) -> &'static [&'static str] {
        &["roomlog_part_changes", "roomlog_fold_undo"]
    }
}

/// Says so if a subscription follows the room, and has yet to get all of it.
async fn undelivered(store: &Store, head: &Head) -> Result<Option<String>> {
    let room = &head.room;
    let query = sql("SELECT name, shape
         FROM roomlog_builds b
         WHERE version = 0 AND state <> 'dropped' AND $3 > coalesce((
            SELECT done
            FROM roomlog_checkpoints c WHERE c.part = $1 AND c.build = b.build AND c.room = $2
         ), 0)")
    .bind(room.key.part)
    .bind(room.key.id)
    .bind(head.position);
    let behind: Vec<(String, String)> = store.db().read(query).await?;

    for (name, schema) in behind {
        let Ok(RowSchema { cartridge, .. }) = serde_json::from_str(&schema) else {
            continue;
        };
        if cartridge.is_none_or(|followed| followed == room.cartridge) {
            return Ok(Some(format!(
                "the subscription {name} has not had all of {room} yet"
            )));
        }
    }
    Ok(None)
}

async fn delete(transaction: &mut Transaction, room: RoomKey) -> Result<()> {
    // A subscription's checkpoint stays, or a restore would repeat its effects.
    let builds: Vec<(i64,)> = transaction
        .fetch(sql("SELECT build FROM roomlog_builds WHERE version > 0"))
        .await?;
    let in_each_build = TableParameter::default()
        .integer("build", builds.iter().map(|(build,)| *build))
        .integer("room", builds.iter().map(|_| room.id));

    for table in ROOM_TABLES {
        transaction.delete(table, room.part, &in_each_build).await?;
    }
    Ok(())
}

/// A worker may be about to write a room's rows, even for a build that is dropped by now. A
/// subscription has none, and if it were interrupted it would deliver again.
async fn fence_workers(transaction: &mut Transaction, part: i64) -> Result<()> {
    for build in catalog::with_dropped_in(transaction).await? {
        if !build.is_subscription() {
            transaction.interrupt_in(&build.job(), part).await?;
        }
    }
    Ok(())
}

/// Removes deleted rooms from every build. That is not left to workers, since some builds may have
/// none.
async fn purge(transaction: &mut Transaction, part: i64, rooms: &[i64], now: Time) -> Result<()> {
    fence_workers(transaction, part).await?;

    let mut sets = BTreeSet::new();
    for build in catalog::all_in(transaction).await? {
        if build.is_across_rooms() {
            withdraw_parts(transaction, &build, part, rooms, now).await?;
        }
        sets.extend([build.room_rows(), build.kept_rows()]);
    }

    for set in sets {
        RowTable { set, part }.forget(transaction, rooms).await?;
    }
    Ok(())
}

/// Has the build's combiner take the rooms out of its results.
async fn withdraw_parts(
    transaction: &mut Transaction,
    build: &Build,
    part: i64,
    rooms: &[i64],
    now: Time,
) -> Result<()> {
    let query = sql("SELECT w.room, w.key
         FROM {rows} AS k
         {each roomlog_rows w ON w.part = $1 AND w.build = $2 AND w.room = k.room}");
    let wanted = TableParameter::default().integer("room", rooms.iter().copied());
    let query = query.bind(part).bind(build.room_rows()).rows(wanted);
    let mut counted: Vec<(i64, String)> = transaction.fetch(query).await?;
    counted.sort_unstable();

    let removal = |(room, key)| PartChange::removal(room, key);
    let removals: Vec<_> = counted.into_iter().map(removal).collect();
    let removals: Vec<_> = removals.iter().collect();
    queue::add(transaction, build.id, part, &removals, now).await
}
