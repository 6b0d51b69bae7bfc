//! Time is the database's, and each timer fires once, when it is due.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};

use crate::game::Build;
use crate::history::History;
use crate::link::CLOCK_ERROR;
use crate::mix::Ingredient;
use crate::model::RoomModel;
use crate::world::World;

pub fn records_go_by_the_databases_clock(model: &RoomModel, history: &History) -> Result<()> {
    let room = model.name();
    for (id, fate) in history.fates(room) {
        let (Some(record), Some(told)) = (model.commit_of(id), fate.acknowledged.first()) else {
            continue;
        };
        let possible = fate.first_sent - CLOCK_ERROR..=told.time + CLOCK_ERROR;
        ensure!(
            possible.contains(&record.time),
            "{room}: {id} has the time {}, which is not the database's: {possible:?}",
            record.time
        );
    }
    Ok(())
}

/// A checkout can bring a timer back, but no lineage has its effect twice.
pub fn no_timer_is_early_or_applied_twice(model: &RoomModel, world: &World) -> Result<()> {
    let room = model.name();
    for tip in model.tips() {
        let mut pending = BTreeMap::new();
        for record in model.lineage(tip)? {
            let event: serde_json::Value = serde_json::from_str(&record.data)?;
            if record.kind == "roomlog.TimerSet" {
                let due: roomlog::Time = serde_json::from_value(event["due"].clone())?;
                pending.insert(format!("{} later", record.command), due);
            }

            let Some(id) = event["id"].as_str().filter(|id| id.ends_with(" later")) else {
                continue;
            };
            let due = pending.remove(id);
            ensure!(
                due.is_some(),
                "{room}: a timer was applied twice, at {}",
                record.at
            );
            // A checkout restores the time that a timer had left, by the clocks of two hosts.
            let is_due_known = record.at.branch == 1 || !world.has(Ingredient::WrongClocks);
            let is_early = is_due_known && Some(record.time) < due;
            ensure!(!is_early, "{room}: a timer was early, at {}", record.at);
        }
    }
    Ok(())
}

pub fn every_timer_fired(model: &RoomModel, world: &World) -> Result<()> {
    let room = model.name();
    for record in &model.records {
        if record.kind == "roomlog.TimerFired" {
            world.note("timers fired", format_args!("{room} {}", record.at));
        }
    }

    let state = model.replay(Build::Old, model.head.at)?;
    let pending = state.engine().timers().len();
    ensure!(pending == 0, "{room}: {pending} timers never fired");
    Ok(())
}
