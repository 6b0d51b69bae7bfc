//! The table of parts: what each room's rows give to a build across rooms, as its combiner last
//! counted them.

use roomlog_core::Result;
use roomlog_event_store::db::{Db, TableParameter, Transaction, sql};
use serde::{Deserialize, Serialize};

use crate::row_table::{AT_ONCE, NO_ROOM};

/// What one row of a room gives to a read model across rooms.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, sqlx::FromRow)]
pub(crate) struct Part {
    /// The key of its total, or bytes that sort in a fold's order.
    #[serde(with = "hex")]
    pub place: Vec<u8>,
    pub data: String,
}

/// All the parts that a row now has. One that was removed has none.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct PartChange {
    pub room: i64,
    pub key: String,
    pub parts: Vec<Part>,
}

impl PartChange {
    /// Takes a row out of the results.
    pub fn removal(room: i64, key: String) -> Self {
        Self {
            room,
            key,
            parts: Vec::new(),
        }
    }
}

/// The difference that some changes made.
#[derive(Default)]
pub(super) struct Replaced {
    pub left: Vec<Part>,
    pub joined: Vec<Part>,
}

/// Stores the changes. No two of them may be of the same row.
pub(super) async fn replace(
    transaction: &mut Transaction,
    build: i64,
    changes: &[PartChange],
) -> Result<Replaced> {
    let mut replaced = Replaced::default();
    for changes in changes.chunks(AT_ONCE) {
        replace_some(transaction, build, changes, &mut replaced).await?;
    }
    Ok(replaced)
}

async fn replace_some(
    transaction: &mut Transaction,
    build: i64,
    changes: &[PartChange],
    replaced: &mut Replaced,
) -> Result<()> {
    let earlier = of_rows(transaction, build, changes).await?;

    let mut written = Vec::new();
    let mut removed = Vec::new();
    for (change, earlier) in changes.iter().zip(earlier) {
        if change.parts == earlier {
            continue;
        }
        written.extend((0..change.parts.len()).map(|nth| (change, nth)));
        removed.extend((change.parts.len()..earlier.len()).map(|nth| (change, nth)));
        replaced.left.extend(earlier);
        replaced.joined.extend(change.parts.iter().cloned());
    }

    let removed = keys_of(build, &removed);
    transaction
        .delete("roomlog_parts", NO_ROOM.part, &removed)
        .await?;
    if !written.is_empty() {
        upsert(transaction, build, &written).await?;
    }
    Ok(())
}

/// The stored parts of each change's row.
async fn of_rows(
    transaction: &mut Transaction,
    build: i64,
    changes: &[PartChange],
) -> Result<Vec<Vec<Part>>> {
    let wanted = TableParameter::default()
        .integer("change", 0..changes.len())
        .integer("room", changes.iter().map(|change| change.room))
        .text("key", changes.iter().map(|change| change.key.as_str()));
    let query = sql("SELECT k.change, t.nth, t.place, t.data
         FROM {rows} AS k
         {each roomlog_parts t ON t.part = $1 AND t.build = $2 AND t.room = k.room
            AND t.key = k.key ORDER BY t.nth}");
    let query = query.bind(NO_ROOM.part).bind(build).rows(wanted);
    let mut found: Vec<(i64, i64, Vec<u8>, String)> = transaction.fetch(query).await?;
    found.sort_by_key(|(change, nth, ..)| (*change, *nth));

    let mut by_row = vec![Vec::new(); changes.len()];
    for (change, _, place, data) in found {
        by_row[change as usize].push(Part { place, data });
    }
    Ok(by_row)
}

async fn upsert(
    transaction: &mut Transaction,
    build: i64,
    written: &[(&PartChange, usize)],
) -> Result<()> {
    let parts = || written.iter().map(|(change, nth)| &change.parts[*nth]);
    let rows = keys_of(build, written)
        .blob("place", parts().map(|part| &part.place[..]))
        .text("data", parts().map(|part| part.data.as_str()));
    let query = sql(
        "INSERT INTO roomlog_parts (part, build, room, key, nth, place, data)
         SELECT $1, build, room, key, nth, place, data FROM {rows} AS new WHERE true
         ON CONFLICT (part, build, room, key, nth) DO UPDATE
         SET place = excluded.place, data = excluded.data",
    );
    transaction
        .execute(query.bind(NO_ROOM.part).rows(rows))
        .await?;
    Ok(())
}

fn keys_of<'a>(build: i64, parts: &[(&'a PartChange, usize)]) -> TableParameter<'a> {
    TableParameter::default()
        .integer("build", parts.iter().map(|_| build))
        .integer("room", parts.iter().map(|(change, _)| change.room))
        .text("key", parts.iter().map(|(change, _)| change.key.as_str()))
        .integer("nth", parts.iter().map(|(_, nth)| *nth))
}

/// Up to `limit` of the parts of one total.
pub(super) async fn of_total(
    transaction: &mut Transaction,
    build: i64,
    place: &[u8],
    limit: i64,
) -> Result<Vec<Part>> {
    let query = sql(
        "SELECT place, data FROM roomlog_parts {sqlite: INDEXED BY roomlog_parts_by_place}
         WHERE build = $1 AND nth >= 0 AND place BETWEEN $2 AND $2 ORDER BY place LIMIT $3",
    );
    transaction
        .fetch(query.bind(build).bind(place).bind(limit))
        .await
}

/// The first parts from a place on, in order.
pub(super) async fn starting_at(
    db: &Db,
    build: i64,
    place: &[u8],
    limit: usize,
) -> Result<Vec<Part>> {
    let query = sql(
        "SELECT place, data FROM roomlog_parts {sqlite: INDEXED BY roomlog_parts_by_place}
         WHERE build = $1 AND nth >= 0 AND place >= $2 ORDER BY place LIMIT $3",
    );
    db.read(query.bind(build).bind(place).bind(limit)).await
}
