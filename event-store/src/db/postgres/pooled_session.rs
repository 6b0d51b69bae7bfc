//! A session while it is out of the pool: its statements are watched, and one that is given up on
//! is stopped.

use std::sync::Arc;
use std::time::Duration;

use sqlx::postgres::{PgQueryResult, PgRow};
use sqlx::{AssertSqlSafe, Connection, Executor, FromRow, PgConnection, Postgres};
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, sleep, timeout};

use super::backend::Backend;
use super::liveness::await_unless_lost;
use super::monitor::{BackendState, MonitoredBackend};
use super::pool::{Pool, RETRY_INTERVAL};
use super::session::{BEGIN, PgSession};
use super::settings::{self, SettingScope};
use crate::db::failure::StatementError;
use crate::db::protocol::{Protocol, Response, ResultStream, read_response};
use crate::db::statement::Statement;

/// Most statements that are given up on end by themselves within this time, which saves asking the
/// server.
const GRACE_PERIOD: Duration = Duration::from_millis(100);

/// Unless it is [released](Self::release), its session is closed, which rolls back.
pub(in crate::db) struct PooledSession {
    pool: Arc<Pool>,
    /// Taken only on release or drop.
    slot: Option<PoolSlot>,
    statement_timeout: Duration,
    /// The backend that our statements go to. A pooler chooses one only when a transaction begins.
    monitored: Option<MonitoredBackend>,
    /// Whether the backend may still be at work on a statement.
    unanswered: bool,
}

struct PoolSlot {
    session: PgSession,
    permit: OwnedSemaphorePermit,
}

impl PooledSession {
    pub(super) fn new(
        pool: Arc<Pool>,
        session: PgSession,
        permit: OwnedSemaphorePermit,
        statement_timeout: Duration,
    ) -> Self {
        let monitored = if session.behind_pooler {
            None
        } else {
            Some(MonitoredBackend {
                backend: session.backend,
                behind_pooler: false,
            })
        };
        Self {
            pool,
            slot: Some(PoolSlot { session, permit }),
            statement_timeout,
            monitored,
            unanswered: false,
        }
    }

    /// Whether a statement has our settings only inside a transaction.
    pub fn is_behind_pooler(&self) -> bool {
        self.slot
            .as_ref()
            .is_some_and(|slot| slot.session.behind_pooler)
    }

    /// Sees that the session is alive and has our settings, and reads the server's clock.
    pub(super) async fn prepare(&mut self) -> Result<(), StatementError> {
        let statement_timeout = self.statement_timeout;
        let is_configured = self.session().configured_timeout == Some(statement_timeout);

        let mut script = BEGIN.to_owned();
        if !self.is_behind_pooler() && !is_configured {
            let settings = settings::script(SettingScope::Session, statement_timeout);
            script += &format!("; {settings}");
        }
        script += &format!("; SELECT {}; COMMIT", Backend::columns());

        let identified = self.identify_backend(script).await;
        // This waits for no lock, so there is nothing to stop.
        self.unanswered = false;
        identified?;

        self.session().configured_timeout = Some(statement_timeout);
        Ok(())
    }

    /// Opens a transaction, which the server ends if this process freezes inside it for
    /// `idle_limit`.
    pub async fn begin(&mut self, idle_limit: Duration) -> Result<(), StatementError> {
        let begin = format!(
            "{BEGIN}; SET LOCAL idle_in_transaction_session_timeout = {}",
            settings::timeout_millis(idle_limit)
        );
        if !self.is_behind_pooler() {
            self.run_script(begin).await?;
            return Ok(());
        }

        self.monitored = None;
        let settings = settings::script(SettingScope::Transaction, self.statement_timeout);
        let script = format!("{begin}; {settings}; SELECT {}", Backend::columns());
        let backend = self.identify_backend(script).await?;
        self.monitored = Some(MonitoredBackend {
            backend,
            behind_pooler: true,
        });
        Ok(())
    }

    pub async fn run(
        &mut self,
        query: Statement<'_>,
        protocol: Protocol,
    ) -> Result<Response<PgRow>, StatementError> {
        let request_bytes = query.byte_size();
        let (text, arguments) = query.for_postgres()?;
        self.round_trip(request_bytes, |connection| match protocol {
            Protocol::Prepared => connection.fetch_many(sqlx::query_with(text, arguments)),
            Protocol::Script => connection.fetch_many(text),
        })
        .await
    }

    /// Returns the session to the pool.
    pub fn release(mut self) {
        if let Some(slot) = self.slot.take() {
            self.pool.put_idle(slot.session, slot.permit);
        }
    }

    /// Runs a script whose last row has [`Backend::columns`].
    async fn identify_backend(&mut self, script: String) -> Result<Backend, StatementError> {
        let asked = Instant::now();
        let mut response = self.run_script(script).await?;
        let row = response.rows.pop().ok_or(sqlx::Error::RowNotFound)?;
        let backend = Backend::from_row(&row)?;
        self.pool.clock.correct(backend.seen_at(), asked);
        Ok(backend)
    }

    async fn run_script(&mut self, script: String) -> Result<Response<PgRow>, StatementError> {
        self.round_trip(0, |connection| connection.fetch_many(AssertSqlSafe(script)))
            .await
    }

    async fn round_trip(
        &mut self,
        request_bytes: usize,
        send: impl for<'c> FnOnce(&'c mut PgConnection) -> ResultStream<'c, Postgres>,
    ) -> Result<Response<PgRow>, StatementError> {
        let limit = self.statement_timeout;
        let slot = self.slot.as_mut().expect("it is taken only at the end");
        let results = send(&mut slot.session.connection);
        let response = read_response::<Postgres>(results, PgQueryResult::rows_affected);

        let sent = Instant::now();
        self.unanswered = true;
        let watched = await_unless_lost(&self.pool, self.monitored, request_bytes, response);
        let error = match timeout(limit, watched).await {
            Ok(Ok(response)) => {
                self.unanswered = false;
                return Ok(response);
            }
            Ok(Err(error)) => error,
            Err(_) => StatementError::TimedOut(limit),
        };

        let server_answered = matches!(error, StatementError::Sqlx(sqlx::Error::Database(_)));
        self.unanswered = !server_answered;

        // The server's timeout is the same as ours, and either may be first.
        if error.is_cancellation() && sent.elapsed() >= limit {
            return Err(StatementError::TimedOut(limit));
        }
        if error.affects_other_connections() {
            self.pool.report_server_lost();
        }
        Err(error)
    }

    fn session(&mut self) -> &mut PgSession {
        let slot = self.slot.as_mut().expect("it is taken only at the end");
        &mut slot.session
    }
}

impl Drop for PooledSession {
    fn drop(&mut self) {
        if self.unanswered
            && let Some(slot) = self.slot.take()
            && let Some(monitored) = self.monitored
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            let pool = self.pool.clone();
            runtime.spawn(stop_statement(
                pool,
                slot,
                monitored,
                self.statement_timeout,
            ));
        }
    }
}

/// Keeps the slot until the statement has ended. A backend that waits for a lock or a standby does
/// not notice that its connection was closed, so such backends would else pile up until the server
/// took no more connections.
async fn stop_statement(
    pool: Arc<Pool>,
    mut slot: PoolSlot,
    monitored: MonitoredBackend,
    silence_limit: Duration,
) {
    tokio::select! {
        () = wait_for_statement(&mut slot.session.connection) => {}
        () = terminate_backend(&pool, monitored, silence_limit) => {}
    }
    drop(slot);
}

async fn wait_for_statement(connection: &mut PgConnection) {
    if let Err(sqlx::Error::Io(_) | sqlx::Error::Protocol(_)) = connection.ping().await {
        // Only the connection is known to have ended.
        std::future::pending().await
    }
}

/// Gives up once the server has said nothing of the backend for `silence_limit`.
async fn terminate_backend(pool: &Pool, monitored: MonitoredBackend, silence_limit: Duration) {
    sleep(GRACE_PERIOD).await;

    let monitor = pool.monitor();
    let mut last_seen = Instant::now();
    // While the server says nothing, nobody else can use the slot either.
    while last_seen.elapsed() < silence_limit {
        match monitor.terminate(&pool.servers, monitored).await {
            BackendState::Gone => return,
            BackendState::Working | BackendState::WaitingForUs => last_seen = Instant::now(),
            BackendState::Unknown => {}
        }
        sleep(RETRY_INTERVAL).await;
    }
}
