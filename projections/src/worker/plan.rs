//! Choosing the rooms of a batch, and how far to take each.

use std::collections::{BTreeSet, HashMap, VecDeque};

use roomlog_core::{Error, Head, Result, RoomKey};
use roomlog_event_store::Store;

use super::boundaries;
use super::context::BuildContext;
use super::task::RoomTask;
use crate::checkpoint::{self, Checkpoint};
use crate::definition::Definition;

/// A batch takes at most this many rooms, and about this many records.
const ROOMS: usize = 512;
const RECORDS: u64 = 65_536;

/// A room that is redone takes a batch of up to this many records, so that readers see its old rows
/// or its new ones. More would risk outlasting the lease.
const REDONE_RECORDS: u64 = 2_000_000;

pub(super) struct BatchPlan {
    pub tasks: Vec<RoomTask>,
    /// The ids of the rooms to forget, since they have been archived.
    pub gone: Vec<i64>,
}

/// Takes rooms from the front of the queue, and puts back those that do not fit.
pub(super) async fn next_batch(
    context: &BuildContext,
    part: i64,
    queue: &mut VecDeque<RoomKey>,
) -> Result<BatchPlan> {
    let BuildContext {
        store, definition, ..
    } = context;
    let keys: Vec<_> = queue.drain(..queue.len().min(ROOMS)).collect();
    let checkpoints = checkpoint::load(store, context.build, part, &keys).await?;
    let heads = store.rooms().heads(keys).await?;
    let gone = rooms_to_forget(definition, &checkpoints, &heads);

    let mut tasks = Vec::new();
    let mut records = 0;
    for head in heads {
        if !definition.reads(&head.room) {
            continue;
        }
        let checkpoint = checkpoints.get(&head.room.key.id);
        let Some(task) = RoomTask::new(head, definition.follows, checkpoint) else {
            continue;
        };

        // A room that fits in one batch is never split over two, so readers see it redone at once.
        if records > 0 && records + task.records() > RECORDS {
            queue.push_front(task.key());
        } else {
            records += task.records();
            tasks.push(task);
        }
    }

    find_trees(store, &mut tasks).await?;
    for task in &mut tasks {
        cut_to_fit(store, task).await?;
    }
    Ok(BatchPlan { tasks, gone })
}

/// Those that have a checkpoint and no head.
fn rooms_to_forget(
    definition: &Definition,
    checkpoints: &HashMap<i64, Checkpoint>,
    heads: &[Head],
) -> Vec<i64> {
    let present: BTreeSet<_> = heads.iter().map(|head| head.room.key.id).collect();

    let mut gone = Vec::new();
    for (id, checkpoint) in checkpoints {
        // A subscription remembers an archived room, or a restore would deliver it all again.
        let is_remembered = definition.is_subscription() && checkpoint.attempts == 0;
        if !present.contains(id) && !is_remembered {
            gone.push(*id);
        }
    }
    gone
}

async fn find_trees(store: &Store, tasks: &mut [RoomTask]) -> Result<()> {
    let branched: Vec<_> = tasks
        .iter_mut()
        .filter(|task| task.crosses_branches)
        .collect();
    let heads: Vec<_> = branched.iter().map(|task| task.head.clone()).collect();
    let trees = store.journal().trees(&heads).await?;

    for (task, tree) in branched.into_iter().zip(trees) {
        match tree {
            Ok(tree) => task.tree = Some(tree),
            Err(Error::Unreadable { place, cause, .. }) => task.park(task.done, place, &cause),
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// Ends a task that is too long for one batch with the commit that crosses the limit.
async fn cut_to_fit(store: &Store, task: &mut RoomTask) -> Result<()> {
    let limit = if task.replaces {
        REDONE_RECORDS
    } else {
        RECORDS
    };
    if task.records() <= limit {
        return Ok(());
    }

    let cut = task.done + limit;
    task.until = match boundaries::commit_around(store, task, cut).await? {
        Some(commit) => commit.end.min(task.total),
        None => cut,
    };
    Ok(())
}
