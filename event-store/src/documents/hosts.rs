//! Which hosts have a room's documents open.

use roomlog_core::{Result, RoomKey};

use crate::db::{Db, sql};

/// The table of those hosts. One that crashes stays until another finds it gone.
#[derive(Clone, Debug)]
pub struct DocumentHosts {
    db: Db,
}

impl DocumentHosts {
    pub(crate) fn new(db: &Db) -> Self {
        Self { db: db.clone() }
    }

    /// The addresses of the hosts that have this room's documents open.
    pub async fn of_room(&self, room: RoomKey) -> Result<Vec<String>> {
        let query = sql("SELECT host FROM roomlog_document_hosts WHERE part = $1 AND room = $2");
        let rows: Vec<(String,)> = self.db.read(query.bind(room.part).bind(room.id)).await?;
        Ok(rows.into_iter().map(|(host,)| host).collect())
    }

    /// Adds a host, unless it is listed already or the room is not live.
    pub async fn add(&self, room: RoomKey, host: &str) -> Result<()> {
        // The lock makes a deletion wait for the row, and so find it.
        let query = sql("INSERT INTO roomlog_document_hosts (part, room, host)
             SELECT part, room, $3 FROM roomlog_rooms WHERE part = $1 AND room = $2 AND archived = 0
             {postgres: FOR KEY SHARE}
             ON CONFLICT DO NOTHING");
        let query = query.bind(room.part).bind(room.id).bind(host);
        self.db.execute(query).await?;
        Ok(())
    }

    /// Removes a host, if it is listed.
    pub async fn remove(&self, room: RoomKey, host: &str) -> Result<()> {
        let query =
            sql("DELETE FROM roomlog_document_hosts WHERE part = $1 AND room = $2 AND host = $3");
        let query = query.bind(room.part).bind(room.id).bind(host);
        self.db.execute(query).await?;
        Ok(())
    }
}
