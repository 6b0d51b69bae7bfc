//! The course of one run.

use std::sync::Arc;

use anyhow::Result;
use futures_util::future::try_join_all;

use crate::cluster::Cluster;
use crate::database::Link;
use crate::world::{Bug, Counts, ROOMS, World};
use crate::{check, client, faults};

const CLIENTS: usize = 3;

/// Returns the run's counts, or the promise that was broken.
pub async fn simulate(seed: u64, bug: Option<Bug>, trace: bool) -> Result<Counts> {
    let world = Arc::new(World::new(seed, bug, trace)?);
    let store = Link::reliable(&world, "operator").store().await?;
    for room in ROOMS {
        store.rooms().create(&store.room(room, "ledger")?).await?;
    }

    let cluster = Cluster::start(&world);
    let clients = (0..CLIENTS)
        .map(|number| tokio::spawn(client::play(world.clone(), cluster.clone(), number)));
    let playing = try_join_all(clients);
    let disturbing = faults::disturb(&world, &cluster, &store);
    let (played, disturbed) = tokio::join!(biased; playing, disturbing);
    played?;
    disturbed?;

    client::every_room_answers(&world, &cluster).await?;
    // Longer than any timer.
    world.pause(2100..2101).await;
    cluster.stop().await;
    check::promises(&world, &store).await?;

    world.note("seeds that passed", format_args!(""));
    Ok(world.counts())
}
