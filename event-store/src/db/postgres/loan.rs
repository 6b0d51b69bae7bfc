//! A session while it is lent: its statements are watched, and one that is given up on is stopped.

use std::sync::Arc;
use std::time::Duration;

use sqlx::postgres::PgRow;
use sqlx::{AssertSqlSafe, Connection, Executor};
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, sleep, timeout};

use super::backend::Backend;
use super::monitor::{Finding, Subject};
use super::pool::{Pool, RETRY};
use super::session::{self, BEGIN, Scope, Session, milliseconds};
use super::watch::watch;
use crate::db::failure::Fault;
use crate::db::statement::{Answer, Protocol};
use crate::db::{Query, statement};

/// Most statements that are given up on end by themselves within this time, which saves asking the server.
const GRACE: Duration = Duration::from_millis(100);

/// Unless it is [given back](Self::give_back), its session is closed, which rolls back.
pub(in crate::db) struct Loan {
    pool: Arc<Pool>,
    held: Option<Held>,
    /// How long a statement may take.
    limit: Duration,
    /// The backend that our statements go to. A pooler chooses one only when a transaction begins.
    subject: Option<Subject>,
    /// Whether the backend may still be at work on a statement.
    unanswered: bool,
}

struct Held {
    session: Session,
    place: OwnedSemaphorePermit,
}

impl Loan {
    pub(super) fn new(
        pool: Arc<Pool>,
        session: Session,
        place: OwnedSemaphorePermit,
        limit: Duration,
    ) -> Self {
        let subject = (!session.pooled).then_some(Subject {
            backend: session.backend,
            pooled: false,
        });
        Self {
            pool,
            held: Some(Held { session, place }),
            limit,
            subject,
            unanswered: false,
        }
    }

    /// Whether a statement has our settings only inside a transaction.
    pub fn is_pooled(&self) -> bool {
        self.held.as_ref().is_some_and(|held| held.session.pooled)
    }

    /// Sees that the session is alive and has our settings, and reads the server's clock.
    pub(super) async fn prepare(&mut self) -> Result<(), Fault> {
        let limit = self.limit;
        let mut script = BEGIN.to_owned();
        if !self.is_pooled() && self.session().configured != Some(limit) {
            script += &format!("; {}", session::settings(Scope::Session, limit));
        }
        let identified = self
            .identify(&format!("{script}; SELECT {}; COMMIT", Backend::columns()))
            .await;
        // This waits for no lock, so there is nothing to stop.
        self.unanswered = false;
        identified?;
        self.session().configured = Some(limit);
        Ok(())
    }

    /// Opens a transaction, which the server ends if this process freezes inside it for `idle_limit`.
    pub async fn begin(&mut self, idle_limit: Duration) -> Result<(), Fault> {
        let begin = format!(
            "{BEGIN}; SET LOCAL idle_in_transaction_session_timeout = {}",
            milliseconds(idle_limit)
        );
        if !self.is_pooled() {
            return self.script(begin).await.map(drop);
        }
        self.subject = None;
        let settings = session::settings(Scope::Transaction, self.limit);
        let backend = self
            .identify(&format!(
                "{begin}; {settings}; SELECT {}",
                Backend::columns()
            ))
            .await?;
        self.subject = Some(Subject {
            backend,
            pooled: true,
        });
        Ok(())
    }

    pub async fn run(
        &mut self,
        query: Query<'_>,
        protocol: Protocol,
    ) -> Result<Answer<PgRow>, Fault> {
        let bytes = query.bytes();
        let (text, arguments) = query.for_postgres()?;
        self.exchange(bytes, |session| match protocol {
            Protocol::Prepared => session
                .connection
                .fetch_many(sqlx::query_with(text, arguments)),
            Protocol::Script => session.connection.fetch_many(text),
        })
        .await
    }

    pub fn give_back(mut self) {
        if let Some(Held { session, place }) = self.held.take() {
            self.pool.take_back(session, place);
        }
    }

    /// Runs a script whose last row has [`Backend::columns`].
    async fn identify(&mut self, script: &str) -> Result<Backend, Fault> {
        let asked = Instant::now();
        let row = self
            .script(script.to_owned())
            .await?
            .rows
            .pop()
            .ok_or(sqlx::Error::RowNotFound)?;
        let backend = Backend::from_row(&row)?;
        self.pool.clock.correct(backend.seen, asked);
        Ok(backend)
    }

    async fn script(&mut self, script: String) -> Result<Answer<PgRow>, Fault> {
        self.exchange(0, |session| {
            session.connection.fetch_many(AssertSqlSafe(script))
        })
        .await
    }

    async fn exchange(
        &mut self,
        bytes: usize,
        send: impl for<'s> FnOnce(&'s mut Session) -> statement::Results<'s, sqlx::Postgres>,
    ) -> Result<Answer<PgRow>, Fault> {
        let session = &mut self
            .held
            .as_mut()
            .expect("it is taken only at the end")
            .session;
        let answer =
            statement::collect::<sqlx::Postgres>(send(session), |done| done.rows_affected());
        let sent = Instant::now();
        self.unanswered = true;
        let outcome =
            match timeout(self.limit, watch(&self.pool, self.subject, bytes, answer)).await {
                Ok(outcome) => outcome,
                Err(_) => Err(Fault::Slow(self.limit)),
            };
        self.unanswered = !matches!(outcome, Ok(_) | Err(Fault::Sqlx(sqlx::Error::Database(_))));
        match outcome {
            // The server's timeout is the same as ours, and either may be first.
            Err(fault) if fault.is_cancellation() && sent.elapsed() >= self.limit => {
                Err(Fault::Slow(self.limit))
            }
            Err(fault) if fault.spoils_other_connections() => {
                self.pool.forget_server();
                Err(fault)
            }
            outcome => outcome,
        }
    }

    fn session(&mut self) -> &mut Session {
        &mut self
            .held
            .as_mut()
            .expect("it is taken only at the end")
            .session
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        if self.unanswered
            && let Some(held) = self.held.take()
            && let Some(subject) = self.subject
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            runtime.spawn(stop(self.pool.clone(), held, subject, self.limit));
        }
    }
}

/// Keeps the place until the statement has ended. A backend that waits for a lock or a standby does not notice that its
/// connection was closed, so such backends would else pile up until the server took no more connections.
async fn stop(pool: Arc<Pool>, mut held: Held, subject: Subject, limit: Duration) {
    let ends_by_itself = async {
        if let Err(sqlx::Error::Io(_) | sqlx::Error::Protocol(_)) =
            held.session.connection.ping().await
        {
            // Only the connection is known to have ended.
            std::future::pending().await
        }
    };
    let is_terminated = async {
        sleep(GRACE).await;
        let monitor = pool.monitor();
        let mut last_seen = Instant::now();
        // While the server says nothing, nobody else can use the place either.
        while last_seen.elapsed() < limit {
            match monitor.terminate(&pool.servers, subject).await {
                Finding::Gone => return,
                Finding::Working | Finding::WaitingForUs => last_seen = Instant::now(),
                Finding::Unknown => {}
            }
            sleep(RETRY).await;
        }
    };
    tokio::select! {
        () = ends_by_itself => {}
        () = is_terminated => {}
    }
    drop(held);
}
