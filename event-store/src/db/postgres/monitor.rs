//! Asking the server, over a connection apart, what has become of a statement that has had no answer.

use std::time::Duration;

use sqlx::Row;
use tokio::sync::Mutex;
use tokio::time::timeout;

use super::backend::Backend;
use super::servers::Servers;
use super::session::{BEGIN, Session, ask};

/// The monitor's own connection may be lost too. Its questions wait for no lock, so this is ample.
const ANSWER_TIME: Duration = Duration::from_secs(1);

/// One connection for all who are asking at the time. It is closed when the last of them drops this.
#[derive(Default)]
pub(super) struct Monitor(Mutex<Option<Session>>);

/// Whom to ask about.
#[derive(Clone, Copy, Debug)]
pub(super) struct Subject {
    pub backend: Backend,
    pub pooled: bool,
}

/// What the server said of a backend.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Finding {
    /// It is running a statement, or waiting for a lock or a standby.
    Working,
    /// It is waiting to read from us, or to write to us.
    WaitingForUs,
    /// It has ended, or another primary has taken its server's place.
    Gone,
    /// The server gave no answer, or a server that cannot know did.
    Unknown,
}

impl Monitor {
    /// With no subject, as while a pooler has yet to give us a backend, any answer shows that ours is overdue.
    pub async fn look(&self, servers: &Servers, subject: Option<Subject>) -> Finding {
        match subject {
            Some(subject) => self.inquire(servers, subject, "false").await,
            None => match self.ask(servers, "SELECT 1".into()).await {
                Some(_) => Finding::WaitingForUs,
                None => Finding::Unknown,
            },
        }
    }

    /// Ends the backend, and says how it was before. Cancelling its statement would leave its transaction open.
    pub async fn terminate(&self, servers: &Servers, subject: Subject) -> Finding {
        // With `track_activities` off, a pooled backend cannot be told from one that serves someone else by now.
        let surely_ours = if subject.pooled {
            subject.backend.in_same_transaction()
        } else {
            "true".into()
        };
        self.inquire(servers, subject, &surely_ours).await
    }

    async fn inquire(&self, servers: &Servers, subject: Subject, terminate_if: &str) -> Finding {
        let Subject { backend, pooled } = subject;
        let mut ours = backend.condition();
        if pooled {
            ours += &format!(
                " AND ({} OR state = 'disabled')",
                backend.in_same_transaction()
            );
        }
        let question = format!(
            "SELECT {}, ours.waits FROM (SELECT) AS always LEFT JOIN (
                SELECT coalesce(wait_event_type = 'Client', false) AS waits,
                    CASE WHEN {terminate_if} THEN pg_terminate_backend(pid) END
                FROM pg_stat_activity WHERE {ours}
             ) AS ours ON true",
            Backend::columns()
        );
        let Some(answer) = self.ask(servers, question).await else {
            return Finding::Unknown;
        };
        let (Ok(own), Ok(waits)) = (Backend::from_row(&answer), answer.try_get("waits")) else {
            return Finding::Unknown;
        };
        let same_server = own.server_started == backend.server_started;
        match waits {
            Some(true) => Finding::WaitingForUs,
            Some(false) => Finding::Working,
            // One name often stands for several standbys, but for only one primary at a time.
            None if !same_server && (own.on_standby || backend.on_standby) => Finding::Unknown,
            None => Finding::Gone,
        }
    }

    async fn ask(&self, servers: &Servers, question: String) -> Option<sqlx::postgres::PgRow> {
        let mut kept = self.0.lock().await;
        // It is put back only after an answer, so one that is dropped halfway is not used again.
        let mut session = match kept.take() {
            Some(session) => session,
            None => servers.connect().await.ok()?,
        };
        // Only the role that signed in may see its backends, and the URL's `options` may have chosen another.
        let script =
            format!("{BEGIN}; SET LOCAL ROLE NONE; SET LOCAL jit = off; {question}; COMMIT");
        let answer = timeout(ANSWER_TIME, ask(&mut session.connection, script))
            .await
            .ok()?
            .ok()?;
        // A standby may have been reached only because the primary has yet to take over.
        if !session.backend.on_standby {
            *kept = Some(session);
        }
        Some(answer)
    }
}
