//! Getting a session that is ready for statements, from the pool or else from a server.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::pool::{Pool, RETRY_INTERVAL};
use super::pooled_session::PooledSession;
use crate::db::failure::describe;

/// A session that has sat idle this long is checked before use, in case the server has gone since.
const CHECK_AFTER_IDLE: Duration = Duration::from_secs(1);

/// A session whose statements may each take `limit`, or why none came within that time.
pub(in crate::db) async fn acquire(
    pool: &Arc<Pool>,
    limit: Duration,
) -> Result<PooledSession, String> {
    let mut last_failure = None;
    let attempts = acquire_with_retries(pool, limit, &mut last_failure);
    if let Ok(outcome) = timeout(limit, attempts).await {
        return outcome;
    }
    match last_failure {
        Some(message) => Err(message),
        None => Err(describe(&pool.servers.label(), &sqlx::Error::PoolTimedOut)),
    }
}

async fn acquire_with_retries(
    pool: &Arc<Pool>,
    limit: Duration,
    last_failure: &mut Option<String>,
) -> Result<PooledSession, String> {
    loop {
        let permit = pool.acquire_permit().await?;
        let session = match pool.take_idle() {
            Some(session) => session,
            None => match pool.servers.connect().await {
                Ok(session) => session,
                Err(error) if error.is_transient => {
                    *last_failure = Some(error.message);
                    drop(permit);
                    sleep(RETRY_INTERVAL).await;
                    continue;
                }
                Err(error) => return Err(error.message),
            },
        };

        let is_new = session.configured_timeout.is_none();
        let is_configured = session.configured_timeout == Some(limit);
        let needs_check = session.last_used.elapsed() >= CHECK_AFTER_IDLE || pool.clock.is_stale();
        let mut session = PooledSession::new(pool.clone(), session, permit, limit);
        if is_configured && !needs_check {
            return Ok(session);
        }

        match session.prepare().await {
            Ok(()) => return Ok(session),
            Err(error) => *last_failure = Some(error.describe(&pool.servers.label())),
        }
        drop(session);
        if is_new {
            sleep(RETRY_INTERVAL).await;
        }
    }
}
