//! What hosts keep in the database beside the journal: who owns a room, and which timers are due.

use roomlog_core::{Head, Result, Time};

use crate::db::{Db, TableParameter, sql};
use crate::rooms::{COLUMNS, epochs, head};

/// A room that a host has just taken.
#[derive(Clone, Debug)]
pub struct Claimed {
    /// Under the new epoch.
    pub head: Head,
    /// Whether it has any personal text, erased or not.
    pub has_texts: bool,
}

/// Who owns each room, and which timers are due.
#[derive(Clone, Debug)]
pub struct Hosting {
    db: Db,
}

impl Hosting {
    pub(crate) fn new(db: &Db) -> Self {
        Self { db: db.clone() }
    }

    /// Takes those rooms of one partition that nobody has taken since `seen`, and publishes
    /// `address` as their host's.
    pub async fn claim(&self, seen: &[Head], address: &str) -> Result<Vec<Claimed>> {
        let Some(first) = seen.first() else {
            return Ok(Vec::new());
        };
        let part = first.room.key.part;
        let heads = epochs::claim(&self.db, part, seen, address).await?;

        // This is a second statement, because one that waited for a lock sees other tables as they
        // were before the wait.
        let query = sql("SELECT (
                SELECT position
                FROM roomlog_personal
                WHERE part = $1 AND room = h.room
                ORDER BY commitment
                LIMIT 1
             )
             FROM {rows} AS h
             ORDER BY h.nth");
        let rooms = TableParameter::default()
            .integer("nth", 0..heads.len())
            .integer("room", heads.iter().map(|head| head.room.key.id));
        let first_texts: Vec<(Option<i64>,)> = self.db.read(query.bind(part).rows(rooms)).await?;

        let mut claimed = Vec::with_capacity(heads.len());
        for (head, (first_text,)) in heads.into_iter().zip(first_texts) {
            let has_texts = first_text.is_some();
            claimed.push(Claimed { head, has_texts });
        }
        Ok(claimed)
    }

    /// Withdraws the address that was published under this head's epoch.
    pub async fn disown(&self, head: &Head) -> Result<()> {
        let key = head.room.key;
        let query = sql("UPDATE roomlog_rooms SET owner = NULL
             WHERE part = $1 AND room = $2 AND epoch = $3");
        let query = query.bind(key.part).bind(key.id).bind(head.epoch);
        self.db.execute(query).await?;
        Ok(())
    }

    /// The rooms whose next timer is due after `after` (a time and a room's id), soonest first.
    pub async fn rooms_with_timers(&self, after: (Time, i64), limit: usize) -> Result<Vec<Head>> {
        let (after_due, after_room) = after;
        let query = sql(format!(
            "SELECT {COLUMNS}
             FROM roomlog_rooms
             WHERE next_due IS NOT NULL AND (next_due, room) > ($1, $2)
             ORDER BY next_due, room
             LIMIT $3"
        ));
        let query = query.bind(after_due).bind(after_room).bind(limit);
        let rows = self.db.read(query).await?;
        Ok(rows.into_iter().map(head).collect())
    }

    /// When the database server last started; always the same for SQLite. Asking keeps a serverless
    /// one awake.
    pub async fn server_started(&self) -> Result<Time> {
        let query = sql("SELECT
             {postgres: CAST(date_part('epoch', pg_postmaster_start_time()) * 1e6 AS BIGINT)}
             {sqlite: 0}");
        let (micros,): (i64,) = self.db.read_first(query).await?.unwrap_or_default();
        Ok(Time::from_micros(micros))
    }
}
