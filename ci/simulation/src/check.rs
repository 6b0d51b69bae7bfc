//! Holds what clients were told, and what was derived, against the journal.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use roomlog::{Query, Store};
use roomlog_audit::proof::{VerifyOptions, verify};
use roomlog_core::{CHECKOUT, RoomState};
use roomlog_event_store::{Until, run_worker};
use roomlog_projections::{Activity, Projector, RoomSummaries};
use roomlog_snapshotter::Snapshots;
use tokio::time::timeout;

use crate::cluster::{PACE, read_models};
use crate::game::Build;
use crate::history::{History, SeenAppend};
use crate::model::RoomModel;
use crate::world::{ROOMS, World};

pub async fn promises(world: &World, store: &Store) -> Result<()> {
    let history = std::mem::take(&mut *world.history());
    one_writer_a_room(&history)?;

    let verified = verify(store, &VerifyOptions::default(), &|_| {}).await?;
    ensure!(
        verified.intact,
        "the journal has a gap or a broken link: {:?}",
        verified.problems
    );

    let mut projector = Projector::new(&read_models(store), &Build::New.cartridges(), PACE);
    let catching_up = run_worker(store.feed(), &mut projector, PACE, Until::Idle, &|_| {});
    timeout(20 * PACE.lease, catching_up)
        .await
        .context("the read models never catch up")??;

    for room in ROOMS {
        let model = RoomModel::read(store, room).await?;
        commands_are_stored_as_told(&model, &history)?;
        no_timer_is_applied_twice(&model)?;
        every_timer_fired(&model, world)?;
        views_equal_replay(&model, &history)?;
        snapshots_equal_replay(&model, store).await?;
        read_models_equal_journal(&model, store).await?;
    }
    Ok(())
}

fn one_writer_a_room(history: &History) -> Result<()> {
    ensure!(
        !history.appends.is_empty(),
        "no append was seen: has its statement changed?"
    );
    for SeenAppend { writer, owner } in &history.appends {
        ensure!(
            owner.as_deref() == Some(writer),
            "a room had two writers: {writer} appended while {owner:?} owned it"
        );
    }
    Ok(())
}

fn commands_are_stored_as_told(model: &RoomModel, history: &History) -> Result<()> {
    let room = model.name();
    let mut stored = BTreeMap::new();
    for last in model.records.iter().filter(|record| record.ends_commit()) {
        let id = last.command.as_str();
        let earlier = stored.insert(id, last.at);
        ensure!(earlier.is_none(), "{room}: {id} was applied twice");
    }

    for (id, fate) in history.fates(room) {
        let at = stored.get(id);
        ensure!(
            fate.acknowledged.iter().all(|told| Some(told) == at),
            "{room}: {id} is lost: {fate:?}, stored at {at:?}"
        );
        if at.is_none() {
            continue;
        }

        let added = events_added_by(model, id);
        ensure!(
            added == fate.events,
            "{room}: {id} added {added} events, not {}",
            fate.events
        );
        let refused = fate.acknowledged.is_empty() && !fate.in_doubt;
        ensure!(
            !refused,
            "{room}: {id} was only ever refused, and is stored at {at:?}"
        );
    }
    Ok(())
}

fn events_added_by(model: &RoomModel, id: &str) -> usize {
    let id_in_payload = format!("{id:?},");
    model
        .records
        .iter()
        .filter(|record| record.command == id && record.kind == "Added")
        .filter(|record| record.data.contains(&id_in_payload))
        .count()
}

/// A checkout can bring a timer back, but no lineage has its effect twice.
fn no_timer_is_applied_twice(model: &RoomModel) -> Result<()> {
    let room = model.name();
    for tip in model.tips() {
        let mut fired = BTreeSet::new();
        for event in model.lineage(tip)?.filter(|event| event.kind == "Added") {
            if let Some((timer, _)) = event.data.split_once(" later") {
                ensure!(
                    fired.insert(timer),
                    "{room}: a timer was applied twice on branch {}",
                    tip.branch
                );
            }
        }
    }
    Ok(())
}

fn every_timer_fired(model: &RoomModel, world: &World) -> Result<()> {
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

fn views_equal_replay(model: &RoomModel, history: &History) -> Result<()> {
    let room = model.name();
    for seen in history.views.iter().filter(|seen| seen.room == room) {
        let at = seen.frame.at;
        let view = &seen.frame.view;
        let replayed = model.replay(seen.build, at)?.to_json()?;
        // A player's view has `null` where a GM's has the secret.
        ensure!(
            view.get() == format!("[{replayed},null]"),
            "{room}: the view at {at} differs from replay: {view}"
        );
    }
    Ok(())
}

async fn snapshots_equal_replay(model: &RoomModel, store: &Store) -> Result<()> {
    let room = model.name();
    for at in model.tips() {
        for build in Build::BOTH {
            let snapshots = Snapshots::new(store, build.cartridges());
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

async fn read_models_equal_journal(model: &RoomModel, store: &Store) -> Result<()> {
    let room = model.name();
    let read_models = read_models(store);
    let query = Query {
        room: Some(room.to_string()),
        ..Query::default()
    };

    let mut activity = BTreeMap::new();
    for event in model.lineage(model.head.at)? {
        *activity.entry(event.actor.to_string()).or_default() += 1;
    }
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
    let counted = [(model.head.position - checkouts, checkouts)];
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
