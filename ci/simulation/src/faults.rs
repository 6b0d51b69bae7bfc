//! What happens to whole processes and to stored data, a few times a run.

use std::time::Duration;

use anyhow::Result;
use roomlog::Store;
use roomlog_event_store::db::sql;
use roomlog_snapshotter::{Scope, Snapshots};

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
        match strike(world, cluster, store, round).await {
            Err(error) if !error.is_transient() => return Err(error.into()),
            _ => {}
        }
    }
    Ok(())
}

async fn strike(
    world: &World,
    cluster: &Cluster,
    store: &Store,
    round: u32,
) -> Result<(), roomlog::Error> {
    if world.bug == Some(Bug::SnapshotPastFork) {
        return snapshot_past_fork(store).await;
    }
    let processes = cluster.processes();
    let Some(victim) = (!processes.is_empty()).then(|| world.choose(&processes)) else {
        return Ok(());
    };
    let note = |fault| world.note(fault, format_args!("{}", victim.link.name));
    // A process that keeps its address must not take its former self for another host.
    let address = world.choose(&[victim.link.name.to_string(), format!("host-{}", 10 + round)]);
    match world.pick(0..10) {
        0..3 => {
            note("crashes");
            cluster.kill(&victim);
            cluster.launch(address, victim.build);
        }
        3..6 => {
            note("processes cut off");
            victim.link.cut_off(Duration::from_millis(
                world.pick(100..2 * PACE.lease.as_millis() as u64),
            ));
        }
        6 | 7 => {
            note("version changes");
            let build = if victim.build == Build::Old {
                Build::New
            } else {
                Build::Old
            };
            let release = format!("release-{round}");
            roomlog_snapshotter::Releases::of(&Snapshots::new(store, build.cartridges()))
                .schedule(&release, &Scope::default(), None, None)
                .await?;
            victim.host.drain().await;
            cluster.kill(&victim);
            cluster.launch(address, build);
        }
        8 => {
            note("rounds of damage to snapshots");
            let damage = world.choose(&[
                "substr(bytes, 1, length(bytes) - 8)",
                "CAST(substr(bytes, 1, length(bytes) - 1) || 'x' AS BLOB)",
                "(SELECT min(bytes) FROM roomlog_snapshots)",
            ]);
            store
                .db()
                .execute(sql(format!(
                    "UPDATE roomlog_snapshots SET bytes = {damage} WHERE seq % 3 > 0"
                )))
                .await?;
        }
        _ => {
            note("rebuilds of a read model");
            read_models(store)
                .rebuild(world.choose(&["activity", "rooms"]))
                .await?;
        }
    }
    Ok(())
}

/// Stores, for a room's head, the state that the branch before had at the same seq.
async fn snapshot_past_fork(store: &Store) -> Result<(), roomlog::Error> {
    let snapshots = Snapshots::new(store, Build::Old.cartridges());
    for room in ROOMS {
        let head = store.head(room).await?;
        let abandoned = roomlog::At {
            branch: head.at.branch - 1,
            seq: head.at.seq,
        };
        if let Ok(past_fork) = snapshots.replay(&head, abandoned, &|_| {}).await {
            snapshots.save(&head, &past_fork.state).await?;
        }
    }
    Ok(())
}
