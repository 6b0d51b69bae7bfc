//! The rooms that a search goes through.

use roomlog_core::{Head, Result, RoomKey, STRETCH};
use roomlog_event_store::Store;
use roomlog_event_store::db::sql;

use super::Search;

const ROOMS_AT_ONCE: usize = 128;

/// Each hop is one look into the index, however many records the actor has in a room.
const ACTORS_ROOMS: &str = "WITH RECURSIVE hops (room, hop) AS (
        SELECT CAST($2 AS BIGINT), 0
        UNION ALL
        SELECT (SELECT r.room FROM roomlog_records r {sqlite: INDEXED BY roomlog_actors}
                WHERE r.signpost = 1 AND r.actor = $1 AND r.room > hops.room ORDER BY r.room LIMIT 1), hop + 1
        FROM hops WHERE hops.room IS NOT NULL AND hop < $3
    ) SELECT room FROM hops WHERE hop > 0 AND room IS NOT NULL ORDER BY room";

/// Citus cannot recurse across shards, so this reads each of the actor's signposts.
const ACTORS_ROOMS_ON_CITUS: &str = "SELECT room FROM roomlog_records WHERE signpost = 1 AND actor = $1 AND room > $2 GROUP BY part, room ORDER BY room LIMIT $3";

/// Gives rooms by name; for an actor, only that actor's, by id.
pub(super) struct Rooms<'a> {
    store: &'a Store,
    search: &'a Search,
    /// The name and the id after which the next rooms come.
    name: String,
    id: i64,
}

impl<'a> Rooms<'a> {
    pub fn after(store: &'a Store, search: &'a Search, room: Option<&str>) -> Self {
        Self {
            store,
            search,
            name: room.unwrap_or("").into(),
            id: room.map_or(-1, |room| store.key(room).id),
        }
    }

    /// Some more rooms, or none after the last.
    pub async fn next(&mut self) -> Result<Option<Vec<Head>>> {
        let Some(actor) = &self.search.actor else {
            let heads = self
                .store
                .rooms()
                .by_name(&self.name, ROOMS_AT_ONCE)
                .await?;
            let Some(last) = heads.last() else {
                return Ok(None);
            };
            self.name = last.room.name.to_string();
            return Ok(Some(heads));
        };
        let query = sql(if self.store.db().is_distributed() {
            ACTORS_ROOMS_ON_CITUS
        } else {
            ACTORS_ROOMS
        });
        let ids: Vec<(i64,)> = self
            .store
            .db()
            .read(query.bind(&**actor).bind(self.id).bind(ROOMS_AT_ONCE))
            .await?;
        let Some((last,)) = ids.last() else {
            return Ok(None);
        };
        self.id = *last;
        let partitions = i64::from(self.store.partitions());
        let keys: Vec<_> = ids
            .iter()
            .map(|&(id,)| RoomKey {
                part: id % partitions,
                id,
            })
            .collect();
        let mut heads = self.store.rooms().heads(keys).await?;
        heads.sort_by_key(|head| head.room.key.id);
        Ok(Some(heads))
    }
}

/// The numbers of the stretches of a room's journal in which an actor has records, in order.
pub(super) async fn stretches_of(store: &Store, room: RoomKey, actor: &str) -> Result<Vec<u64>> {
    let query = sql(
        "SELECT DISTINCT position / $4 FROM roomlog_records {sqlite: INDEXED BY roomlog_actors}
         WHERE signpost = 1 AND part = $1 AND room = $2 AND actor = $3 ORDER BY 1",
    );
    let found = store
        .db()
        .read::<(i64,)>(
            query
                .bind(room.part)
                .bind(room.id)
                .bind(actor)
                .bind(STRETCH),
        )
        .await?;
    Ok(found.into_iter().map(|(stretch,)| stretch as u64).collect())
}
