//! Telling a slow statement, which is waited for, from a lost connection, which is not.
//!
//! When a primary vanishes or a firewall forgets a connection, nothing tells either end. A short timeout would notice,
//! but would also fail every long statement. So when an answer is late, the server is asked what it is doing.

use std::pin::pin;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::time::{sleep, timeout};

use super::monitor::{Finding, Subject};
use super::pool::Pool;
use crate::db::failure::Fault;

/// How long a statement may be quiet before the server is asked, and then between questions.
const QUIET: Duration = Duration::from_secs(1);

/// A request is given time to arrive at this many bytes a second. Until it has, its backend waits for us.
const SLOWEST_UPLOAD: f64 = 256_000.0;

/// Awaits the answer to a request of `bytes`, unless its connection is found to be lost.
pub(super) async fn watch<T>(
    pool: &Pool,
    subject: Option<Subject>,
    bytes: usize,
    answer: impl Future<Output = sqlx::Result<T>>,
) -> Result<T, Fault> {
    let mut answer = pin!(answer);
    if let Ok(answer) = timeout(QUIET, &mut answer).await {
        return Ok(answer?);
    }
    // A member of this set is polled only when its own socket has moved, so the polls count the signs of life.
    let signs_of_life = AtomicU64::new(0);
    let mut answer = FuturesUnordered::from_iter([std::future::poll_fn(|context| {
        signs_of_life.fetch_add(1, Ordering::Relaxed);
        answer.as_mut().poll(context)
    })]);
    let upload = Duration::from_secs_f64(bytes as f64 / SLOWEST_UPLOAD);
    tokio::select! {
        biased;
        Some(answer) = answer.next() => Ok(answer?),
        () = Box::pin(until_lost(pool, subject, upload, &signs_of_life)) => Err(Fault::Lost),
    }
}

async fn until_lost(
    pool: &Pool,
    subject: Option<Subject>,
    upload: Duration,
    signs_of_life: &AtomicU64,
) {
    let monitor = pool.monitor();
    // The count of signs, if the last finding was against the connection.
    let mut suspected = None;
    loop {
        let finding = monitor.look(&pool.servers, subject).await;
        let signs = signs_of_life.load(Ordering::Relaxed);
        match finding {
            Finding::Working | Finding::Unknown => suspected = None,
            // Once is not enough: the answer may be on its way.
            _ if suspected == Some(signs) => return,
            Finding::Gone => suspected = Some(signs),
            Finding::WaitingForUs => {
                suspected = Some(signs);
                sleep(upload).await;
            }
        }
        sleep(QUIET).await;
    }
}
