//! Requests that wait together go to the database together, and a lone one goes at once. A batch
//! that is held up holds up its own partition only, as an append would.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use roomlog_core::{Error, Result};
use tokio::sync::oneshot;

/// Bounds the memory and the time of one batch.
const MOST_AT_ONCE: usize = 128;

/// Each question, with where its answer goes.
type Questions<Q, A> = Vec<(Q, oneshot::Sender<Result<A>>)>;

/// For each partition with a batch under way, those who wait for the next.
pub(super) struct Batcher<Q, A>(Arc<Mutex<HashMap<i64, Questions<Q, A>>>>);

impl<Q, A> Default for Batcher<Q, A> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<Q: Send + 'static, A: Send + 'static> Batcher<Q, A> {
    /// `answer` gives an answer for each question, in order. Any caller's may serve any batch.
    pub async fn ask<F>(
        &self,
        part: i64,
        question: Q,
        answer: impl Fn(Vec<Q>) -> F + Send + 'static,
    ) -> Result<A>
    where
        F: Future<Output = Result<Vec<A>>> + Send + 'static,
    {
        let (reply, answered) = oneshot::channel();
        let is_being_served = {
            let mut queues = self.lock();
            let is_being_served = queues.contains_key(&part);
            queues.entry(part).or_default().push((question, reply));
            is_being_served
        };
        if !is_being_served {
            tokio::spawn(Self(self.0.clone()).serve(part, answer));
        }

        answered
            .await
            .unwrap_or_else(|_| Err(Error::Unavailable("the load was cut short".into())))
    }

    async fn serve<F>(self, part: i64, answer: impl Fn(Vec<Q>) -> F)
    where
        F: Future<Output = Result<Vec<A>>> + Send + 'static,
    {
        while let Some(batch) = self.next_batch(part) {
            let (questions, replies): (Vec<_>, Vec<_>) = batch.into_iter().unzip();
            // In a task of its own, so that a panic fails one batch and not the partition for good.
            match tokio::spawn(answer(questions)).await {
                Ok(Ok(answers)) => {
                    for (reply, answer) in replies.into_iter().zip(answers) {
                        let _ = reply.send(Ok(answer));
                    }
                }
                Ok(Err(error)) => {
                    for reply in replies {
                        let _ = reply.send(Err(error.clone()));
                    }
                }
                Err(_) => {}
            }
        }
    }

    fn next_batch(&self, part: i64) -> Option<Questions<Q, A>> {
        let mut queues = self.lock();
        let mut batch = queues.remove(&part)?;
        batch.retain(|(_, reply)| !reply.is_closed());
        if batch.is_empty() {
            return None;
        }

        let rest = batch.split_off(batch.len().min(MOST_AT_ONCE));
        queues.insert(part, rest);
        Some(batch)
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<i64, Questions<Q, A>>> {
        self.0
            .lock()
            .expect("nothing panics with the queues locked")
    }
}
