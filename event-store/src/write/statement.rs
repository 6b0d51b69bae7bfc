//! The SQL of a group commit. PostgreSQL's is the function in the migrations, since it must be one
//! statement.

use std::collections::BTreeSet;

use roomlog_core::{Append, Result};

use super::parameters::{NewRecords, NewTexts, UncheckedCommands, head_rows};
use super::{lone, sqlite};
use crate::db::{Db, Dialect, sql};

/// Stores each append whose room is where it expects, and returns those rooms' ids. `appends` is
/// sorted by room.
pub(super) async fn store(db: &Db, appends: &[&Append]) -> Result<BTreeSet<i64>> {
    let stored = match (db.dialect(), appends) {
        (Dialect::Sqlite, _) => return sqlite::store(db, appends).await,
        (Dialect::Postgres, [append]) if lone::suits(db, append) => lone::store(db, append).await?,
        (Dialect::Postgres, _) => call_function(db, appends).await?,
    };
    Ok(stored.into_iter().map(|(room,)| room).collect())
}

async fn call_function(db: &Db, appends: &[&Append]) -> Result<Vec<(i64,)>> {
    let records = NewRecords::of_appends(appends);
    let texts = NewTexts::of_appends(appends);
    let commands = UncheckedCommands::of_appends(appends);

    // Citus delegates a call only if it is the whole select list.
    let call = sql("SELECT roomlog_append_2($1, {columns}, {columns}, {columns}, {columns})")
        .bind(sole_partition(appends))
        .rows(head_rows(appends))
        .rows(records.rows())
        .rows(texts.rows())
        .rows(commands.rows());
    db.write(call).await
}

fn sole_partition(sorted_appends: &[&Append]) -> Option<i64> {
    let first = sorted_appends.first()?.head().room.key.part;
    let last = sorted_appends.last()?.head().room.key.part;
    (first == last).then_some(first)
}

/// Whether the database takes writes at all.
pub(super) async fn can_write(db: &Db) -> bool {
    let probe = sql("UPDATE roomlog_partitions SET feed = feed WHERE part < 0");
    db.execute(probe).await.is_ok()
}
