//! `demo`: the main job on generated campaigns, in a database of its own.

mod stopwatch;
mod table;

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::{Context as _, ensure};
use roomlog_core::{Head, RoomState};
use roomlog_event_store::WorkerOptions;
use roomlog_snapshotter::{Releases, Scope, Snapshots};
use serde_json::json;

use self::stopwatch::Stopwatch;
use super::context::{Context, OpenMode};
use super::examples::example;
use super::import::import_file;
use super::output::count;
use super::projections::project;
use super::snapshots::pregenerate;
use crate::registrations::DemoSize;

#[derive(Debug, clap::Args)]
#[command(after_help = example("demo --rooms 2 --events 1000"))]
pub(super) struct Demo {
    #[command(flatten)]
    size: DemoSize,
}

impl Demo {
    pub async fn run(self, outer: &Context) -> anyhow::Result<()> {
        let Some(generate) = outer.registrations.demo else {
            anyhow::bail!("this binary has no demo: give it a generator with `App::demo`");
        };

        // A new folder each time, whatever --db says: the demo never touches anyone's data.
        let folder = tempfile::Builder::new().prefix("roomlog-demo-").tempdir()?;
        let mut settings = outer.settings.clone();
        settings.db = folder.path().join("demo.db").display().to_string();
        let context = Context::new(settings, outer.registrations.clone());
        let mut stopwatch = Stopwatch::start(context.out);

        let campaigns = folder.path().join("campaigns.jsonl");
        let mut file = BufWriter::new(File::create(&campaigns)?);
        generate(self.size, &mut file)?;
        file.flush()?;
        let generated = count(self.size.rooms.into(), "campaign");
        let seed = self.size.seed;
        stopwatch.finish("generate", format!("{generated} from seed {seed}"))?;

        let showing = async {
            let first_room = run_stages(&context, &campaigns, &mut stopwatch).await?;
            let shown = table::show(&context, &first_room).await?;
            anyhow::Ok((first_room, shown))
        };
        let outcome = showing.await;
        context.close().await;
        let (first_room, shown) = outcome?;
        let _kept = folder.keep();

        let database = &context.settings.db;
        let report = json!({ "database": database, "stages": stopwatch.stages, "undo": shown.undo, "views": shown.views });
        context
            .out
            .result(&report, suggestions(database, &first_room))?;
        Ok(())
    }
}

/// Returns the first room's name.
async fn run_stages(
    context: &Context,
    campaigns: &Path,
    stopwatch: &mut Stopwatch,
) -> anyhow::Result<String> {
    let imported = import_file(context, campaigns).await?;
    fs::remove_file(campaigns)?;
    let events = count(imported.events, "event");
    let checkouts = count(imported.checkouts, "checkout");
    stopwatch.finish("import", format!("{events} and {checkouts}"))?;

    let projections = context.projections(OpenMode::Write).await?.read_models();
    project(context, &projections, WorkerOptions::default(), true).await?;
    let read_models = count(projections.status().await?.len() as u64, "read model");
    stopwatch.finish("project", read_models)?;

    let snapshots = context.snapshots(OpenMode::Write).await?;
    let heads = snapshots.store().rooms().by_name("", usize::MAX).await?;
    let by_replay = load_all(context, &snapshots, &heads).await?;
    let events = count(by_replay.replayed, "event");
    let result = format!("every room, folding {events}");
    let replay_seconds = stopwatch.finish("load by replay", result)?;

    Releases::of(&snapshots)
        .schedule("demo", &Scope::default(), None, None)
        .await?;
    let pregenerated = pregenerate(context, WorkerOptions::default(), true).await?;
    stopwatch.finish("pre-generate", count(pregenerated.snapshots, "snapshot"))?;

    let from_snapshots = load_all(context, &snapshots, &heads).await?;
    let gain = replay_seconds / stopwatch.seconds();
    let events = count(from_snapshots.replayed, "event");
    let result = format!("every room, folding {events}: {gain:.0} times as fast");
    stopwatch.finish("load from snapshots", result)?;

    for (loaded, replayed) in from_snapshots.states.iter().zip(&by_replay.states) {
        ensure!(
            loaded.to_json()?.get() == replayed.to_json()?.get(),
            "a snapshot gave another state than replay: is the fold pure?"
        );
    }

    let first = heads.first().context("the generator made no room")?;
    Ok(first.room.name.to_string())
}

#[derive(Default)]
struct LoadedStates {
    states: Vec<RoomState>,
    /// The number of events that it took.
    replayed: u64,
}

async fn load_all(
    context: &Context,
    snapshots: &Snapshots,
    heads: &[Head],
) -> anyhow::Result<LoadedStates> {
    let total = heads.iter().map(|head| head.at.seq).sum();
    let bar = context.progress("Loading", "events", Some(total));
    let progress = |events| bar.inc(events);

    let mut all = LoadedStates::default();
    for head in heads {
        let loaded = snapshots.hydrate(head, head.at, &progress).await?;
        all.states.push(loaded.state);
        all.replayed += loaded.replayed;
    }
    Ok(all)
}

fn suggestions(database: &str, room: &str) -> String {
    let program = std::env::args().next().unwrap_or_default();
    let lines = [
        format!("export ROOMLOG_DB={database}"),
        format!("{program} state {room} --as {}", table::PLAYER),
        format!("{program} audit branches {room}"),
        format!("{program} projections query activity --room {room}"),
        format!("{program} export --room {room} | head -n 3"),
        format!("{program} serve --demo"),
    ];
    let lines = lines.join("\n  ");
    format!("\nThe database is yours to explore or delete. Try:\n\n  {lines}")
}
