//! What has lately happened to each room on a host.

use std::collections::BTreeSet;

use roomlog_core::{Result, RoomKey, Time};

use crate::db::{Db, IDLE_LIMIT, TableParameter, sql};
use crate::rooms::by_partition;

/// Diagnostics that a room keeps.
pub const DIAGNOSTICS_KEPT: usize = 200;

/// Something that happened to a room on a host.
#[derive(
    Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize, schemars::JsonSchema,
)]
pub struct Diagnostic {
    /// When, by the database's clock.
    pub time: Time,
    /// The host's address.
    pub host: String,
    /// What.
    pub event: String,
    /// Why.
    pub reason: String,
}

#[derive(sqlx::FromRow)]
struct DiagnosticRow {
    time: i64,
    host: String,
    event: String,
    reason: String,
}

/// A diagnostic's primary key, within its partition.
#[derive(sqlx::FromRow)]
struct KeyRow {
    room: i64,
    time: i64,
    nth: i64,
}

/// The table of diagnostics.
#[derive(Clone, Debug)]
pub struct Diagnostics {
    db: Db,
}

impl Diagnostics {
    pub(crate) fn new(db: &Db) -> Self {
        Self { db: db.clone() }
    }

    /// Adds diagnostics, in the order that they happened, and drops each room's oldest.
    pub async fn record(&self, diagnostics: &[(RoomKey, Diagnostic)]) -> Result<()> {
        for (part, mut new) in by_partition(diagnostics, |(room, _)| *room) {
            // Everyone locks rooms in this order.
            new.sort_by_key(|(room, _)| room.id);
            self.insert(part, &new).await?;
            let rooms = new.iter().map(|(room, _)| room.id).collect();
            self.prune(part, rooms).await?;
        }
        Ok(())
    }

    async fn insert(&self, part: i64, new: &[&(RoomKey, Diagnostic)]) -> Result<()> {
        let diagnostics = || new.iter().map(|(_, diagnostic)| diagnostic);
        let rows = TableParameter::default()
            .integer("room", new.iter().map(|(room, _)| room.id))
            .integer("time", diagnostics().map(|new| new.time))
            .integer("nth", 0..new.len())
            .text("host", diagnostics().map(|new| new.host.as_str()))
            .text("event", diagnostics().map(|new| new.event.as_str()))
            .text("reason", diagnostics().map(|new| new.reason.as_str()));

        // The lock makes a deletion wait for the rows, and so find them.
        let query = sql(
            "INSERT INTO roomlog_diagnostics (part, room, time, nth, host, event, reason, writer)
             SELECT $1, new.*, 2
             FROM {rows} AS new
             {each roomlog_rooms r ON r.part = $1 AND r.room = new.room FOR KEY SHARE}
             WHERE r.archived < 2
             ON CONFLICT DO NOTHING",
        );
        self.db.execute(query.bind(part).rows(rows)).await?;
        Ok(())
    }

    async fn prune(&self, part: i64, rooms: BTreeSet<i64>) -> Result<()> {
        let query = sql("SELECT room, time, nth
             FROM (
                SELECT d.room, d.time, d.nth,
                    row_number() OVER (PARTITION BY d.room ORDER BY d.time DESC, d.nth DESC) AS age
                FROM {rows} AS r
                {each roomlog_diagnostics d ON d.part = $1 AND d.room = r.room}
             ) AS aged
             WHERE age > $2");
        let rooms = TableParameter::default().integer("room", rooms);
        let query = query.bind(part).bind(DIAGNOSTICS_KEPT).rows(rooms);
        let oldest: Vec<KeyRow> = self.db.read(query).await?;
        if oldest.is_empty() {
            return Ok(());
        }

        let keys = TableParameter::default()
            .integer("room", oldest.iter().map(|key| key.room))
            .integer("time", oldest.iter().map(|key| key.time))
            .integer("nth", oldest.iter().map(|key| key.nth));
        let mut transaction = self.db.begin(IDLE_LIMIT).await?;
        transaction
            .delete("roomlog_diagnostics", part, &keys)
            .await?;
        transaction.commit().await
    }

    /// A room's diagnostics, oldest first.
    pub async fn of_room(&self, room: RoomKey) -> Result<Vec<Diagnostic>> {
        let query = sql("SELECT time, host, event, reason
             FROM roomlog_diagnostics
             WHERE part = $1 AND room = $2
             ORDER BY time, nth");
        let rows: Vec<DiagnosticRow> = self.db.read(query.bind(room.part).bind(room.id)).await?;

        let diagnostics = rows.into_iter().map(|row| Diagnostic {
            time: Time::from_micros(row.time),
            host: row.host,
            event: row.event,
            reason: row.reason,
        });
        Ok(diagnostics.collect())
    }
}
