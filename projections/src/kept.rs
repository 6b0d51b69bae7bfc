//! The rows of archived rooms.
//!
//! Each version of a per-room model has [a set](crate::builds::catalog::kept_rows) of them. A room
//! is in it if it has a checkpoint there with its marker's hash.

use std::collections::BTreeMap;

use roomlog_core::{Head, Result};
use roomlog_event_store::Store;
use roomlog_event_store::db::{Db, Transaction, sql};
use roomlog_event_store::joins::rooms;

use crate::builds::catalog::{self, Build};
use crate::checkpoint::{self, NewCheckpoint};
use crate::model::RowChange;
use crate::row_table::RowTable;

/// Copies the rows of a room that is being archived, in each version that has got as far with it as
/// it can.
pub(crate) async fn keep(transaction: &mut Transaction, head: &Head) -> Result<()> {
    let room = head.room.key;
    let mut builds = catalog::all_in(transaction).await?;
    builds.retain(|build| !build.is_subscription() && !build.is_across_rooms());

    let mut by_set = BTreeMap::<i64, Vec<Build>>::new();
    for build in builds {
        by_set.entry(build.kept_rows()).or_default().push(build);
    }
    for (set, builds) in by_set {
        let part = room.part;
        let table = RowTable { set, part };
        // It may have been archived before.
        table.forget(transaction, &[room.id]).await?;
        for build in builds {
            if copy(transaction, &build, table, head).await? {
                break;
            }
        }
    }
    Ok(())
}

/// Returns whether the build had the room.
async fn copy(
    transaction: &mut Transaction,
    from: &Build,
    to: RowTable,
    head: &Head,
) -> Result<bool> {
    let room = head.room.key;
    // The lock keeps a worker from changing the rows meanwhile.
    let query = sql("SELECT done, behind FROM roomlog_checkpoints
         WHERE part = $1 AND build = $2 AND room = $3 AND hash = $4 AND (behind = 0 OR attempts > 0)
         {postgres: FOR UPDATE}");
    let query = query.bind(room.part).bind(from.id).bind(room.id);
    let found: Vec<(i64, i64)> = transaction.fetch(query.bind(&head.hash.0[..])).await?;
    let [(done, behind)] = found[..] else {
        return Ok(false);
    };

    let copy = sql("INSERT INTO roomlog_rows
            (part, build, room, key, data, index_0, index_1, index_2, index_3)
         SELECT part, $4, room, key, data, index_0, index_1, index_2, index_3
         FROM roomlog_rows {by_key roomlog_rows} WHERE part = $1 AND build = $2 AND room = $3");
    let copy = copy
        .bind(room.part)
        .bind(from.id)
        .bind(room.id)
        .bind(to.set);
    transaction.execute(copy).await?;

    let checkpoint = NewCheckpoint::without_undo(head.clone(), done as u64, behind as u64);
    checkpoint::store(transaction, to.set, to.part, &[&checkpoint]).await?;
    Ok(true)
}

/// Stores rows that were made from a room's archive. Builds across rooms then take them.
pub(crate) async fn add(
    store: &Store,
    set: i64,
    checkpoint: &NewCheckpoint,
    rows: &[RowChange],
) -> Result<()> {
    let marker = &checkpoint.head;
    let room = marker.room.key;
    let part = room.part;
    let table = RowTable { set, part };

    let mut transaction = store.markers().begin(marker).await?;
    table.forget(&mut transaction, &[room.id]).await?;
    table.write_room(&mut transaction, room.id, rows).await?;
    checkpoint::store(&mut transaction, set, part, &[checkpoint]).await?;
    store
        .markers()
        .commit_and_revisit(transaction, marker)
        .await
}

/// The `FROM` and `WHERE` that find the archived rooms which a build lacks: it has no rows for them,
/// or only those from before it parked them. `$1` is its kept set and `$2` its cartridge.
fn lacking(further_join: &str) -> String {
    format!(
        "FROM {all_rooms}
         {{optional roomlog_checkpoints c ON c.part = {part} AND c.build = $1 AND c.room = {id}
            AND {is_archived} AND c.hash = {hash} AND c.behind = 0}}
         {further_join}
         WHERE {is_archived} AND {position} > 0 AND {cartridge} = coalesce($2, {cartridge})
            AND c.room IS NULL",
        all_rooms = rooms::by_name(),
        part = rooms::PART,
        id = rooms::ID,
        hash = rooms::HASH,
        is_archived = rooms::IS_ARCHIVED,
        position = rooms::POSITION,
        cartridge = rooms::CARTRIDGE,
    )
}

/// How many archived rooms a build lacks, and the names of the first few.
pub(crate) async fn lacked_by(db: &Db, build: &Build, listed: usize) -> Result<(u64, Vec<String>)> {
    let set = build.kept_rows();
    let cartridge = build.shape.schema.cartridge.as_deref();
    let count = sql(format!("SELECT count(*) {}", lacking("")));
    let count: Option<(i64,)> = db.read_first(count.bind(set).bind(cartridge)).await?;
    let (count,) = count.unwrap_or_default();
    if count == 0 {
        return Ok((0, Vec::new()));
    }

    let name = rooms::NAME;
    let names = sql(format!(
        "SELECT {name} {} ORDER BY {name} LIMIT $3",
        lacking("")
    ));
    let names = names.bind(set).bind(cartridge).bind(listed);
    let names: Vec<(String,)> = db.read(names).await?;
    let names = names.into_iter().map(|(name,)| name).collect();
    Ok((count as u64, names))
}

/// Whether `new` lacks an archived room that `old` has.
pub(crate) async fn lacks_any_of(db: &Db, new: &Build, old: &Build) -> Result<bool> {
    if new.kept_rows() == old.kept_rows() {
        return Ok(false);
    }
    let in_old = format!(
        "{{each roomlog_checkpoints old ON old.part = {part} AND old.build = $3
            AND old.room = {id} AND old.hash = {hash} AND old.behind = 0}}",
        part = rooms::PART,
        id = rooms::ID,
        hash = rooms::HASH,
    );
    let query = sql(format!("SELECT old.room {} LIMIT 1", lacking(&in_old)))
        .bind(new.kept_rows())
        .bind(new.shape.schema.cartridge.as_deref())
        .bind(old.kept_rows());
    Ok(db.read_first::<(i64,)>(query).await?.is_some())
}
