//! Choosing the rooms of a batch, and how far to take each.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};

use roomlog_core::{Error, Head, Result, RoomKey};
use roomlog_event_store::Store;

use super::boundaries;
use super::context::BuildContext;
use super::task::{Base, RoomTask};
use crate::checkpoint::{self, Checkpoint};
use crate::starting;

/// A batch takes at most this many rooms, and about this many records.
const ROOMS: usize = 512;
const RECORDS: u64 = 65_536;

/// A room that has more than this many records to undo and fold again does so in the background.
const LONG_REFOLD: u64 = 8192;

#[derive(Default)]
pub(super) struct BatchPlan {
    pub tasks: Vec<RoomTask>,
    pub long_refolds: Vec<RoomTask>,
    /// The rooms that are archived or gone, each with its checkpoint if it has one.
    pub absent: Vec<(RoomKey, Option<Checkpoint>)>,
}

/// Takes rooms from the front of the queue, and puts back those that do not fit.
pub(super) async fn next_batch(
    context: &BuildContext,
    part: i64,
    queue: &mut VecDeque<RoomKey>,
) -> Result<BatchPlan> {
    let store = &context.store;
    let keys: Vec<_> = queue.drain(..queue.len().min(ROOMS)).collect();
    let mut checkpoints = checkpoint::load(store, context.room_rows, part, &keys).await?;
    let heads = store.rooms().heads(keys.iter().copied()).await?;

    let mut plan = BatchPlan::default();
    let present: BTreeSet<_> = heads.iter().map(|head| head.room.key).collect();
    let absent = keys.into_iter().filter(|key| !present.contains(key));
    let mut records = 0;
    for (key, length) in with_lengths(context, absent.collect()).await? {
        if records > 0 && records + length > RECORDS {
            queue.push_front(key);
        } else {
            records += length;
            plan.absent.push((key, checkpoints.remove(&key.id)));
        }
    }

    let is_subscription = context.definition.is_subscription();
    for mut task in tasks_for(context, heads, &checkpoints).await? {
        if task.is_refold() && task.distance() > LONG_REFOLD && !is_subscription {
            plan.long_refolds.push(task);
        } else if records > 0 && records + task.distance() > RECORDS {
            queue.push_front(task.key());
        } else {
            records += task.distance();
            cut_to_fit(store, &mut task).await?;
            plan.tasks.push(task);
        }
    }
    Ok(plan)
}

/// A build across rooms reads an archived room's kept rows, which grow with its records. For any
/// other, the lengths are 0.
async fn with_lengths(
    context: &BuildContext,
    absent: Vec<RoomKey>,
) -> Result<BTreeMap<RoomKey, u64>> {
    let mut lengths: BTreeMap<_, _> = absent.iter().map(|key| (*key, 0)).collect();
    if context.definition.across.is_some() {
        for marker in context.store.rooms().markers_of(absent).await? {
            lengths.insert(marker.room.key, marker.position);
        }
    }
    Ok(lengths)
}

/// A task for each of the rooms that is not up to date.
pub(super) async fn tasks_for(
    context: &BuildContext,
    heads: Vec<Head>,
    checkpoints: &HashMap<i64, Checkpoint>,
) -> Result<Vec<RoomTask>> {
    let definition = &context.definition;
    let mut tasks = Vec::new();
    for head in heads {
        let checkpoint = checkpoints.get(&head.room.key.id);
        let is_empty = head.position == 0 && checkpoint.is_none();
        if is_empty || !definition.reads(&head.room) {
            continue;
        }
        let Some(mut task) = RoomTask::new(head, definition.follows, checkpoint) else {
            continue;
        };
        if let (Base::Stale, Some(since)) = (task.base, context.since) {
            task.done = starting::records_until(&context.store, &task.head, since).await?;
        }
        tasks.push(task);
    }

    find_trees(&context.store, &mut tasks).await?;
    Ok(tasks)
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
            Ok(tree) => task.follow(tree),
            Err(Error::Unreadable { place, cause, .. }) => task.park(task.done, place, &cause),
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// Ends a task that is too long for one batch with the commit that crosses the limit.
pub(super) async fn cut_to_fit(store: &Store, task: &mut RoomTask) -> Result<()> {
    if task.records() <= RECORDS {
        return Ok(());
    }

    let cut = task.done + RECORDS;
    task.until = match boundaries::commit_around(store, task, cut).await? {
        Some(commit) => commit.end.min(task.total),
        None => cut,
    };
    Ok(())
}
