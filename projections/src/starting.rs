//! Starting a subscription from now.

use roomlog_core::{Error, Head, Result, Time};
use roomlog_event_store::Store;
use roomlog_event_store::db::{Transaction, sql};
use roomlog_event_store::joins::rooms;

use crate::checkpoint::NO_HASH;
use crate::definition::Definition;

/// How far a host's idea of the database's clock may be ahead. A later time is an import's.
const CLOCK_ERROR_MICROS: i64 = 1_000_000;

/// Gives a new subscription a checkpoint at the end of every room, archived ones too.
///
/// Its host may have taken commands since it started, before this could run. Such a room gets a
/// checkpoint from no history, for which the worker [looks up](records_until) where to begin.
pub(crate) async fn pass_over_history(
    transaction: &mut Transaction,
    build: i64,
    definition: &Definition,
    since: Time,
) -> Result<()> {
    let now: Vec<(i64,)> = transaction.fetch(sql("SELECT {now}")).await?;
    let insert = sql(format!(
        "INSERT INTO roomlog_checkpoints
            (part, build, room, position, hash, branch, seq, done, behind, attempts, place, cause)
         SELECT {part}, $1, {id}, {position},
            CASE WHEN {time} > $3 AND {time} <= $4 THEN $5 ELSE {hash} END,
            {branch}, {seq}, {position}, 0, 0, '', ''
         FROM {all_rooms}
         WHERE {position} > 0 AND {cartridge} = coalesce($2, {cartridge})",
        all_rooms = rooms::all(),
        part = rooms::PART,
        id = rooms::ID,
        position = rooms::POSITION,
        time = rooms::TIME,
        hash = rooms::HASH,
        branch = rooms::BRANCH,
        seq = rooms::SEQ,
        cartridge = rooms::CARTRIDGE,
    ))
    .bind(build)
    .bind(definition.schema.cartridge.as_deref())
    .bind(since)
    .bind(now[0].0 + CLOCK_ERROR_MICROS)
    .bind(NO_HASH);
    transaction.execute(insert).await?;
    Ok(())
}

/// The number of a room's records that are no later than a time, by bisection.
pub(crate) async fn records_until(store: &Store, head: &Head, time: Time) -> Result<u64> {
    let mut earlier = 0;
    let mut later = head.position + 1;
    while earlier + 1 < later {
        let middle = earlier.midpoint(later);
        match store.journal().record(&head.room, middle).await {
            Ok(record) if record.time <= time => earlier = middle,
            // A damaged record parks the room, once it is reached.
            Ok(_) | Err(Error::Unreadable { .. }) => later = middle,
            Err(error) => return Err(error),
        }
    }
    Ok(earlier)
}
