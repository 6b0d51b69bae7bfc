//! Asking another host whether it is there.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::{BoxFuture, FutureExt, Shared};
use roomlog_event_store::db::Db;
use roomlog_room_host::Peers;
use tokio::time::Instant;

use super::health::Health;
use super::network::Network;

/// The least time between two questions to one host. Each redirect needs a fresh answer, and any
/// player can cause one.
const LEAST_INTERVAL: Duration = Duration::from_millis(50);

pub(super) struct HttpPeers {
    checks: HealthChecks,
    db: Db,
}

struct HealthChecks {
    network: Arc<dyn Network>,
    /// The latest question to each address, so that a thousand rooms of one dead host ask it once.
    questions: Mutex<HashMap<String, Question>>,
}

struct Question {
    answer: Shared<BoxFuture<'static, Option<i64>>>,
    asked: Instant,
}

impl Question {
    fn is_awaited(&self) -> bool {
        let is_answered = self.answer.peek().is_some();
        // One of the handles is this question's own.
        let has_waiters = self
            .answer
            .strong_count()
            .is_some_and(|handles| handles > 1);
        !is_answered && has_waiters
    }
}

impl HttpPeers {
    pub fn new(db: &Db, network: Arc<dyn Network>) -> Self {
        Self {
            checks: HealthChecks::new(network),
            db: db.clone(),
        }
    }

    async fn can_serve(&self, address: &str) -> bool {
        let Some(version) = self.checks.schema_version(address).await else {
            return false;
        };
        // A host that an upgrade has shut out still answers, but can store nothing.
        version >= self.db.schema_version() || self.db.is_upgrade_finished().await != Ok(true)
    }
}

impl Peers for HttpPeers {
    fn answers<'a>(&'a self, address: &'a str) -> BoxFuture<'a, bool> {
        self.can_serve(address).boxed()
    }
}

impl HealthChecks {
    fn new(network: Arc<dyn Network>) -> Self {
        Self {
            network,
            questions: Mutex::default(),
        }
    }

    fn ask(&self, address: &str, when: Instant) -> Question {
        let network = self.network.clone();
        let address = address.to_owned();
        let answer = async move {
            tokio::time::sleep_until(when).await;
            check(&*network, &address).await
        };
        Question {
            answer: answer.boxed().shared(),
            asked: when,
        }
    }

    /// The schema version of the host at this address; none unless it is serving.
    fn schema_version(&self, address: &str) -> BoxFuture<'static, Option<i64>> {
        let now = Instant::now();
        let mut questions = self.questions.lock().expect("asking does not panic");
        questions
            .retain(|_, question| question.is_awaited() || now < question.asked + LEAST_INTERVAL);

        let when = match questions.get(address) {
            Some(question) if question.is_awaited() => return question.answer.clone().boxed(),
            Some(question) => question.asked.min(now) + LEAST_INTERVAL,
            None => now,
        };

        let question = self.ask(address, when);
        let answer = question.answer.clone();
        questions.insert(address.into(), question);
        answer.boxed()
    }
}

async fn check(network: &dyn Network, address: &str) -> Option<i64> {
    let answer = network.get(format!("{address}/healthz")).await?;
    let health: Health = serde_json::from_str(&answer).ok()?;

    // Whatever has that address now must also go by it, or callers would be sent round in a circle.
    (health.serving && health.address == address).then_some(health.schema_version)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::server::network::Http;

    #[tokio::test(start_paused = true)]
    async fn a_host_is_asked_twenty_times_a_second_at_most() {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let address = format!("http://{}", listener.local_addr().unwrap());
        std::thread::spawn(move || {
            for connection in listener.incoming().take(21) {
                drop(connection);
            }
        });

        let checks = HealthChecks::new(Arc::new(Http::new()));
        let started = Instant::now();
        for _ in 0..21 {
            assert_eq!(checks.schema_version(&address).await, None);
        }
        assert_eq!(started.elapsed(), Duration::from_secs(1));
    }
}
