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
    results: Results,
}

/// What the worker knows of the build's results. A build *rests* while it is at the feeds' ends and
/// queues nothing, and only a combiner that began during that rest can vouch for them.
#[derive(Debug, Default)]
enum Results {
    /// They may lack something that has been queued.
    #[default]
    Unknown,
    /// The running combiner began while the build rested at these ends.
    CatchingUp(Vec<Cursor>),
    /// The last combiner began at these ends, and took all of the queue.
    UpToDate(Vec<Cursor>),
}

impl Results {
    fn are_up_to_date(&self, resting_at: Option<&[Cursor]>) -> bool {
        match self {
            Self::UpToDate(ends) => resting_at == Some(ends.as_slice()),
            Self::Unknown | Self::CatchingUp(_) => false,
        }
    }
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
            self.results = Results::Unknown;
        }

        self.end_earlier(resting_at).await?;
        if self.running.is_none()
            && let Some(outcome) = self.begin(context, is_starting, resting_at).await
        {
            return self.end(outcome).map(Some);
        }

        // With a slow database no combiner ends in time, and the worker must still become idle.
        let is_up_to_date = self.results.are_up_to_date(resting_at);
        Ok(is_up_to_date.then_some(Combined::All))
    }

    /// Ends the combiner that an earlier step began, if it has finished. Its outcome is not this
    /// step's, since more may have been queued meanwhile.
    async fn end_earlier(&mut self, resting_at: Option<&[Cursor]>) -> Result<()> {
        let Some(running) = &mut self.running else {
            return Ok(());
        };
        // A worker that is woken cannot rest, so it is only woken for what it waits for.
        let outcome = if self.results.are_up_to_date(resting_at) {
            running.peek_within(Duration::ZERO).await
        } else {
            running.try_take()
        };
        if let Some(outcome) = outcome {
            self.end(outcome)?;
        }
        Ok(())
    }

    /// Starts a combiner, and returns its outcome if it finishes within [`PATIENCE`].
    async fn begin(
        &mut self,
        context: &Arc<BuildContext>,
        is_starting: bool,
        resting_at: Option<&[Cursor]>,
    ) -> Option<Result<Combined>> {
        let work = combine(context.clone(), is_starting, !self.has_run);
        self.has_run = true;
        let started = Background::start(context.store.feed(), work);
        let running = self.running.insert(started);

        if self.results.are_up_to_date(resting_at) {
            return running.peek_within(PATIENCE).await;
        }
        if let Some(ends) = resting_at {
            self.results = Results::CatchingUp(ends.to_vec());
        }
        running.take_within(PATIENCE).await
    }

    fn end(&mut self, outcome: Result<Combined>) -> Result<Combined> {
        self.running = None;
        let took_all = matches!(outcome, Ok(Combined::All));
        self.results = match std::mem::take(&mut self.results) {
            Results::CatchingUp(ends) | Results::UpToDate(ends) if took_all => {
                Results::UpToDate(ends)
            }
            _ => Results::Unknown,
        };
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
