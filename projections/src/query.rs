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
        let (db, mut rows) = (self.store.db(), Vec::new());
        let (after_room, after_key) = query.after.as_ref().map_or(("", ""), |(room, key)| (room, key));
        // The rest of the last page's room is read apart, by key alone: SQLite would sort all of it for each page.
        if !after_room.is_empty() {
            let (rest, room) = (
                sql("SELECT $5, key, data FROM roomlog_rows
                 WHERE part = $1 AND build = $2 AND room = $3 AND key > $4 ORDER BY key LIMIT $6"),
                self.store.key(after_room),
            );
            rows = db
                .read(rest.bind(room.part).bind(build).bind(room.id).bind(after_key).bind(after_room).bind(query.limit))
                .await?;
        }
        let later = sql("SELECT r.name, w.key, w.data FROM roomlog_rooms r
             {each roomlog_rows w ON w.part = r.part AND w.build = $1 AND w.room = r.room ORDER BY w.key LIMIT $4}
             WHERE r.name > $2 AND r.name = coalesce($3, r.name) ORDER BY r.name, w.key LIMIT $4");
        let left = query.limit - rows.len();
        rows.extend(db.read(later.bind(build).bind(after_room).bind(query.room.as_deref()).bind(left)).await?);
        Ok(rows.into_iter().map(|(room, key, data)| StoredRow { room, key, data }).collect())
    }
}
