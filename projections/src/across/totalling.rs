//! Bringing totals up to date with the parts that have changed.

use std::collections::BTreeMap;

use roomlog_core::Result;
use roomlog_event_store::db::Transaction;

use super::parts::{self, Part, Replaced};
use super::sums::{Sums, Values};
use crate::model::RowChange;
use crate::row_schema::RowSchema;
use crate::row_table::{NO_ROOM, RowTable};

/// What has happened to one total.
#[derive(Default)]
struct Turnover {
    left: Vec<Values>,
    joined: Vec<Values>,
}

/// The new parts must already be stored in `transaction`.
pub(super) async fn update(
    transaction: &mut Transaction,
    build: i64,
    sums: &Sums,
    schema: &RowSchema,
    replaced: Replaced,
) -> Result<()> {
    let mut by_key = BTreeMap::<String, Turnover>::new();
    for part in replaced.left {
        let turnover = by_key.entry(key_of(&part)).or_default();
        turnover.left.push(sums.read(&part.data)?);
    }
    for part in replaced.joined {
        let turnover = by_key.entry(key_of(&part)).or_default();
        turnover.joined.push(sums.read(&part.data)?);
    }
    if by_key.is_empty() {
        return Ok(());
    }

    let table = RowTable::across_rooms(build);
    let keys: Vec<_> = by_key.keys().map(|key| (NO_ROOM.id, &**key)).collect();
    let stored = table.read_in(transaction, &keys).await?;

    let mut changes = Vec::new();
    for ((key, turnover), stored) in by_key.into_iter().zip(stored) {
        let before = stored.as_deref().map(|json| sums.read(json)).transpose()?;
        let after = next_total(transaction, build, sums, &key, before, turnover).await?;
        let after = after.map(|total| sums.write(&total));
        if after != stored {
            changes.push(RowChange::new(key, after, schema)?);
        }
    }
    table.write_room(transaction, NO_ROOM.id, &changes).await
}

/// None if the total has no part left. All of its parts are read only if its old value and the
/// turnover do not settle it.
async fn next_total(
    transaction: &mut Transaction,
    build: i64,
    sums: &Sums,
    key: &str,
    before: Option<Values>,
    turnover: Turnover,
) -> Result<Option<Values>> {
    let joined = sums.total(turnover.joined);
    let Some(left) = sums.total(turnover.left) else {
        return Ok(sums.total(before.into_iter().chain(joined)));
    };

    let place = key.as_bytes();
    if joined.is_none() {
        let any_part = parts::of_total(transaction, build, place, 1).await?;
        if any_part.is_empty() {
            return Ok(None);
        }
    }
    if let Some(after) = before.and_then(|before| sums.update(before, left, joined)) {
        return Ok(Some(after));
    }

    let all = parts::of_total(transaction, build, place, i64::MAX).await?;
    let all: Result<Vec<_>, _> = all.iter().map(|part| sums.read(&part.data)).collect();
    Ok(sums.total(all?))
}

fn key_of(part: &Part) -> String {
    String::from_utf8_lossy(&part.place).into_owned()
}
