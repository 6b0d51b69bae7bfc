//! One connection, and the settings that every statement on it runs with.

use std::time::Duration;

use sqlx::postgres::{PgConnectOptions, PgRow};
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, Executor, PgConnection, Row};
use tokio::time::Instant;

use super::backend::Backend;

/// They override whatever the server, the database, the role or the URL's `options` say.
const SETTINGS: &[(&str, &str)] = &[
    // Our statements wait for a row's lock and then go on, where stricter levels would fail them.
    ("default_transaction_isolation", "'read committed'"),
    ("standard_conforming_strings", "on"),
    // The store's own timeout is the only one.
    ("lock_timeout", "0"),
    ("idle_session_timeout", "0"),
    // Every statement is written for one plan, of lookups in an index. These leave the planner no other, so its
    // statistics, which are missing or stale just when a table grows fastest, decide nothing.
    ("enable_indexscan", "on"),
    ("enable_indexonlyscan", "on"),
    ("enable_tidscan", "on"),
    ("enable_nestloop", "on"),
    ("enable_hashagg", "on"),
    ("enable_seqscan", "off"),
    ("enable_bitmapscan", "off"),
    ("enable_hashjoin", "off"),
    ("enable_mergejoin", "off"),
    ("enable_sort", "off"),
    ("enable_incremental_sort", "off"),
    ("max_parallel_workers_per_gather", "0"),
    // A step that is turned off, where there is no other, looks dear enough to be compiled first.
    ("jit", "off"),
];

/// The same, for settings whose value depends on the server. A null leaves one as it is.
const COMPUTED_SETTINGS: &[(&str, &str)] = &[
    // An acknowledgement means durable. How many standbys must have it too is the operator's to say.
    (
        "synchronous_commit",
        "replace(current_setting('synchronous_commit'), 'off', 'on')",
    ),
    // Citus finds a statement's shard from the values of its parameters, which a generic plan does not have.
    (
        "plan_cache_mode",
        "CASE WHEN EXISTS (SELECT FROM pg_extension WHERE extname = 'citus') THEN 'auto' ELSE 'force_generic_plan' END",
    ),
    // New in PostgreSQL 17.
    (
        "transaction_timeout",
        "CASE WHEN current_setting('transaction_timeout', true) IS NOT NULL THEN '0' END",
    ),
];

/// The level is named because the server's default may be one that a standby refuses.
pub(super) const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED";

/// How long to wait for a polite goodbye to go out.
const PARTING: Duration = Duration::from_secs(1);

pub(super) struct Session {
    pub connection: PgConnection,
    /// Whether there is a pooler in between. Each transaction may then have another backend, which others use too, so
    /// nothing may be set for longer than that.
    pub pooled: bool,
    pub read_only: bool,
    /// The one that it was opened on. Behind a pooler, later transactions may have others.
    pub backend: Backend,
    /// The statement timeout that the session has been given, with the other settings.
    pub configured: Option<Duration>,
    pub opened: Instant,
    pub used: Instant,
}

impl Session {
    /// Connects, and finds out what is at the other end.
    ///
    /// A pooler shows itself by what becomes of a start-up option: it refuses it, or the backend never gets it.
    pub async fn open(options: &PgConnectOptions, known_pooler: bool) -> sqlx::Result<Self> {
        let mut connection = match known_pooler {
            true => options.connect().await?,
            false => match options
                .clone()
                .options([("statement_timeout", 0)])
                .connect()
                .await
            {
                Err(error) if refuses_options(&error) => options.connect().await?,
                connected => connected?,
            },
        };
        let question = format!(
            "{BEGIN}; SELECT {}, current_setting('transaction_read_only') = 'on' AS read_only, source = 'client' AS direct
             FROM pg_settings WHERE name = 'statement_timeout'; COMMIT",
            Backend::columns()
        );
        let answer = ask(&mut connection, question).await?;
        Ok(Self {
            connection,
            pooled: !answer.try_get::<bool, _>("direct")?,
            read_only: answer.try_get("read_only")?,
            backend: Backend::from_row(&answer)?,
            configured: None,
            opened: Instant::now(),
            used: Instant::now(),
        })
    }

    pub async fn close(self) {
        let _ = tokio::time::timeout(PARTING, self.connection.close()).await;
    }
}

/// Runs statements in one round trip, for the last row that they return.
pub(super) async fn ask(connection: &mut PgConnection, script: String) -> sqlx::Result<PgRow> {
    connection
        .fetch_all(AssertSqlSafe(script))
        .await?
        .pop()
        .ok_or(sqlx::Error::RowNotFound)
}

/// PgBouncer calls it a protocol violation, and others an unsupported feature.
fn refuses_options(error: &sqlx::Error) -> bool {
    let code = error.as_database_error().and_then(|answer| answer.code());
    matches!(code.as_deref(), Some("08P01" | "0A000"))
}

/// How long settings last.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Scope {
    Session,
    Transaction,
}

/// The statements that make our settings. The server's own timeout ends a statement whose sender has died.
pub(super) fn settings(scope: Scope, statement_timeout: Duration) -> String {
    let is_local = scope == Scope::Transaction;
    let set = if is_local { "SET LOCAL" } else { "SET" };
    let mut script = format!(
        "{set} statement_timeout = {}",
        milliseconds(statement_timeout)
    );
    for (name, value) in SETTINGS {
        script += &format!("; {set} {name} = {value}");
    }
    for (name, value) in COMPUTED_SETTINGS {
        script += &format!(
            "; SELECT set_config('{name}', {value}, {is_local}) WHERE ({value}) IS NOT NULL"
        );
    }
    script
}

/// A duration as the value of a timeout, for which zero would mean none.
pub(super) fn milliseconds(duration: Duration) -> u128 {
    duration.as_millis().clamp(1, i32::MAX as u128)
}
