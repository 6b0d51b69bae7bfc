//! Running a build's combiner between its turns.

use std::sync::Arc;
use std::time::Duration;

use roomlog_core::Result;

use super::background::Background;
use super::context::BuildContext;
use crate::across::combiner::{Combined, Combiner};

/// A step waits this long for the combiner. One that takes longer goes on in the background.
const PATIENCE: Duration = Duration::from_millis(100);

#[derive(Debug, Default)]
pub(super) struct Combining {
    running: Option<Background<Combined>>,
    has_run: bool,
}

impl Combining {
    /// Combines what has been queued so far. None if that is still under way.
    pub async fn step(
        &mut self,
        context: &Arc<BuildContext>,
        is_starting: bool,
    ) -> Result<Option<Combined>> {
        if context.definition.across.is_none() {
            return Ok(Some(Combined::All));
        }
        // One that an earlier step began says nothing of what has been queued since.
        if let Some(earlier) = &mut self.running {
            let Some(outcome) = earlier.try_take() else {
                return Ok(None);
            };
            self.running = None;
            outcome?;
        }

        let work = combine(context.clone(), is_starting, !self.has_run);
        self.has_run = true;
        let running = self
            .running
            .insert(Background::start(context.store.feed(), work));
        let outcome = running.take_within(PATIENCE).await;
        if outcome.is_some() {
            self.running = None;
        }
        outcome.transpose()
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
