//! Handing a batch's records to a subscription.

use std::time::Duration;

use roomlog_core::{Error, Record, Result, Tree};
use roomlog_event_store::Detail;
use tokio::time::Instant;

use super::context::BuildContext;
use super::task::RoomTask;
use crate::consumer::Consumer;
use crate::subscription::Delivery;

/// How long a subscription may take over one record.
const HANDLING_TIME: Duration = Duration::from_secs(10);

/// Checkpoints are committed after about this long, which bounds what a crash delivers again.
const BATCH_TIME: Duration = Duration::from_secs(1);

/// Delivers each task's records in turn, and cuts the task down to those that were handled.
/// Takes out and returns the tasks that there was no time to begin.
pub(super) async fn deliver(
    context: &BuildContext,
    consumer: &Consumer,
    tasks: &mut Vec<RoomTask>,
) -> Result<Vec<RoomTask>> {
    let deadline = Instant::now() + BATCH_TIME;
    for nth in 0..tasks.len() {
        if Instant::now() >= deadline {
            return Ok(tasks.split_off(nth));
        }

        let task = &mut tasks[nth];
        let mut handled = task.done;
        match deliver_room(context, consumer, task, &mut handled, deadline).await {
            Ok(()) => task.until = handled,
            Err(Error::Unreadable { room, place, cause }) => {
                tracing::warn!(%room, place, cause, "a subscription is parking a room");
                task.park(handled, place, &cause);
            }
            Err(error) => return Err(error),
        }
    }
    Ok(Vec::new())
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

/// A checkout is, if the room has not left the branch that it opened, or descends from it.
fn is_on_timeline(record: &Record, tree: &Tree) -> bool {
    let head = tree.head();
    if record.checkout().is_none() {
        return tree.leads_to(record.at, head);
    }
    let branch = record.at.branch;
    head.branch == branch || tree.ancestry(head).any(|end| end.branch == branch)
}
