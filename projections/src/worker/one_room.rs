//! Bringing one room up to date in one build, with no lease.

use std::time::Duration;

use roomlog_core::{Cartridges, Result, Room, RoomKey};
use roomlog_event_store::db::IDLE_LIMIT;

use super::context::BuildContext;
use super::{batch, plan, update};
use crate::builds::catalog::{self, Build};
use crate::builds::lifecycle;
use crate::checkpoint::{self, Identity};
use crate::handle::Projections;

/// Takes a room as far as it can go in each per-room read model of this binary.
pub(crate) async fn catch_up(
    projections: &Projections,
    cartridges: &Cartridges,
    room: &Room,
) -> Result<()> {
    let store = &projections.store;
    for definition in projections.definitions.iter() {
        if !definition.keeps_rows_of(room) {
            continue;
        }
        let is_own = |build: &Build| build.is_of(definition);
        if !catalog::all(store.db()).await?.iter().any(is_own) {
            lifecycle::register(store.db(), definition, store.now()).await?;
        }

        // The oldest is the one in use.
        if let Some(build) = catalog::all(store.db()).await?.into_iter().find(is_own) {
            let commits = &projections.commits;
            let context = BuildContext::new(store, commits, cartridges, definition, &build)?;
            while step(&context, &build, room.key).await? {}
        }
    }
    Ok(())
}

/// Returns whether there may be more to do.
async fn step(context: &BuildContext, build: &Build, room: RoomKey) -> Result<bool> {
    let store = &context.store;
    let identity = || checkpoint::select_identity(context.room_rows, room);
    let seen: Vec<Identity> = store.db().read(identity()).await?;

    let mut checkpoints = checkpoint::load(store, context.room_rows, room.part, &[room]).await?;
    for checkpoint in checkpoints.values_mut() {
        checkpoint.retry_in = checkpoint.retry_in.map(|_| Duration::ZERO);
    }
    let heads = store.rooms().heads([room]).await?;
    let Some(mut task) = plan::tasks_for(context, heads, &checkpoints).await?.pop() else {
        return Ok(false);
    };
    if !task.is_refold() {
        plan::cut_to_fit(store, &mut task).await?;
    }
    let finished = batch::project(context, room.part, vec![task])
        .await?
        .remove(0);

    let mut transaction = store.db().begin(IDLE_LIMIT).await?;
    if !store.deletions().hold_off(&mut transaction, room).await? {
        transaction.rollback().await?;
        return Ok(false);
    }

    // A worker may have moved the rows meanwhile, or may be about to.
    transaction.interrupt_in(&build.job(), room.part).await?;
    if transaction.fetch::<Identity>(identity()).await? != seen {
        transaction.rollback().await?;
        return Ok(true);
    }
    update::write(context, &mut transaction, room.part, &[finished.update]).await?;
    transaction.commit().await?;
    Ok(finished.goes_on)
}
