//! Asking the server, over a second connection, what has become of a statement that has had no
//! answer.

use std::time::Duration;

use sqlx::FromRow;
use sqlx::postgres::PgRow;
use tokio::sync::Mutex;
use tokio::time::timeout;

use super::backend::Backend;
use super::servers::Servers;
use super::session::{BEGIN, PgSession, fetch_last_row};

/// The monitor's own connection may be lost too. Its queries wait for no lock, so this is ample.
const QUERY_TIMEOUT: Duration = Duration::from_secs(1);

/// One connection for all who are asking at the time. It is closed when the last of them drops
/// this.
#[derive(Default)]
pub(super) struct Monitor {
    session: Mutex<Option<PgSession>>,
}

/// The backend to ask about.
#[derive(Clone, Copy, Debug)]
pub(super) struct MonitoredBackend {
    pub backend: Backend,
    pub behind_pooler: bool,
}

/// What the server said of a backend.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum BackendState {
    /// It is running a statement, or waiting for a lock or a standby.
    Working,
    /// It is waiting to read from us, or to write to us.
    WaitingForUs,
    /// It has ended, or another primary has taken its server's place.
    Gone,
    /// The server gave no answer, or a server that cannot know did.
    Unknown,
}

#[derive(FromRow)]
struct ActivityRow {
    #[sqlx(flatten)]
    monitor_backend: Backend,
    /// None if the server has no such backend.
    waits_for_client: Option<bool>,
}

impl Monitor {
    /// With no backend, as while a pooler has yet to give us one, any answer shows that ours is
    /// overdue.
    pub async fn check(
        &self,
        servers: &Servers,
        monitored: Option<MonitoredBackend>,
    ) -> BackendState {
        if let Some(monitored) = monitored {
            let terminate_if = "false";
            return self.query_activity(servers, monitored, terminate_if).await;
        }
        match self.query(servers, "SELECT 1").await {
            Some(_) => BackendState::WaitingForUs,
            None => BackendState::Unknown,
        }
    }

    /// Ends the backend, and says how it was before. Cancelling its statement would leave its
    /// transaction open.
    pub async fn terminate(&self, servers: &Servers, monitored: MonitoredBackend) -> BackendState {
        // With `track_activities` off, a pooler's backend cannot be told from one that serves
        // someone else by now.
        let terminate_if = if monitored.behind_pooler {
            monitored.backend.same_transaction_condition()
        } else {
            "true".into()
        };
        self.query_activity(servers, monitored, &terminate_if).await
    }

    async fn query_activity(
        &self,
        servers: &Servers,
        monitored: MonitoredBackend,
        terminate_if: &str,
    ) -> BackendState {
        let query = activity_query(monitored, terminate_if);
        let Some(row) = self.query(servers, &query).await else {
            return BackendState::Unknown;
        };
        let Ok(activity) = ActivityRow::from_row(&row) else {
            return BackendState::Unknown;
        };

        // One name often stands for several standbys, but for only one primary at a time.
        let own = activity.monitor_backend;
        let may_be_elsewhere = !own.is_on_same_server(&monitored.backend)
            && (own.on_standby || monitored.backend.on_standby);
        match activity.waits_for_client {
            Some(true) => BackendState::WaitingForUs,
            Some(false) => BackendState::Working,
            None if may_be_elsewhere => BackendState::Unknown,
            None => BackendState::Gone,
        }
    }

    async fn query(&self, servers: &Servers, query: &str) -> Option<PgRow> {
        let mut kept_session = self.session.lock().await;
        // It is put back only after an answer, so one that is dropped halfway is not used again.
        let mut session = match kept_session.take() {
            Some(session) => session,
            None => servers.connect().await.ok()?,
        };

        // Only the role that signed in may see its backends, and the URL's `options` may have
        // chosen another.
        let script = format!("{BEGIN}; SET LOCAL ROLE NONE; SET LOCAL jit = off; {query}; COMMIT");
        let answer = fetch_last_row(&mut session.connection, script);
        let Ok(Ok(row)) = timeout(QUERY_TIMEOUT, answer).await else {
            return None;
        };

        // A standby may have been reached only because the primary has yet to take over.
        if !session.backend.on_standby {
            *kept_session = Some(session);
        }
        Some(row)
    }
}

/// The query for an [`ActivityRow`].
fn activity_query(monitored: MonitoredBackend, terminate_if: &str) -> String {
    let mut is_ours = monitored.backend.same_process_condition();
    if monitored.behind_pooler {
        let in_same_transaction = monitored.backend.same_transaction_condition();
        is_ours += &format!(" AND ({in_same_transaction} OR state = 'disabled')");
    }

    let own_columns = Backend::columns();
    format!(
        "SELECT {own_columns}, ours.waits_for_client
         FROM (SELECT) AS always
         LEFT JOIN (
             SELECT coalesce(wait_event_type = 'Client', false) AS waits_for_client,
                 CASE WHEN {terminate_if} THEN pg_terminate_backend(pid) END
             FROM pg_stat_activity
             WHERE {is_ours}
         ) AS ours ON true"
    )
}
