//! Handing a batch's records to a subscription.

use std::time::Duration;

use roomlog_core::{Error, Result};
use roomlog_event_store::{Detail, Store};
use tokio::time::Instant;

use super::task::Task;
use crate::projection::Upcasting;
use crate::subscription::{Consumer, Delivery};

/// How long a subscription may take over one record.
const HANDLING_TIME: Duration = Duration::from_secs(10);

/// Checkpoints are committed after about this long, which bounds what a crash delivers again.
const BATCH_TIME: Duration = Duration::from_secs(1);

/// Delivers each task's records in turn, and cuts the task down to those that were handled.
/// Takes out and returns the tasks that there was no time to begin.
pub(super) async fn deliver(
    store: &Store,
    consumer: &Consumer,
    upcasting: &Upcasting,
    tasks: &mut Vec<Task>,
) -> Result<Vec<Task>> {
    let deadline = Instant::now() + BATCH_TIME;
    for nth in 0..tasks.len() {
        if Instant::now() >= deadline {
            return Ok(tasks.split_off(nth));
        }
        let task = &mut tasks[nth];
        let mut handled = task.done;
        match room(store, consumer, upcasting, task, &mut handled, deadline).await {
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

async fn room(
    store: &Store,
    consumer: &Consumer,
    upcasting: &Upcasting,
    task: &Task,
    handled: &mut u64,
    deadline: Instant,
) -> Result<()> {
    let (mut pages, room) = (
        store.journal().pages(task.spans(), Detail::Whole),
        &task.head.room,
    );
    while let Some(page) = pages.next().await? {
        let mut records = page.records().collect::<Result<Vec<_>>>()?;
        store.texts().attach(room.key, &mut records).await?;
        for record in records {
            let outcome = tokio::time::timeout(
                HANDLING_TIME,
                consumer.deliver(
                    upcasting,
                    Delivery {
                        room: &room.name,
                        record: &record,
                    },
                ),
            )
            .await;
            outcome
                .unwrap_or_else(|_| Err("the subscription took too long".into()))
                .map_err(|cause| room.unreadable(record.at, cause))?;
            *handled += 1;
            if Instant::now() >= deadline {
                return Ok(());
            }
        }
    }
    Ok(())
}
