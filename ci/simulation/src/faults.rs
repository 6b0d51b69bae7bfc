//! What happens to whole processes and to stored data, a few times a run.

use std::time::Duration;

use anyhow::Result;
use roomlog::{At, Error, Store};
use roomlog_event_store::db::sql;
use roomlog_snapshotter::{Releases, Scope, Snapshots};

use crate::bugs::Bug;
use crate::cluster::{self, Cluster};
use crate::game::Build;
use crate::link::Link;
use crate::mix::Ingredient;
use crate::process::{PACE, Process, app};
use crate::world::{CRYPT, TOWER, World};

/// A fault is the likelier the more often it is here.
const FAULTS: [Ingredient; 11] = {
    use Ingredient::*;
    [
        Crashes,
        Crashes,
        Crashes,
        CutOffs,
        CutOffs,
        CutOffs,
        VersionChanges,
        VersionChanges,
        DamagedSnapshots,
        Rebuilds,
        WrongClocks,
    ]
};

pub async fn disturb(cluster: &Cluster, link: &Link, store: &Store) -> Result<()> {
    let world = &cluster.world;
    for round in 0.. {
        world.pause(100..700).await;
        if world.is_calm() {
            break;
        }
        // The operator too may find the database held by a process that is cut off.
        if let Err(error) = strike(cluster, link, store, round).await
            && !error.is_transient()
        {
            return Err(error.into());
        }
    }
    Ok(())
}

async fn strike(cluster: &Cluster, link: &Link, store: &Store, round: u32) -> Result<(), Error> {
    let world = &cluster.world;
    if Bug::SnapshotPastFork.is_planted() {
        return snapshot_past_fork(store).await;
    }

    let fault = world.choose(&FAULTS);
    if !world.has(fault) {
        return Ok(());
    }
    let victim = cluster.any().await;
    let note = |fault| world.note(fault, format_args!("{}", victim.link.name));
    // A process that keeps its address must not take its former self for another host.
    let address = world.choose(&[victim.link.name.to_string(), cluster::address(10 + round)]);

    match fault {
        Ingredient::Crashes => {
            note("crashes");
            cluster.kill(&victim);
            cluster.launch(&address, victim.build);
        }
        Ingredient::CutOffs => {
            note("processes cut off");
            let milliseconds = world.pick(100..2 * PACE.lease.as_millis() as u64);
            victim.link.cut_off(Duration::from_millis(milliseconds));
        }
        Ingredient::VersionChanges => {
            note("version changes");
            change_version(cluster, store, &victim, &address, round).await?;
        }
        Ingredient::DamagedSnapshots => {
            note("rounds of damage to snapshots");
            damage_snapshots(world, store).await?;
        }
        Ingredient::Rebuilds if world.has(Ingredient::Workers) => {
            note("rebuilds of a read model");
            let name = world.choose(&["activity", "rooms", "actors"]);
            let read_models = app(link, Build::Old).read_models(store)?;
            read_models.rebuild(name).await?;
        }
        Ingredient::WrongClocks => {
            note("steps of a host's clock");
            victim.link.step_clock();
        }
        _ => {}
    }
    Ok(())
}

async fn change_version(
    cluster: &Cluster,
    store: &Store,
    victim: &Process,
    address: &str,
    round: u32,
) -> Result<(), Error> {
    let build = victim.build.other();
    let cartridges = build.cartridges(cluster.world.has(Ingredient::Script));
    let snapshots = Snapshots::new(store, cartridges);
    Releases::of(&snapshots)
        .schedule(&format!("release-{round}"), &Scope::default(), None, None)
        .await?;

    victim.server.drain().await;
    cluster.kill(victim);
    cluster.launch(address, build);
    Ok(())
}

/// Cuts most of them short, or changes their last byte, or gives them another's bytes. What that
/// spoils must not depend on a secret, or twins would go different ways.
async fn damage_snapshots(world: &World, store: &Store) -> Result<(), Error> {
    let damage = world.choose(&[
        "substr(bytes, 1, length(bytes) - 8)",
        "CAST(substr(bytes, 1, length(bytes) - 1) || iif(substr(bytes, -1) = x'78', 'y', 'x') AS BLOB)",
        "(SELECT bytes FROM roomlog_snapshots ORDER BY room, position LIMIT 1)",
    ]);
    let update = format!("UPDATE roomlog_snapshots SET bytes = {damage} WHERE seq % 3 > 0");
    store.db().execute(sql(update)).await?;
    Ok(())
}

/// Stores, for a room's head, the state that the branch before had at the same seq.
async fn snapshot_past_fork(store: &Store) -> Result<(), Error> {
    let snapshots = Snapshots::new(store, Build::Old.cartridges(false));
    for room in [CRYPT, TOWER] {
        let Ok(head) = store.head(room).await else {
            continue;
        };
        let abandoned = At {
            branch: head.at.branch - 1,
            seq: head.at.seq,
        };
        if let Ok(past_fork) = snapshots.replay(&head, abandoned, &|_| {}).await {
            snapshots.save(&head, &past_fork.state).await?;
        }
    }
    Ok(())
}
