//! What operators do beside play: the steps of `compact`, `archive`, `privacy erase` and
//! `room delete`. Each is a process with a faulty link, which may be killed, and is run again until
//! it succeeds.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use roomlog::room_data::OWNERS;
use roomlog::{Error, Projections, Store};
use roomlog_audit::deletion::{self, Deleter, Target};
use roomlog_audit::{archive, privacy};
use tokio::time::timeout;

use crate::clients::FORGOTTEN;
use crate::determinism::database_time;
use crate::game::Build;
use crate::history::Span;
use crate::link::Link;
use crate::mix::Ingredient;
use crate::process::app;
use crate::world::{TOWER, World};

/// How often a command may fail once the faults are over. It can still meet a room that is in use.
const TRIES_IN_CALM: u32 = 20;

pub async fn operate(world: &Arc<World>) -> Result<()> {
    tokio::try_join!(
        biased;
        compact(world),
        archive_and_restore(world),
        erase(world),
        delete(world),
    )?;
    Ok(())
}

/// What one run of a command has.
struct Command {
    store: Store,
    projections: Projections,
}

/// Runs a command once, in a process of its own.
async fn run<T>(
    world: &Arc<World>,
    name: &str,
    work: impl AsyncFn(&Command) -> Result<T, Error>,
) -> Result<T, Error> {
    let link = Link::faulty(world, name);
    let _dies_at_the_end = link.died.clone().drop_guard();
    let running = async {
        let store = link.store().await?;
        let projections = app(&link, Build::Old).read_models(&store)?;
        work(&Command { store, projections }).await
    };

    let outcome = if world.suffers(Ingredient::Crashes) && world.one_in(3) {
        let life = Duration::from_millis(world.pick(0..200));
        let killed = Error::Unavailable("it was killed".into());
        timeout(life, running).await.unwrap_or(Err(killed))
    } else {
        running.await
    };
    if let Err(error) = &outcome {
        world.note(
            "operators' commands that failed",
            format_args!("{name}: {error}"),
        );
    }
    outcome
}

/// Returns when the run that succeeded began and ended.
async fn run_until_done(
    world: &Arc<World>,
    name: &str,
    work: impl AsyncFn(&Command) -> Result<(), Error>,
) -> Result<Span> {
    let mut failures_in_calm = 0;
    loop {
        let began = database_time();
        let Err(error) = run(world, name, &work).await else {
            return Ok(Span {
                began,
                ended: database_time(),
            });
        };
        failures_in_calm += u32::from(world.is_calm());
        if failures_in_calm == TRIES_IN_CALM {
            bail!("{name} never succeeds: {error}");
        }
        world.pause(50..400).await;
    }
}

async fn compact(world: &Arc<World>) -> Result<()> {
    let seals = world.has(Ingredient::Sealing);
    let trims = world.has(Ingredient::Trimming);
    let compacting = async |command: &Command| {
        if seals {
            let sealer = command.store.sealer().with_segments_of(world.pick(1..8));
            let compacted = sealer.seal_all(&|_| {}).await?;
            world.history().damage.extend(compacted.damaged);
            if compacted.sealed > 0 {
                world.note(
                    "runs of compact that sealed",
                    format_args!("{}", compacted.sealed),
                );
            }
        }
        if trims && command.projections.trim_feed().await? > 0 {
            world.note("runs of compact that trimmed", format_args!(""));
        }
        Ok(())
    };

    while (seals || trims) && !world.is_calm() {
        world.pause(300..1500).await;
        let _ = run(world, "compact", compacting).await;
    }
    Ok(())
}

fn archive_path(world: &World) -> PathBuf {
    world.database.folder.path().join("room.archive")
}

async fn archive_and_restore(world: &Arc<World>) -> Result<()> {
    if !world.has(Ingredient::Archiving) {
        return Ok(());
    }
    let mut rooms = world.rooms().to_vec();
    rooms.retain(|room| *room != TOWER || !world.has(Ingredient::Deletion));
    let room = world.choose(&rooms);
    let path = archive_path(world);
    world.pause_into_play().await;

    let archiving = async |command: &Command| archive_room(world, command, room, &path).await;
    run_until_done(world, "archive create", archiving).await?;
    world.note("rooms archived", format_args!("{room}"));
    world.pause(0..1000).await;

    let restoring = async |command: &Command| {
        archive::restore(&command.store, OWNERS, &path, &|_| {}).await?;
        Ok(())
    };
    run_until_done(world, "archive restore", restoring).await?;
    world.note("rooms restored", format_args!("{room}"));
    Ok(())
}

async fn archive_room(
    world: &World,
    command: &Command,
    room: &str,
    path: &Path,
) -> Result<(), Error> {
    let Command { store, projections } = command;
    if let Ok(head) = store.head(room).await {
        let cartridges = Build::Old.cartridges(world.has(Ingredient::Script));
        projections.catch_up(&cartridges, &head.room).await?;
    }

    let force = world.is_calm() || world.one_in(2);
    let created = archive::create(store, OWNERS, room, path, force, &|_| {}).await;
    // An earlier run's file, which the room has outgrown. The operator is told to move it away.
    if let Err(Error::Refused(refusal)) = &created
        && refusal.message.contains("is not an archive of")
    {
        std::fs::remove_file(path).map_err(Error::invalid)?;
    }
    created.map(drop)
}

async fn erase(world: &Arc<World>) -> Result<()> {
    if !world.has(Ingredient::Erasure) {
        return Ok(());
    }
    world.pause_into_play().await;

    let reaches_archives = world.one_in(2);
    let erasing = async |Command { store, .. }: &Command| {
        let mut erasure = privacy::erase(store, FORGOTTEN, "operator", &|_| {}).await?;
        let path = archive_path(world);
        if reaches_archives && path.exists() {
            erasure.reach_archives(store, &[path], &|_| {}).await?;
        }
        Ok(())
    };
    let span = run_until_done(world, "privacy erase", erasing).await?;
    world.note("erasures", format_args!(""));
    world.history().erasure = Some(span);
    Ok(())
}

async fn delete(world: &Arc<World>) -> Result<()> {
    if !world.has(Ingredient::Deletion) {
        return Ok(());
    }
    world.pause_into_play().await;

    let receipts = world.database.folder.path().join("receipts");
    let deleting = async |Command { store, projections }: &Command| {
        let mut deleter = Deleter::new(store, OWNERS, "operator", &receipts).await?;
        let force = true;
        match deletion::target(store, OWNERS, TOWER, force).await? {
            Target::Live(head) | Target::Archived(head) => {
                if deleter.delete(&[head]).await?.is_empty() {
                    return Err(Error::invalid("it is in use"));
                }
            }
            Target::Deleted(recorded) => deleter.resume(&[recorded]).await?,
        }
        deleter.finish(projections.settle()).await.map(drop)
    };
    run_until_done(world, "room delete", deleting).await?;
    world.note("rooms deleted", format_args!(""));
    Ok(())
}
