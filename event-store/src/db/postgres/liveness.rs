//! Telling a slow statement, which is waited for, from a lost connection, which is not.
//!
//! When a primary vanishes or a firewall forgets a connection, nothing tells either end. A short
//! timeout would notice, but would also fail every long statement. So when an answer is late, the
//! server is asked what it is doing.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::time::{sleep, timeout};

use super::monitor::{BackendState, MonitoredBackend};
use super::pool::Pool;
use crate::db::failure::StatementError;

/// How long a statement may be quiet before the server is asked, and then between questions.
const CHECK_INTERVAL: Duration = Duration::from_secs(1);

/// A request is given time to arrive at this rate. Until it has, its backend waits for us.
const SLOWEST_UPLOAD_BYTES_PER_SECOND: f64 = 256_000.0;

/// Awaits the response to a request, unless its connection is found to be lost.
pub(super) async fn await_unless_lost<T>(
    pool: &Pool,
    monitored: Option<MonitoredBackend>,
    request_bytes: usize,
    response: impl Future<Output = sqlx::Result<T>>,
) -> Result<T, StatementError> {
    let mut response = pin!(response);
    if let Ok(outcome) = timeout(CHECK_INTERVAL, &mut response).await {
        return Ok(outcome?);
    }

    // A member of a `FuturesUnordered` is polled only when its own socket has moved, so the polls
    // count the signs of life.
    let signs_of_life = AtomicU64::new(0);
    let mut counted_response = FuturesUnordered::new();
    counted_response.push(poll_fn(|context| {
        signs_of_life.fetch_add(1, Ordering::Relaxed);
        response.as_mut().poll(context)
    }));

    let upload_seconds = request_bytes as f64 / SLOWEST_UPLOAD_BYTES_PER_SECOND;
    let upload_time = Duration::from_secs_f64(upload_seconds);
    let lost = Box::pin(until_lost(pool, monitored, upload_time, &signs_of_life));
    tokio::select! {
        biased;
        Some(outcome) = counted_response.next() => Ok(outcome?),
        () = lost => Err(StatementError::ConnectionLost),
    }
}

async fn until_lost(
    pool: &Pool,
    monitored: Option<MonitoredBackend>,
    upload_time: Duration,
    signs_of_life: &AtomicU64,
) {
    let monitor = pool.monitor();
    // The count of signs at the last check, if that one made the connection look lost.
    let mut signs_when_suspected = None;
    loop {
        let state = monitor.check(&pool.servers, monitored).await;
        let signs = signs_of_life.load(Ordering::Relaxed);
        match state {
            BackendState::Working | BackendState::Unknown => signs_when_suspected = None,
            BackendState::Gone | BackendState::WaitingForUs => {
                // Once is not enough: the answer may be on its way.
                if signs_when_suspected == Some(signs) {
                    return;
                }
                signs_when_suspected = Some(signs);
            }
        }

        if state == BackendState::WaitingForUs {
            sleep(upload_time).await;
        }
        sleep(CHECK_INTERVAL).await;
    }
}
