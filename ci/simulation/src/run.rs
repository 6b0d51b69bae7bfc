//! The course of one run.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use futures_util::future::join_all;
use roomlog::Store;
use roomlog_event_store::db::sql;
use tokio::time::sleep;

use crate::bugs::Bug;
use crate::clients::editor::{Editor, check_document};
use crate::cluster::Cluster;
use crate::game::Build;
use crate::link::Link;
use crate::mix::Ingredient;
use crate::process::app;
use crate::session::LATEST_LANDING;
use crate::world::{ATTIC, Counts, Setup, World};
use crate::{checks, clients, determinism, faults, operators};

const HOUR_MICROS: i64 = 3_600_000_000;

/// With no statement for this long, the database is asleep. It is longer than any timer or retry.
const QUIET: Duration = Duration::from_secs(20);

/// How many such spells hosts may take to finish their work.
const SPELLS: u32 = 5;

/// What a run that broke no promise has to tell.
pub struct Outcome {
    pub counts: Counts,
    /// None unless there is a twin to compare it with.
    pub heard_by_players: Option<Vec<String>>,
}

pub async fn simulate(setup: &Setup) -> Result<Outcome> {
    let world = Arc::new(World::new(setup)?);
    if world.has(Ingredient::WrongClocks) {
        determinism::set_wall_clocks_wrong_by(world.choose(&[-3, 3]) * HOUR_MICROS);
    }
    let link = Link::reliable(&world, "checker");
    let store = create_database(&link).await?;
    for room in world.rooms() {
        let cartridge = if *room == ATTIC { "attic" } else { "ledger" };
        store.rooms().create(&store.room(room, cartridge)?).await?;
    }

    let cluster = Cluster::start(&world);
    let mut editors = Vec::new();
    if world.has(Ingredient::Documents) {
        editors = vec![Editor::new(&world, "ann"), Editor::new(&world, "bob")];
    }
    let editing = join_all(editors.iter_mut().map(|editor| editor.edit(&cluster)));
    tokio::try_join!(
        biased;
        clients::play(&cluster),
        faults::disturb(&cluster, &link, &store),
        operators::operate(&world),
        async { Ok(editing.await) },
    )?;

    if others_may_have_written(&world) {
        // As the manual says, a sleeping host notices no such write until a request wakes it.
        cluster
            .any()
            .await
            .server
            .host()
            .wakefulness()
            .extend(LATEST_LANDING);
    }
    wait_until_hosts_sleep(&world).await?;
    let read_models = app(&link, Build::Old).read_models(&store)?;
    checks::work_is_done(&world, &store, &read_models).await?;

    clients::return_to(&cluster, &checks::remaining_rooms(&world)).await?;
    if world.has(Ingredient::Documents) {
        check_document(&cluster, &mut editors).await?;
    }
    cluster.stop().await;
    if Bug::OthersErased.is_planted() {
        store
            .erasures()
            .erase("player-1", "nobody", &|_| {})
            .await?;
    }

    let heard = std::mem::take(&mut world.history().heard_by_players);
    checks::promises_are_kept(&world, &store).await?;
    world.note("seeds that passed", format_args!(""));
    let has_twin = world.has(Ingredient::Twin);
    if has_twin {
        world.note("seeds compared with a twin", format_args!(""));
    }
    Ok(Outcome {
        counts: world.counts(),
        heard_by_players: has_twin.then_some(heard),
    })
}

async fn create_database(link: &Link) -> Result<Store> {
    // SQLite makes the key from the system's randomness, and tokens would differ from run to run.
    let set_key = sql("UPDATE roomlog_migrations SET position_key = zeroblob(32)");
    link.store().await?.db().execute(set_key).await?;
    Ok(link.store().await?)
}

/// Whether an operator, or a host that has died, may have made work that no host knows of.
fn others_may_have_written(world: &World) -> bool {
    world.has(Ingredient::Archiving)
        || world.has(Ingredient::Deletion)
        || world.has(Ingredient::Rebuilds)
        || world.history().has_orphaned_append()
}

async fn wait_until_hosts_sleep(world: &World) -> Result<()> {
    for _ in 0..SPELLS {
        let before = world.count_of("statements");
        sleep(QUIET).await;
        if world.count_of("statements") == before {
            return Ok(());
        }
    }
    bail!("the hosts never let the database sleep")
}
