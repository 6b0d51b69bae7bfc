//! How a host reaches other hosts. A simulation puts its own network in the place of HTTP.

use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{BoxFuture, FutureExt};
use tokio::task::spawn_blocking;

/// A host that takes longer than this loses its rooms. That is safe, since its appends are fenced;
/// it is only wasteful.
const TIMEOUT: Duration = Duration::from_secs(2);

/// The most that is read of an answer.
const ANSWER_BYTES: u64 = 4096;

/// The requests that hosts make of each other.
pub trait Network: Debug + Send + Sync {
    /// The body of the answer; none unless it is a success.
    fn get(&self, url: String) -> BoxFuture<'static, Option<String>>;

    /// Whether the other host took it.
    fn post(&self, url: String, token: String, body: Arc<str>) -> BoxFuture<'static, bool>;
}

#[derive(Debug)]
pub(super) struct Http {
    /// For health checks. It keeps no connection open, since a check must find out whether the
    /// host takes new ones.
    getting: ureq::Agent,
    posting: ureq::Agent,
}

impl Http {
    pub fn new() -> Self {
        let config = || crate::http_client::config(TIMEOUT).proxy(None);
        Self {
            getting: config().max_idle_connections(0).build().into(),
            posting: config().build().into(),
        }
    }
}

impl Network for Http {
    fn get(&self, url: String) -> BoxFuture<'static, Option<String>> {
        let request = self.getting.get(url);
        let getting = || {
            let mut response = request.call().ok()?;
            let reader = response.body_mut().with_config().limit(ANSWER_BYTES);
            reader.read_to_string().ok()
        };
        async { spawn_blocking(getting).await.unwrap_or(None) }.boxed()
    }

    fn post(&self, url: String, token: String, body: Arc<str>) -> BoxFuture<'static, bool> {
        let request = self.posting.post(url);
        let request = request.header("Authorization", format!("Bearer {token}"));
        let posting = move || {
            let answer = request.send(&*body);
            answer.is_ok_and(|answer| answer.status() == 204)
        };
        async { spawn_blocking(posting).await.unwrap_or(false) }.boxed()
    }
}
