//! `state`.

use std::fmt::{self, Display};
use std::path::PathBuf;

use roomlog_core::At;
use roomlog_snapshotter::Ignored;
use serde_json::value::RawValue;

use super::context::{Context, OpenMode};
use super::examples::example;
use super::output::{count, outline};

#[derive(Debug, clap::Args)]
#[command(after_help = example("state friday --at 1@40"))]
pub(super) struct State {
    /// The room's name
    room: String,
    /// A position on any branch [default: the head]
    #[arg(long, value_name = "B@S")]
    at: Option<At>,
    /// Ignore snapshots, and fold from the start
    #[arg(long)]
    replay: bool,
    /// Read this archive in place of the database
    #[arg(long, value_name = "FILE")]
    archive: Option<PathBuf>,
}

#[derive(serde::Serialize)]
struct Report<'a> {
    room: &'a str,
    cartridge: &'a str,
    at: At,
    state: &'a RawValue,
    hydration: Hydration,
}

#[derive(serde::Serialize)]
struct Hydration {
    snapshot: Option<At>,
    replayed: u64,
    ignored: Vec<Ignored>,
}

impl State {
    pub async fn run(self, context: &Context) -> anyhow::Result<()> {
        context.read_archive(self.archive.as_deref()).await?;
        let snapshots = context.snapshots(OpenMode::Read).await?;
        let head = snapshots.store().head(&self.room).await?;
        let at = self.at.unwrap_or(head.at);

        let bar = context.progress("Loading", "events", Some(at.seq));
        let progress = |events| bar.inc(events);
        let loaded = if self.replay {
            snapshots.replay(&head, at, &progress).await?
        } else {
            snapshots.hydrate(&head, at, &progress).await?
        };
        drop(bar);

        let state = loaded.state.to_json()?;
        drop(loaded.state);
        let texts = snapshots.store().texts();
        let state = texts.resolve(head.room.key, state).await?;

        let report = Report {
            room: &self.room,
            cartridge: &head.room.cartridge,
            at,
            state: &state,
            hydration: Hydration {
                snapshot: loaded.snapshot,
                replayed: loaded.replayed,
                ignored: loaded.ignored,
            },
        };
        context.out.result(&report, &report)?;
        Ok(())
    }
}

impl Display for Report<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { room, at, .. } = self;
        let source = match self.hydration.snapshot {
            Some(snapshot) => format!("the snapshot at {snapshot}"),
            None => "no snapshot".into(),
        };
        let events = count(self.hydration.replayed, "event");

        writeln!(f, "{room} at {at}, from {source} and {events} replayed")?;
        outline(f, self.state, 0)
    }
}
