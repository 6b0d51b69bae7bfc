//! Holds what clients were told, and what was derived, against the journal.

mod derived;
mod journal;
mod removal;
mod secrets;
mod timers;

use anyhow::Result;
use roomlog::{Projections, Store};

use crate::mix::Ingredient;
use crate::model::RoomModel;
use crate::world::{TOWER, World};

/// Those that are not deleted.
pub fn remaining_rooms(world: &World) -> Vec<&'static str> {
    let mut rooms = world.rooms().to_vec();
    rooms.retain(|room| *room != TOWER || !world.has(Ingredient::Deletion));
    rooms
}

async fn read_rooms(world: &World, store: &Store) -> Result<Vec<RoomModel>> {
    let mut models = Vec::new();
    for room in remaining_rooms(world) {
        models.push(RoomModel::read(store, room).await?);
    }
    Ok(models)
}

/// What hosts must have done by themselves before they slept. A later command would hide a lapse.
pub async fn work_is_done(world: &World, store: &Store, read_models: &Projections) -> Result<()> {
    let models = read_rooms(world, store).await?;
    for model in &models {
        timers::every_timer_fired(model, world)?;
    }
    if !world.has(Ingredient::Workers) {
        return Ok(());
    }

    for model in &models {
        derived::rows_equal_journal(model, read_models).await?;
        if world.has(Ingredient::Subscription) {
            derived::each_record_was_delivered(model, &world.history())?;
        }
    }
    derived::totals_equal_journals(&models, read_models).await
}

pub async fn promises_are_kept(world: &World, store: &Store) -> Result<()> {
    let history = std::mem::take(&mut *world.history());
    journal::one_writer_a_room(&history)?;
    journal::is_intact(store, &history).await?;

    for model in read_rooms(world, store).await? {
        journal::commands_are_stored_as_told(&model, &history)?;
        timers::records_go_by_the_databases_clock(&model, &history)?;
        timers::no_timer_is_early_or_applied_twice(&model, world)?;
        secrets::players_get_only_tokens(&model, &history)?;
        secrets::views_are_what_may_be_seen(&model, &history)?;
        secrets::previews_are_what_may_be_seen(&model, &history)?;
        secrets::explored_cells_stay(&model, &history)?;
        secrets::intents_go_by_what_was_seen(&model, &history, world)?;
        removal::only_erased_texts_are_gone(&model, &history, world, store).await?;
        derived::snapshots_equal_replay(&model, store).await?;
    }
    if world.has(Ingredient::Deletion) {
        removal::nothing_is_left_of(TOWER, &history, store).await?;
    }
    Ok(())
}
