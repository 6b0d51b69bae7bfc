//! The server process behind a connection, as another connection can find it.

use sqlx::Row;
use sqlx::postgres::PgRow;

use crate::Time;

/// A process's id is used again once it has ended, and by other servers. With the times, it is one process.
#[derive(Clone, Copy, Debug)]
pub(super) struct Backend {
    pid: i32,
    pub server_started: i64,
    pub on_standby: bool,
    /// The server's clock when it said so.
    pub seen: Time,
}

impl Backend {
    /// The select list that [`from_row`](Self::from_row) reads.
    pub fn columns() -> String {
        format!(
            "pg_backend_pid() AS pid, {} AS server_started, pg_is_in_recovery() AS on_standby, {} AS seen",
            micros("pg_postmaster_start_time()"),
            micros("clock_timestamp()")
        )
    }

    pub fn from_row(row: &PgRow) -> sqlx::Result<Self> {
        Ok(Self {
            pid: row.try_get("pid")?,
            server_started: row.try_get("server_started")?,
            on_standby: row.try_get("on_standby")?,
            seen: Time::from_micros(row.try_get("seen")?),
        })
    }

    /// The condition that holds for its row of `pg_stat_activity`, and for no other.
    pub fn condition(&self) -> String {
        format!(
            "pid = {} AND {} <= {} AND {} = {}",
            self.pid,
            micros("backend_start"),
            self.seen.micros(),
            micros("pg_postmaster_start_time()"),
            self.server_started
        )
    }

    /// The condition that it is still in the transaction in which it was seen. A pooler lends it to others after that.
    pub fn in_same_transaction(&self) -> String {
        format!("{} <= {}", micros("xact_start"), self.seen.micros())
    }
}

fn micros(timestamp: &str) -> String {
    format!("CAST(date_part('epoch', {timestamp}) * 1e6 AS BIGINT)")
}
