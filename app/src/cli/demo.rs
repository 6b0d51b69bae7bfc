//! `demo`: the main job on generated campaigns, in a database of its own.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::time::Instant;

use anyhow::{Context as _, ensure};
use roomlog_core::Head;
use roomlog_event_store::WorkerOptions;
use roomlog_snapshotter::{Scope, Snapshots};

use super::context::{Access, Context};
use super::output::count;
use super::{history, projections, snapshots};
use crate::DemoSize;

#[derive(serde::Serialize)]
struct Stage {
    stage: &'static str,
    seconds: f64,
    result: String,
}

struct Demo {
    context: Context,
    stages: Vec<Stage>,
    started: Instant,
}

pub(super) async fn run(outer: &Context, size: DemoSize) -> anyhow::Result<()> {
    let generate = outer
        .parts
        .demo
        .context("this binary has no demo: give it a generator with `App::demo`")?;
    // A new folder each time, whatever --db says: the demo never touches anyone's data.
    let folder = tempfile::Builder::new().prefix("roomlog-demo-").tempdir()?;
    let mut settings = outer.settings.clone();
    settings.db = folder.path().join("demo.db").display().to_string();
    let mut demo = Demo {
        context: Context::new(settings, outer.parts.clone()),
        stages: Vec::new(),
        started: Instant::now(),
    };

    let mut file = BufWriter::new(File::create(folder.path().join("campaigns.jsonl"))?);
    generate(size, &mut file)?;
    file.flush()?;
    demo.finish(
        "generate",
        format!(
            "{} from seed {}",
            count(size.rooms.into(), "campaign"),
            size.seed
        ),
    )?;
    let first_room = demo.run(&folder.path().join("campaigns.jsonl")).await;
    demo.context.close().await;
    let first_room = first_room?;

    let _kept = folder.keep();
    let (database, program) = (
        &demo.context.settings.db,
        std::env::args().next().unwrap_or_default(),
    );
    let next = [
        format!("state {first_room}"),
        format!("projections query activity --room {first_room}"),
        format!("export --room {first_room} | head -n 3"),
        "serve --demo".into(),
    ];
    let next: String = next
        .iter()
        .map(|command| format!("\n  {program} {command}"))
        .collect();
    let report = serde_json::json!({ "database": database, "stages": demo.stages });
    Ok(outer.out.result(
        &report,
        format_args!("\nThe database is yours to explore or delete. Try:\n\n  export ROOMLOG_DB={database}{next}"),
    )?)
}

impl Demo {
    /// Returns a room's name.
    async fn run(&mut self, campaigns: &Path) -> anyhow::Result<String> {
        let imported = history::import_file(&self.context, campaigns).await?;
        std::fs::remove_file(campaigns)?;
        self.finish(
            "import",
            format!(
                "{} and {}",
                count(imported.events, "event"),
                count(imported.checkouts, "checkout")
            ),
        )?;

        let records = projections::run(
            &self.context,
            &self.context.projections(Access::Write).await?,
            WorkerOptions::default(),
            true,
        )
        .await?;
        self.finish(
            "project",
            format!("{} into read models", count(records, "record")),
        )?;

        let snapshots = self.context.snapshots(Access::Write).await?;
        let heads = snapshots.store().rooms().by_name("", usize::MAX).await?;
        let (replayed_states, replayed) = self.load_all(&snapshots, &heads).await?;
        let cold = self.finish(
            "load by replay",
            format!("every room, folding {}", count(replayed, "event")),
        )?;

        roomlog_snapshotter::Releases::of(&snapshots)
            .schedule("demo", &Scope::default(), None, None)
            .await?;
        let (written, _) = snapshots::work(&self.context, WorkerOptions::default(), true).await?;
        self.finish("pre-generate", count(written, "snapshot"))?;

        let (states, replayed) = self.load_all(&snapshots, &heads).await?;
        ensure!(
            states == replayed_states,
            "a snapshot gave another state than replay: is the fold pure?"
        );
        let gain = cold / self.started.elapsed().as_secs_f64();
        self.finish(
            "load from snapshots",
            format!(
                "the same states, folding {}: {gain:.0} times as fast",
                count(replayed, "event")
            ),
        )?;
        Ok(heads
            .first()
            .context("the generator made no room")?
            .room
            .name
            .to_string())
    }

    /// Every room's state as JSON, and the number of events that it took.
    async fn load_all(
        &self,
        snapshots: &Snapshots,
        heads: &[Head],
    ) -> anyhow::Result<(Vec<String>, u64)> {
        let bar = self.context.progress(
            "Loading",
            "events",
            Some(heads.iter().map(|head| head.at.seq).sum()),
        );
        let (mut states, mut replayed) = (Vec::new(), 0);
        for head in heads {
            let loaded = snapshots
                .hydrate(head, head.at, &|events| bar.inc(events))
                .await?;
            states.push(loaded.state.to_json()?.get().to_owned());
            replayed += loaded.replayed;
        }
        Ok((states, replayed))
    }

    /// Reports a stage, and returns how many seconds it took.
    fn finish(&mut self, stage: &'static str, result: String) -> std::io::Result<f64> {
        let seconds = self.started.elapsed().as_secs_f64();
        self.context
            .out
            .say(format_args!("{stage:<20} {seconds:>7.3} s   {result}"))?;
        self.stages.push(Stage {
            stage,
            seconds,
            result,
        });
        self.started = Instant::now();
        Ok(seconds)
    }
}
