//! What happens to whole processes and to stored data, a few times a run.

use std::time::Duration;

use anyhow::Result;
use roomlog::{At, Error, Store};
use roomlog_event_store::db::sql;
use roomlog_snapshotter::{Releases, Scope, Snapshots};

use crate::cluster::{Cluster, PACE, read_models};
use crate::game::Build;
use crate::world::{Bug, ROOMS, World};

pub async fn disturb(world: &World, cluster: &Cluster, store: &Store) -> Result<()> {
    for round in 0.. {
        world.pause(200..1200).await;
        if world.is_calm() {
            break;
        }
        // The operator too may find the database held by a process that is cut off.
        if let Err(error) = strike(world, cluster, store, round).await
            && !error.is_transient()
        {
            return Err(error.into());
        }
    }
    Ok(())
}

async fn strike(world: &World, cluster: &Cluster, store: &Store, round: u32) -> Result<(), Error> {
    if world.bug == Some(Bug::SnapshotPastFork) {
        return snapshot_past_fork(store).await;
    }

    let processes = cluster.processes();
    if processes.is_empty() {
        return Ok(());
    }
    let victim = world.choose(&processes);
    let note = |fault| world.note(fault, format_args!("{}", victim.link.name));
    // A process that keeps its address must not take its former self for another host.
    let address = world.choose(&[victim.link.name.to_string(), format!("host-{}", 10 + round)]);

    match world.pick(0..10) {
        0..3 => {
            note("crashes");
            cluster.kill(&victim);
            cluster.launch(&address, victim.build);
        }
        3..6 => {
            note("processes cut off");
            let milliseconds = world.pick(100..2 * PACE.lease.as_millis() as u64);
            victim.link.cut_off(Duration::from_millis(milliseconds));
        }
        6 | 7 => {
            note("version changes");
            let build = victim.build.other();
            let release = format!("release-{round}");
            let snapshots = Snapshots::new(store, build.cartridges());
            Releases::of(&snapshots)
                .schedule(&release, &Scope::default(), None, None)
                .await?;
            victim.host.drain().await;
            cluster.kill(&victim);
            cluster.launch(&address, build);
        }
        8 => {
            note("rounds of damage to snapshots");
            damage_snapshots(world, store).await?;
        }
        _ => {
            note("rebuilds of a read model");
            let name = world.choose(&["activity", "rooms"]);
            read_models(store).rebuild(name).await?;
        }
    }
    Ok(())
}

/// Cuts most of them short, or changes their last byte, or gives them another's bytes.
async fn damage_snapshots(world: &World, store: &Store) -> Result<(), Error> {
    let damage = world.choose(&[
        "substr(bytes, 1, length(bytes) - 8)",
        "CAST(substr(bytes, 1, length(bytes) - 1) || 'x' AS BLOB)",
        "(SELECT min(bytes) FROM roomlog_snapshots)",
    ]);
    let update = format!("UPDATE roomlog_snapshots SET bytes = {damage} WHERE seq % 3 > 0");
    store.db().execute(sql(update)).await?;
    Ok(())
}

/// Stores, for a room's head, the state that the branch before had at the same seq.
async fn snapshot_past_fork(store: &Store) -> Result<(), Error> {
    let snapshots = Snapshots::new(store, Build::Old.cartridges());
    for room in ROOMS {
        let head = store.head(room).await?;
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
