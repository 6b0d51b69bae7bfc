//! Working through many rooms of one partition by a few queries. A batch is one transaction.

use std::collections::VecDeque;
use std::sync::Arc;

use roomlog_core::{Result, RoomKey};
use roomlog_event_store::Progress;

use super::background::Background;
use super::context::BuildContext;
use super::room::{ProjectedRoom, RoomFailure};
use super::task::{Base, RoomTask};
use super::update::{self, RoomUpdate};
use super::{absent, boundaries, deliver, plan, project};

/// What a batch leaves to do.
pub(super) struct BatchOutput {
    pub updates: Vec<RoomUpdate>,
    pub background: Vec<(RoomKey, Background<Finished>)>,
}

/// A task that has been run.
pub(super) struct Finished {
    pub update: RoomUpdate,
    pub room: RoomKey,
    pub records: u64,
    /// Whether the room needs another task straight after this one.
    pub goes_on: bool,
}

impl Finished {
    /// `update` lacks only the room and its checkpoint.
    pub fn new(task: RoomTask, update: RoomUpdate) -> Self {
        let room = task.key();
        Self {
            room,
            records: task.records(),
            goes_on: task.goes_on(),
            update: RoomUpdate {
                room: room.id,
                checkpoint: Some(task.into_checkpoint()),
                ..update
            },
        }
    }
}

/// Takes rooms from the front of the queue. A room too long for one batch goes to the back.
pub(super) async fn run(
    context: &Arc<BuildContext>,
    part: i64,
    queue: &mut VecDeque<RoomKey>,
    progress: Progress<'_>,
) -> Result<BatchOutput> {
    let plan = plan::next_batch(context, part, queue).await?;

    let mut background = Vec::new();
    for task in plan.long_refolds {
        background.push((task.key(), start_refold(context, task)));
    }
    let finished = if context.definition.is_subscription() {
        deliver::rooms(context, plan.tasks, queue, &mut background).await?
    } else {
        project(context, part, plan.tasks).await?
    };

    let mut updates = absent::updates(context, part, plan.absent).await?;
    for room in finished {
        progress(room.records);
        if room.goes_on {
            queue.push_back(room.room);
        }
        updates.push(room.update);
    }
    Ok(BatchOutput {
        updates,
        background,
    })
}

/// The refold only reads, so it needs no lease. A later turn writes its outcome.
fn start_refold(context: &Arc<BuildContext>, task: RoomTask) -> Background<Finished> {
    let own = context.clone();
    Background::start(context.store.feed(), async move {
        let _permit = own.permits.acquire().await;
        let part = task.key().part;
        Ok(project(&own, part, vec![task]).await?.remove(0))
    })
}

/// A room that fails is run again, up to the commit before the failure, since its rows are half
/// changed.
pub(super) async fn project(
    context: &BuildContext,
    part: i64,
    mut tasks: Vec<RoomTask>,
) -> Result<Vec<Finished>> {
    let mut finished = Vec::new();
    while !tasks.is_empty() {
        let mut cut_short = Vec::new();
        for mut room in project::run(context, part, tasks).await? {
            let update = update_of(context, &mut room);
            let mut task = room.task;
            match update {
                Ok(update) => finished.push(Finished::new(task, update)),
                Err(failure) => {
                    park(context, &mut task, failure).await?;
                    cut_short.push(task);
                }
            }
        }
        tasks = cut_short;
    }
    Ok(finished)
}

fn update_of(context: &BuildContext, room: &mut ProjectedRoom) -> Result<RoomUpdate, RoomFailure> {
    if let Some(failure) = room.failure.take() {
        return Err(failure);
    }

    let mut changes = std::mem::take(&mut room.changes);
    if room.task.replaces_all_rows() {
        update::remove_the_rest(&mut changes, &room.stored);
    }
    // A room that is made again after a fix may have the same rows, and yet other parts.
    if room.task.base != Base::Stale {
        room.stored.keep_differences(&mut changes);
    }

    let parts = update::parts_of(context, &room.task.head.room, &mut changes);
    Ok(RoomUpdate {
        parts: parts.map_err(RoomFailure::of_rows)?,
        undo: room.take_undo(),
        changes,
        ..RoomUpdate::default()
    })
}

async fn park(context: &BuildContext, task: &mut RoomTask, failure: RoomFailure) -> Result<()> {
    let RoomFailure {
        count,
        place,
        cause,
    } = failure;
    tracing::warn!(
        projection = context.definition.name,
        room = %task.head.room.name,
        place,
        cause,
        "parking a room"
    );

    let until = boundaries::commit_before(&context.store, task, count).await?;
    // A stretch may start inside a commit, and its rows may be what fails.
    if task.base == Base::Rewound && until == task.done {
        task.start_over();
        return Ok(());
    }
    task.park(until, place, &cause);
    Ok(())
}
