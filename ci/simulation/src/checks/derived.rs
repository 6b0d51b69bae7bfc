//! What is made from the journal agrees with it: snapshots, read models, totals and deliveries.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use roomlog::{Projections, Query, Store};
use roomlog_core::{CHECKOUT, RoomState};
use roomlog_projections::{Activity, Actors, RoomSummaries};
use roomlog_snapshotter::Snapshots;

use crate::game::Build;
use crate::history::History;
use crate::model::RoomModel;
use crate::world::ATTIC;

pub async fn snapshots_equal_replay(model: &RoomModel, store: &Store) -> Result<()> {
    let room = model.name();
    for at in model.tips() {
        for build in Build::BOTH {
            let snapshots = Snapshots::new(store, build.cartridges(room == ATTIC));
            let loaded = snapshots.hydrate(&model.head, at, &|_| {}).await?;
            let replayed = model.replay(build, at)?;
            ensure!(
                same_state(&loaded.state, &replayed),
                "{room}: at {at}, the snapshot {:?} and its tail differs from replay",
                loaded.snapshot
            );
        }
    }
    Ok(())
}

fn same_state(one: &RoomState, other: &RoomState) -> bool {
    let json = |state: &RoomState| state.to_json().map(|json| json.to_string());
    json(one) == json(other) && one.engine() == other.engine()
}

/// Each actor's events that no checkout has undone.
fn activity(model: &RoomModel) -> Result<BTreeMap<String, u64>> {
    let mut activity = BTreeMap::new();
    for event in model.lineage(model.head.at)? {
        *activity.entry(event.actor.to_string()).or_default() += 1;
    }
    Ok(activity)
}

pub async fn rows_equal_journal(model: &RoomModel, read_models: &Projections) -> Result<()> {
    let room = model.name();
    let query = Query {
        room: Some(room.to_string()),
        ..Query::default()
    };

    let activity = activity(model)?;
    let rows = read_models.rows::<Activity>(&query).await?.rows;
    let projected: BTreeMap<_, _> = rows
        .into_iter()
        .map(|row| (row.key, row.data.events))
        .collect();
    ensure!(
        projected == activity,
        "{room}: a timeline's read model is {projected:?}, not {activity:?}"
    );

    let checkouts = model
        .records
        .iter()
        .filter(|record| record.kind == CHECKOUT)
        .count() as u64;
    let mut counted = Vec::new();
    if model.head.position > 0 {
        counted.push((model.head.position - checkouts, checkouts));
    }
    let rows = read_models.rows::<RoomSummaries>(&query).await?.rows;
    let projected: Vec<_> = rows
        .iter()
        .map(|row| (row.data.events, row.data.checkouts))
        .collect();
    ensure!(
        projected == counted,
        "{room}: a journal's read model is {projected:?}, not {counted:?}"
    );
    Ok(())
}

#[derive(Debug, Default, PartialEq)]
struct Total {
    events: u64,
    rooms: u64,
}

/// `models` are of all the rooms that are not deleted.
pub async fn totals_equal_journals(models: &[RoomModel], read_models: &Projections) -> Result<()> {
    let mut counted: BTreeMap<String, Total> = BTreeMap::new();
    for model in models {
        for (actor, events) in activity(model)? {
            let total = counted.entry(actor).or_default();
            total.events += events;
            total.rooms += 1;
        }
    }

    let mut totalled = BTreeMap::new();
    for row in read_models.totals::<Actors>(&Query::default()).await?.rows {
        let total = Total {
            events: row.data.events,
            rooms: row.data.rooms,
        };
        totalled.insert(row.data.actor, total);
    }
    ensure!(
        totalled == counted,
        "the totals are {totalled:?}, not {counted:?}"
    );
    Ok(())
}

/// At least once, and none before an earlier one.
pub fn each_record_was_delivered(model: &RoomModel, history: &History) -> Result<()> {
    let room = model.name();
    let mut reached = 0;
    for delivery in history
        .deliveries
        .iter()
        .filter(|delivery| delivery.room == room)
    {
        let position = delivery.position;
        ensure!(
            position <= reached + 1,
            "{room}: record {} was not delivered in its turn",
            reached + 1
        );
        reached = reached.max(position);

        let stored = model.records.get(position as usize - 1);
        ensure!(
            stored.is_some_and(|record| record.hash == delivery.hash),
            "{room}: what was delivered as record {position} is not stored"
        );
    }
    ensure!(
        reached == model.head.position,
        "{room}: record {} was not delivered",
        reached + 1
    );
    Ok(())
}
