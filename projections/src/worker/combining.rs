//! Running a build's combiner between its turns.

use std::sync::Arc;
use std::time::Duration;

use roomlog_core::Result;
use roomlog_event_store::Cursor;

use super::background::Background;
use super::context::BuildContext;
use crate::across::combiner::{Combined, Combiner};

/// A step waits this long for the combiner. One that takes longer goes on in the background.
const PATIENCE: Duration = Duration::from_millis(100);

#[derive(Debug, Default)]
pub(super) struct Combining {
    running: Option<Background<Combined>>,
    has_run: bool,
    /// The feeds' ends, if the build was at them when the running combiner began.
    began_at: Option<Vec<Cursor>>,
    /// The same for the last one that took all of the queue.
    done_at: Option<Vec<Cursor>>,
}

impl Combining {
    /// Combines what has been queued so far. None if that is still under way.
    ///
    /// `resting_at` has the feeds' ends if the build is at them, and this step has queued nothing.
    pub async fn step(
        &mut self,
        context: &Arc<BuildContext>,
        is_starting: bool,
        resting_at: Option<&[Cursor]>,
    ) -> Result<Option<Combined>> {
        if context.definition.across.is_none() {
            return Ok(Some(Combined::All));
        }
        if resting_at.is_none() {
            self.began_at = None;
            self.done_at = None;
        }

        // One that an earlier step began says nothing of what has been queued since.
        let is_done =
            |done_at: &Option<Vec<Cursor>>| done_at.is_some() && done_at.as_deref() == resting_at;
        if let Some(running) = &mut self.running {
            // A worker that is woken cannot rest, so it is only woken for what it waits for.
            let outcome = if is_done(&self.done_at) {
                running.peek_within(Duration::ZERO).await
            } else {
                running.try_take()
            };
            outcome.map(|outcome| self.end(outcome)).transpose()?;
        }

        if self.running.is_none() {
            let work = combine(context.clone(), is_starting, !self.has_run);
            self.has_run = true;
            self.began_at = resting_at.map(<[Cursor]>::to_vec);
            let running = self
                .running
                .insert(Background::start(context.store.feed(), work));
            let outcome = if is_done(&self.done_at) {
                running.peek_within(PATIENCE).await
            } else {
                running.take_within(PATIENCE).await
            };
            if let Some(outcome) = outcome {
                return self.end(outcome).map(Some);
            }
        }

        // With a slow database none ends in time, and the worker would else never be idle.
        Ok(is_done(&self.done_at).then_some(Combined::All))
    }

    fn end(&mut self, outcome: Result<Combined>) -> Result<Combined> {
        self.running = None;
        let took_all = matches!(outcome, Ok(Combined::All));
        self.done_at = self.began_at.take().filter(|_| took_all);
        outcome
    }
}

async fn combine(
    context: Arc<BuildContext>,
    is_starting: bool,
    is_first: bool,
) -> Result<Combined> {
    let across = context
        .definition
        .across
        .as_ref()
        .expect("it is across rooms");
    let combiner = Combiner {
        db: context.store.db(),
        build: context.build,
        schema: &context.definition.schema,
        puts_off_fold: is_starting,
        retries: is_first,
    };
    let combined = combiner.run(&across.rule).await;
    context.commits.notify_all();
    combined
}
