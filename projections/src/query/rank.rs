//! A row's place in an index.

use roomlog_core::{Error, Result};
use roomlog_event_store::db::{Db, sql};

use super::select::index_of;
use super::types::RankQuery;
use crate::builds::catalog::{self, Build};
use crate::definition::Definition;
use crate::row_schema::past_prefix;
use crate::row_table::NO_ROOM;

/// The rank in the build that is in use.
pub(crate) async fn read(
    db: &Db,
    definition: &Definition,
    query: &RankQuery,
) -> Result<Option<u64>> {
    let mut readable = catalog::readable(db, definition).await?;
    while let Some(build) = readable {
        let rank = find(db, &build, query).await?;

        // A build that was replaced meanwhile may be half deleted.
        readable = catalog::readable(db, definition).await?;
        if readable.as_ref().is_some_and(|now| now.id == build.id) {
            return Ok(rank);
        }
    }
    Ok(None)
}

/// One more than the number of rows that are ahead of the query's; none if that is not in the
/// index. Only the index entries of those rows are read.
async fn find(db: &Db, build: &Build, query: &RankQuery) -> Result<Option<u64>> {
    if query.key.contains('\0') {
        return Err(Error::invalid("a query cannot hold U+0000"));
    }
    let (slot, index) = index_of(build, &query.index)?;
    let lowest = index.prefix(query.within.as_deref())?;
    let highest = past_prefix(&lowest);

    let own = format!("w.index_{slot}");
    let other = format!("o.index_{slot}");
    let is_ahead = if query.descending == Some(true) {
        format!("{other} > {own} AND {other} < $6")
    } else {
        format!("{other} >= $5 AND {other} < {own}")
    };
    // Citus must be told the partition, in a way that leaves the planner only this index.
    let statement = sql(format!(
        "SELECT (
            SELECT count(*) FROM roomlog_rows o {{sqlite: INDEXED BY roomlog_rows_by_{slot}}}
            WHERE o.build = $2 AND {is_ahead} {{postgres: AND o.part = coalesce($1, o.part)}}
         )
         FROM roomlog_rows w {{by_key roomlog_rows}}
         WHERE w.part = $1 AND w.build = $2 AND w.room = $3 AND w.key = $4
            AND coalesce({own}, $6) >= $5 AND coalesce({own}, $6) < $6"
    ))
    .bind(NO_ROOM.part)
    .bind(build.id)
    .bind(NO_ROOM.id)
    .bind(query.key.as_str())
    .bind(&lowest[..])
    .bind(&highest[..]);
    let ahead: Option<(i64,)> = db.read_first(statement).await?;
    Ok(ahead.map(|(ahead,)| ahead as u64 + 1))
}
