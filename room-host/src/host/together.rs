//! Requests that wait together go to the database together, and a lone one goes at once. A batch that is held up
//! holds up its own partition only, as an append would.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use roomlog_core::{Error, Result};
use tokio::sync::oneshot;

/// Bounds the memory and the time of one batch.
const MOST_AT_ONCE: usize = 128;

type Waiting<Q, A> = Vec<(Q, oneshot::Sender<Result<A>>)>;

/// For each partition with a batch under way, those who wait for the next.
pub(super) struct Together<Q, A>(Arc<Mutex<HashMap<i64, Waiting<Q, A>>>>);

impl<Q, A> Default for Together<Q, A> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<Q: Send + 'static, A: Send + 'static> Together<Q, A> {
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
        let under_way = {
            let mut waiting = self
                .0
                .lock()
                .expect("nothing panics with the queues locked");
            let under_way = waiting.contains_key(&part);
            waiting.entry(part).or_default().push((question, reply));
            under_way
        };
        if !under_way {
            tokio::spawn(Self(self.0.clone()).serve(part, answer));
        }
        answered
            .await
            .unwrap_or_else(|_| Err(Error::Unavailable("the load was cut short".into())))
    }

    async fn serve<F: Future<Output = Result<Vec<A>>> + Send + 'static>(
        self,
        part: i64,
        answer: impl Fn(Vec<Q>) -> F,
    ) {
        while let Some(batch) = self.next_batch(part) {
            let (questions, replies): (Vec<_>, Vec<_>) = batch.into_iter().unzip();
            // In a task of its own, so that a panic fails one batch and not the partition for good.
            match tokio::spawn(answer(questions)).await {
                Ok(Ok(answers)) => replies
                    .into_iter()
                    .zip(answers)
                    .for_each(|(reply, it)| _ = reply.send(Ok(it))),
                Ok(Err(error)) => replies
                    .into_iter()
                    .for_each(|reply| _ = reply.send(Err(error.clone()))),
                Err(_) => {}
            }
        }
    }

    fn next_batch(&self, part: i64) -> Option<Waiting<Q, A>> {
        let mut queues = self
            .0
            .lock()
            .expect("nothing panics with the queues locked");
        let mut waiting = queues.remove(&part)?;
        waiting.retain(|(_, reply)| !reply.is_closed());
        (!waiting.is_empty()).then(|| {
            queues.insert(part, waiting.split_off(waiting.len().min(MOST_AT_ONCE)));
            waiting
        })
    }
}
