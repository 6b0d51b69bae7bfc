use roomlog_event_store::Result;
use roomlog_event_store::db::sql;

use crate::{Projections, build};

/// Which rows to read.
#[derive(Clone, Debug)]
pub struct Query {
    /// Only this room's.
    pub room: Option<String>,
    /// Only those after this room name and key.
    pub after: Option<(String, String)>,
    /// At most this many.
    pub limit: usize,
}

/// A read model's row.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoredRow {
    /// The room that it belongs to.
    pub room: String,
    /// Its key in that room.
    pub key: String,
    /// The row, as a JSON object.
    pub data: String,
}

impl Projections {
    /// Rows of this binary's version of a projection, by room name and key.
    pub async fn query(&self, name: &str, query: &Query) -> Result<Vec<StoredRow>> {
        if let Some(room) = &query.room {
            self.store.head(room).await?;
        }
        let Some(build) = build::find(self.store.db(), self.definition(name)?).await? else { return Ok(Vec::new()) };
        let (after_room, after_key) = query.after.as_ref().map_or(("", ""), |(room, key)| (room, key));
        let rows = sql("SELECT r.name, w.key, w.data FROM roomlog_rooms r
             {each roomlog_rows w ON w.part = r.part AND w.build = $1 AND w.room = r.room
                AND w.key >= CASE WHEN r.name = $2 THEN $3 ELSE '' END AND (r.name, w.key) <> ($2, $3)
                ORDER BY w.key LIMIT $5}
             WHERE r.name >= $2 AND r.name = coalesce($4, r.name) ORDER BY r.name, w.key LIMIT $5");
        let rows = rows.bind(build).bind(after_room).bind(after_key).bind(query.room.as_deref()).bind(query.limit);
        Ok(self
            .store
            .db()
            .read(rows)
            .await?
            .into_iter()
            .map(|(room, key, data)| StoredRow { room, key, data })
            .collect())
    }
}
