//! Verifying a database's partitions, a few at a time.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use roomlog_core::{Error, Result};
use roomlog_event_store::{Progress, Store, StrayRoom};
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::findings::{AuditFindings, PROBLEMS_LISTED};
use super::partition::{PartitionTask, SharedContext};
use super::prefix::Prefixes;
use super::report::Problem;

/// Keeps two cores busy while one task waits for the database, and leaves connections for others.
const PARTITIONS_AT_ONCE: usize = 3;
const PROGRESS_EVERY: Duration = Duration::from_millis(100);

/// Verifies one room, or else all. `prefixes` is what the anchor says of them.
pub(super) async fn verify_database(
    context: SharedContext,
    room: Option<&str>,
    prefixes: Prefixes,
    progress: Progress<'_>,
) -> Result<AuditFindings> {
    let context = Arc::new(context);
    let tasks = match room {
        Some(room) => {
            let key = context.store.key(room);
            vec![PartitionTask::for_room(context.clone(), key, prefixes)]
        }
        None => task_per_partition(&context, prefixes),
    };
    let mut findings = run_tasks(tasks, &context, progress).await?;

    if let Some(room) = room {
        // Only the caller knows the name of a room whose row is gone.
        for problem in &mut findings.problems {
            if problem.room.is_none() {
                problem.room = Some(room.into());
            }
        }
    } else {
        report_strays(&context.store, &mut findings).await?;
    }
    Ok(findings)
}

fn task_per_partition(context: &Arc<SharedContext>, prefixes: Prefixes) -> Vec<PartitionTask> {
    let mut by_part = BTreeMap::<i64, Prefixes>::new();
    for (name, prefix) in prefixes {
        let part = context.store.key(&name).part;
        by_part.entry(part).or_default().insert(name, prefix);
    }

    let mut tasks = Vec::new();
    for part in 0..i64::from(context.store.partitions()) {
        let prefixes = by_part.remove(&part).unwrap_or_default();
        tasks.push(PartitionTask::for_partition(
            context.clone(),
            part,
            prefixes,
        ));
    }
    tasks
}

async fn run_tasks(
    tasks: Vec<PartitionTask>,
    context: &SharedContext,
    progress: Progress<'_>,
) -> Result<AuditFindings> {
    let mut findings = AuditFindings::default();
    let mut waiting = tasks.into_iter();
    let mut running = JoinSet::new();
    loop {
        while running.len() < PARTITIONS_AT_ONCE
            && let Some(task) = waiting.next()
        {
            running.spawn(task.verify());
        }
        if running.is_empty() {
            return Ok(findings);
        }

        if let Ok(Some(joined)) = timeout(PROGRESS_EVERY, running.join_next()).await {
            let outcome = joined.map_err(|stopped| Error::Unavailable(stopped.to_string()))?;
            findings.add(outcome?);
        }
        progress(context.records_read.swap(0, Ordering::Relaxed));
    }
}

/// Rooms and records in partitions that the database does not have. A search might find them.
async fn report_strays(store: &Store, findings: &mut AuditFindings) -> Result<()> {
    for StrayRoom { name, part } in store.inspector().strays(PROBLEMS_LISTED).await? {
        let cause = format!("there are rows in partition {part}, which does not exist");
        findings.report(Problem::new(name.as_deref(), None, cause));
    }
    Ok(())
}
