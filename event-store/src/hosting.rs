//! What hosts keep in the database beside the journal: who owns a room, and which timers are due.

use crate::db::{Db, Rows, sql};
use crate::rooms::{COLUMNS, head};
use roomlog_core::{Head, Result, Time};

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

    /// Takes those rooms of one partition that nobody has taken since `seen`, and publishes `address` as their host's.
    pub async fn claim(&self, seen: &[Head], address: &str) -> Result<Vec<Claimed>> {
        let Some(first) = seen.first() else {
            return Ok(Vec::new());
        };
        // Appends lock rooms in this order too.
        let mut seen: Vec<_> = seen
            .iter()
            .map(|head| (head.room.key.id, head.epoch))
            .collect();
        seen.sort_unstable();
        // The insert always meets its conflict. Unlike an UPDATE with a join, that leaves the planner no choice.
        let query = sql(format!(
            "INSERT INTO roomlog_rooms AS r (part, room, name, cartridge, epoch, position, branch, seq, hash, time, owner)
             SELECT held.part, held.room, held.name, held.cartridge, held.epoch, 0, 1, 0, held.hash, 0, $2
             FROM {{rows}} AS seen
             {{each roomlog_rooms held ON held.part = $1 AND held.room = seen.room AND held.epoch = seen.epoch FOR UPDATE}}
             WHERE true ON CONFLICT (part, room) DO UPDATE SET epoch = r.epoch + 1, owner = excluded.owner
             RETURNING {COLUMNS}"
        ));
        let rows = Rows::default()
            .integer("room", seen.iter().map(|it| it.0))
            .integer("epoch", seen.iter().map(|it| it.1));
        let part = first.room.key.part;
        let heads: Vec<_> = self
            .db
            .write(query.bind(part).bind(address).rows(rows))
            .await?
            .into_iter()
            .map(head)
            .collect();

        // Apart, since a statement that waited for a lock sees other tables as they were before.
        let query = sql("SELECT (
                SELECT position FROM roomlog_personal WHERE part = $1 AND room = h.room
                ORDER BY commitment LIMIT 1
             ) FROM {rows} AS h ORDER BY h.nth");
        let rows = Rows::default()
            .integer("nth", 0..heads.len())
            .integer("room", heads.iter().map(|head| head.room.key.id));
        let first_texts: Vec<(Option<i64>,)> = self.db.read(query.bind(part).rows(rows)).await?;
        let claimed = heads
            .into_iter()
            .zip(first_texts)
            .map(|(head, (text,))| Claimed {
                head,
                has_texts: text.is_some(),
            });
        Ok(claimed.collect())
    }

    /// Withdraws the address that was published under this head's epoch.
    pub async fn disown(&self, head: &Head) -> Result<()> {
        let query = sql(
            "UPDATE roomlog_rooms SET owner = NULL WHERE part = $1 AND room = $2 AND epoch = $3",
        );
        self.db
            .execute(
                query
                    .bind(head.room.key.part)
                    .bind(head.room.key.id)
                    .bind(head.epoch),
            )
            .await
            .map(drop)
    }

    /// The rooms whose next timer is due after `after` (a time and a room's id), soonest first.
    pub async fn rooms_with_timers(&self, after: (Time, i64), limit: usize) -> Result<Vec<Head>> {
        let query = sql(format!(
            "SELECT {COLUMNS} FROM roomlog_rooms WHERE next_due IS NOT NULL AND (next_due, room) > ($1, $2)
             ORDER BY next_due, room LIMIT $3"
        ));
        Ok(self
            .db
            .read(query.bind(after.0).bind(after.1).bind(limit))
            .await?
            .into_iter()
            .map(head)
            .collect())
    }

    /// When the database server last started; always the same for SQLite. Asking keeps a serverless one awake.
    pub async fn server_started(&self) -> Result<Time> {
        let query = "SELECT {postgres: CAST(date_part('epoch', pg_postmaster_start_time()) * 1e6 AS BIGINT)}{sqlite: 0}";
        Ok(Time::from_micros(
            self.db
                .read_first::<(i64,)>(sql(query))
                .await?
                .unwrap_or_default()
                .0,
        ))
    }
}
