//! Working through many rooms of one partition by a few queries. A batch is one transaction.

use std::collections::VecDeque;

use roomlog_core::{Result, RoomKey};
use roomlog_event_store::Progress;

use super::context::BuildContext;
use super::project::{self, RoomFailure};
use super::task::RoomTask;
use super::write::RoomUpdate;
use super::{boundaries, deliver, plan};
use crate::consumer::Consumer;
use crate::model::RowChange;

/// What a batch leaves to write.
pub(super) struct BatchOutput {
    pub updates: Vec<RoomUpdate>,
    /// The ids of the rooms to forget, since they have been archived.
    pub gone: Vec<i64>,
}

/// Takes rooms from the front of the queue. A room too long for one batch goes to the back.
pub(super) async fn run(
    context: &BuildContext,
    part: i64,
    queue: &mut VecDeque<RoomKey>,
    progress: Progress<'_>,
) -> Result<BatchOutput> {
    let plan = plan::next_batch(context, part, queue).await?;

    let mut batch = RoomBatch {
        context,
        part,
        queue,
        progress,
        updates: Vec::new(),
    };
    match context.definition.consumer() {
        Some(consumer) => batch.deliver(consumer, plan.tasks).await?,
        None => batch.project(plan.tasks).await?,
    }

    Ok(BatchOutput {
        updates: batch.updates,
        gone: plan.gone,
    })
}

struct RoomBatch<'a> {
    context: &'a BuildContext,
    part: i64,
    queue: &'a mut VecDeque<RoomKey>,
    progress: Progress<'a>,
    updates: Vec<RoomUpdate>,
}

impl RoomBatch<'_> {
    async fn deliver(&mut self, consumer: &Consumer, mut tasks: Vec<RoomTask>) -> Result<()> {
        let unbegun = deliver::deliver(self.context, consumer, &mut tasks).await?;
        for task in unbegun.iter().rev() {
            self.queue.push_front(task.key());
        }
        for task in tasks {
            self.finish(task, Vec::new());
        }
        Ok(())
    }

    /// A room that fails is run again, up to the commit before the failure, since its rows are half
    /// changed.
    async fn project(&mut self, mut tasks: Vec<RoomTask>) -> Result<()> {
        let context = self.context;
        while !tasks.is_empty() {
            let mut cut_short = Vec::new();
            for mut room in project::run(context, self.part, tasks).await? {
                let changes = room.take_changes(&context.definition.schema);
                let mut task = room.task;
                match changes {
                    Ok(changes) => self.finish(task, changes),
                    Err(failure) => {
                        self.park(&mut task, failure).await?;
                        cut_short.push(task);
                    }
                }
            }
            tasks = cut_short;
        }
        Ok(())
    }

    async fn park(&self, task: &mut RoomTask, failure: RoomFailure) -> Result<()> {
        let RoomFailure {
            count,
            place,
            cause,
        } = failure;
        tracing::warn!(
            projection = self.context.definition.name,
            room = %task.head.room.name,
            place,
            cause,
            "parking a room"
        );

        let until = boundaries::commit_before(&self.context.store, task, count).await?;
        task.park(until, place, &cause);
        Ok(())
    }

    fn finish(&mut self, task: RoomTask, changes: Vec<RowChange>) {
        (self.progress)(task.records());
        if task.goes_on() {
            self.queue.push_back(task.key());
        }
        self.updates.push(RoomUpdate {
            replaces: task.replaces,
            checkpoint: task.into_checkpoint(),
            changes,
        });
    }
}
