//! One connection, and what is at its other end.

use std::time::Duration;

use sqlx::postgres::{PgConnectOptions, PgRow};
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, Executor, FromRow, PgConnection};
use tokio::time::Instant;

use super::backend::Backend;
use crate::db::failure::{has_sqlstate, sqlstate};

/// The level is named because the server's default may be one that a standby refuses.
pub(super) const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED";

/// How long to wait for a polite goodbye to go out.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) struct PgSession {
    pub connection: PgConnection,
    /// Behind a pooler each transaction may have another backend, which others use too. So no
    /// setting may outlast a transaction.
    pub behind_pooler: bool,
    pub read_only: bool,
    /// The backend that it was opened on. Behind a pooler, later transactions may have others.
    pub backend: Backend,
    /// The statement timeout that the session has been given, with the other settings.
    pub configured_timeout: Option<Duration>,
    pub opened: Instant,
    pub last_used: Instant,
}

#[derive(FromRow)]
struct SessionRow {
    #[sqlx(flatten)]
    backend: Backend,
    read_only: bool,
    got_startup_option: bool,
}

impl PgSession {
    /// Connects, and finds out what is at the other end.
    ///
    /// A pooler shows itself by what becomes of a start-up option: it refuses it, or the backend
    /// never gets it.
    pub async fn open(options: &PgConnectOptions, known_pooler: bool) -> sqlx::Result<Self> {
        let mut connection = if known_pooler {
            options.connect().await?
        } else {
            connect_with_startup_option(options).await?
        };

        let backend_columns = Backend::columns();
        let script = format!(
            "{BEGIN};
             SELECT {backend_columns},
                 current_setting('transaction_read_only') = 'on' AS read_only,
                 source = 'client' AS got_startup_option
             FROM pg_settings
             WHERE name = 'statement_timeout';
             COMMIT"
        );
        let row = fetch_last_row(&mut connection, script).await?;
        let row = SessionRow::from_row(&row)?;

        Ok(Self {
            connection,
            behind_pooler: !row.got_startup_option,
            read_only: row.read_only,
            backend: row.backend,
            configured_timeout: None,
            opened: Instant::now(),
            last_used: Instant::now(),
        })
    }

    pub async fn close(self) {
        let _ = tokio::time::timeout(CLOSE_TIMEOUT, self.connection.close()).await;
    }
}

/// Connects without the option if it is refused.
async fn connect_with_startup_option(options: &PgConnectOptions) -> sqlx::Result<PgConnection> {
    let with_option = options.clone().options([("statement_timeout", 0)]);
    match with_option.connect().await {
        Err(error) if refuses_startup_options(&error) => options.connect().await,
        outcome => outcome,
    }
}

/// PgBouncer calls it a protocol violation, and others an unsupported feature.
fn refuses_startup_options(error: &sqlx::Error) -> bool {
    has_sqlstate(error, sqlstate::PROTOCOL_VIOLATION)
        || has_sqlstate(error, sqlstate::FEATURE_NOT_SUPPORTED)
}

/// Runs statements in one round trip.
pub(super) async fn fetch_last_row(
    connection: &mut PgConnection,
    script: String,
) -> sqlx::Result<PgRow> {
    let mut rows = connection.fetch_all(AssertSqlSafe(script)).await?;
    rows.pop().ok_or(sqlx::Error::RowNotFound)
}
