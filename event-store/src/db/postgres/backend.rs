//! The server process behind a connection, as another connection can find it.

use roomlog_core::Time;

/// A process's id is used again once it has ended, and by other servers. With the times, it is one
/// process.
#[derive(Clone, Copy, Debug, sqlx::FromRow)]
pub(super) struct Backend {
    pid: i32,
    server_started_micros: i64,
    pub on_standby: bool,
    seen_micros: i64,
}

impl Backend {
    /// The select list with which a backend describes itself.
    pub fn columns() -> String {
        let server_started = micros("pg_postmaster_start_time()");
        let now = micros("clock_timestamp()");
        format!(
            "pg_backend_pid() AS pid,
             {server_started} AS server_started_micros,
             pg_is_in_recovery() AS on_standby,
             {now} AS seen_micros"
        )
    }

    /// The server's clock when the backend described itself.
    pub fn seen_at(&self) -> Time {
        Time::from_micros(self.seen_micros)
    }

    pub fn is_on_same_server(&self, other: &Self) -> bool {
        self.server_started_micros == other.server_started_micros
    }

    /// The condition that holds for its row of `pg_stat_activity`, and for no other.
    pub fn same_process_condition(&self) -> String {
        let Self {
            pid,
            server_started_micros,
            seen_micros,
            ..
        } = self;
        let backend_started = micros("backend_start");
        let server_started = micros("pg_postmaster_start_time()");
        format!(
            "pid = {pid}
             AND {backend_started} <= {seen_micros}
             AND {server_started} = {server_started_micros}"
        )
    }

    /// The condition that it is still in the transaction in which it was seen. A pooler lends it to
    /// others after that.
    pub fn same_transaction_condition(&self) -> String {
        format!("{} <= {}", micros("xact_start"), self.seen_micros)
    }
}

fn micros(timestamp: &str) -> String {
    format!("CAST(date_part('epoch', {timestamp}) * 1e6 AS BIGINT)")
}
