//! What has lately happened to each room on a host.

use std::collections::BTreeSet;

use crate::by_partition;
use crate::db::{Db, IDLE_LIMIT, Rows, sql};
use roomlog_core::{Result, RoomKey, Time};

/// Diagnostics that a room keeps.
pub const DIAGNOSTICS_KEPT: usize = 200;

/// Something that happened to a room on a host.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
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
        for (part, all) in by_partition(diagnostics, |(room, _)| *room) {
            let rows = Rows::default()
                .integer("room", all.iter().map(|(room, _)| room.id))
                .integer("time", all.iter().map(|(_, it)| it.time))
                .integer("nth", 0..all.len())
                .text("host", all.iter().map(|(_, it)| it.host.as_str()))
                .text("event", all.iter().map(|(_, it)| it.event.as_str()))
                .text("reason", all.iter().map(|(_, it)| it.reason.as_str()));
            let insert = "INSERT INTO roomlog_diagnostics (part, room, time, nth, host, event, reason)
                SELECT $1, new.* FROM {rows} AS new {each roomlog_rooms r ON r.part = $1 AND r.room = new.room}
                WHERE true ON CONFLICT DO NOTHING";
            self.db.execute(sql(insert).bind(part).rows(rows)).await?;
            self.prune(part, all.iter().map(|(room, _)| room.id).collect())
                .await?;
        }
        Ok(())
    }

    async fn prune(&self, part: i64, rooms: BTreeSet<i64>) -> Result<()> {
        let query = sql("SELECT room, time, nth FROM (
                SELECT d.room, d.time, d.nth, row_number() OVER (PARTITION BY d.room ORDER BY d.time DESC, d.nth DESC) AS age
                FROM {rows} AS r {each roomlog_diagnostics d ON d.part = $1 AND d.room = r.room}
             ) AS aged WHERE age > $2");
        let query = query
            .bind(part)
            .bind(DIAGNOSTICS_KEPT)
            .rows(Rows::default().integer("room", rooms));
        let oldest: Vec<(i64, i64, i64)> = self.db.read(query).await?;
        if oldest.is_empty() {
            return Ok(());
        }
        let keys = Rows::default()
            .integer("room", oldest.iter().map(|(room, ..)| *room))
            .integer("time", oldest.iter().map(|(_, time, _)| *time))
            .integer("nth", oldest.iter().map(|(.., nth)| *nth));
        let mut transaction = self.db.begin(IDLE_LIMIT).await?;
        transaction
            .delete("roomlog_diagnostics", part, &keys)
            .await?;
        transaction.commit().await
    }

    /// A room's diagnostics, oldest first.
    pub async fn of_room(&self, room: RoomKey) -> Result<Vec<Diagnostic>> {
        let query = sql(
            "SELECT time, host, event, reason FROM roomlog_diagnostics WHERE part = $1 AND room = $2 ORDER BY time, nth",
        );
        let rows = self.db.read(query.bind(room.part).bind(room.id)).await?;
        Ok(rows
            .into_iter()
            .map(|(time, host, event, reason)| Diagnostic {
                time: Time::from_micros(time),
                host,
                event,
                reason,
            })
            .collect())
    }
}
