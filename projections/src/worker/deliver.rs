//! Handing a batch's records to a subscription.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use roomlog_core::{Error, Record, Result, RoomKey, Tree};
use roomlog_event_store::Detail;
use tokio::time::Instant;

use super::background::Background;
use super::batch::Finished;
use super::context::BuildContext;
use super::task::RoomTask;
use super::update::RoomUpdate;
use crate::consumer::Consumer;
use crate::subscription::Delivery;

/// How long a subscription may take over one record.
const HANDLING_TIME: Duration = Duration::from_secs(10);

/// Checkpoints are committed after about this long, which bounds what a crash delivers again.
const BATCH_TIME: Duration = Duration::from_secs(1);

/// A batch begins this many rooms at once.
const ROOMS_AT_ONCE: usize = 16;

/// A batch waits this long for those rooms. One that takes longer goes on in the background.
const PATIENCE: Duration = Duration::from_millis(200);

/// Returns the tasks that have ended. Those that there was no time to begin go back in the queue.
pub(super) async fn rooms(
    context: &Arc<BuildContext>,
    tasks: Vec<RoomTask>,
    queue: &mut VecDeque<RoomKey>,
    background: &mut Vec<(RoomKey, Background<Finished>)>,
) -> Result<Vec<Finished>> {
    let deadline = Instant::now() + BATCH_TIME;
    let mut tasks = tasks.into_iter();
    let mut finished = Vec::new();
    while tasks.len() > 0 && Instant::now() < deadline {
        let mut begun = Vec::new();
        for task in tasks.by_ref().take(ROOMS_AT_ONCE) {
            let room = task.key();
            let delivering = deliver(context.clone(), task);
            begun.push((room, Background::start(context.store.feed(), delivering)));
        }

        let started = Instant::now();
        for (room, mut work) in begun {
            let patience = PATIENCE.saturating_sub(started.elapsed());
            match work.take_within(patience).await {
                Some(outcome) => finished.push(outcome?),
                None => background.push((room, work)),
            }
        }
    }

    for unbegun in tasks.rev() {
        queue.push_front(unbegun.key());
    }
    Ok(finished)
}

/// Delivers the task's records in turn, and cuts it down to those that were handled.
async fn deliver(context: Arc<BuildContext>, mut task: RoomTask) -> Result<Finished> {
    let consumer = context.definition.consumer().expect("it is a subscription");
    let _permit = context.permits.acquire().await;
    let deadline = Instant::now() + BATCH_TIME;

    let mut handled = task.done;
    match deliver_room(&context, consumer, &task, &mut handled, deadline).await {
        Ok(()) => task.until = handled,
        Err(Error::Unreadable { room, place, cause }) => {
            tracing::warn!(%room, place, cause, "a subscription is parking a room");
            task.park(handled, place, &cause);
        }
        Err(error) => return Err(error),
    }
    Ok(Finished::new(task, RoomUpdate::default()))
}

/// Adds each record to `handled`, so that the count outlasts a failure.
async fn deliver_room(
    context: &BuildContext,
    consumer: &Consumer,
    task: &RoomTask,
    handled: &mut u64,
    deadline: Instant,
) -> Result<()> {
    let store = &context.store;
    let room = &task.head.room;
    let mut tree = None;
    if task.head.at.branch > 1 {
        tree = Some(store.journal().tree(&task.head).await?);
    }

    let mut pages = store.journal().pages(task.spans(), Detail::Whole);
    while let Some(page) = pages.next().await? {
        let mut records = page.records().collect::<Result<Vec<_>>>()?;
        store.texts().attach(room.key, &mut records).await?;

        for record in records {
            let delivery = Delivery {
                room: &room.name,
                cartridge: &room.cartridge,
                record: &record,
                is_on_timeline: tree
                    .as_ref()
                    .is_none_or(|tree| is_on_timeline(&record, tree)),
            };
            let handling = consumer.deliver(&context.upcasting, delivery);
            match tokio::time::timeout(HANDLING_TIME, handling).await {
                Ok(Ok(())) => {}
                Ok(Err(cause)) => return Err(room.unreadable(record.at, cause)),
                Err(_) => return Err(room.unreadable(record.at, "the subscription took too long")),
            }

            *handled += 1;
            if Instant::now() >= deadline {
                return Ok(());
            }
        }
    }
    Ok(())
}

/// A checkout is on the timeline if the room is on the branch that it opened, or on one that descends
/// from that.
fn is_on_timeline(record: &Record, tree: &Tree) -> bool {
    let head = tree.head();
    if record.checkout().is_none() {
        return tree.leads_to(record.at, head);
    }
    let branch = record.at.branch;
    head.branch == branch || tree.ancestry(head).any(|end| end.branch == branch)
}
