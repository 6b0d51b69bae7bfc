//! `state`.

use roomlog_core::At;
use roomlog_snapshotter::Ignored;
use serde_json::value::RawValue;

use super::context::{Access, Context};
use super::output::{count, outline};

#[derive(Debug, clap::Args)]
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
    archive: Option<std::path::PathBuf>,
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
        let snapshots = context.snapshots(Access::Read).await?;
        let head = snapshots.store().head(&self.room).await?;
        let at = self.at.unwrap_or(head.at);
        let bar = context.progress("Loading", "events", Some(at.seq));
        let loaded = match self.replay {
            true => {
                snapshots
                    .replay(&head, at, &|events| bar.inc(events))
                    .await?
            }
            false => {
                snapshots
                    .hydrate(&head, at, &|events| bar.inc(events))
                    .await?
            }
        };
        drop(bar);

        let (snapshot, replayed) = (loaded.snapshot, loaded.replayed);
        let hydration = Hydration {
            snapshot,
            replayed,
            ignored: loaded.ignored,
        };
        let state = { loaded.state }.to_json()?;
        let state = snapshots
            .store()
            .texts()
            .resolve(head.room.key, state)
            .await?;
        let report = Report {
            room: &self.room,
            cartridge: &head.room.cartridge,
            at,
            state: &state,
            hydration,
        };
        let text = std::fmt::from_fn(|f| {
            let source = snapshot.map_or("no snapshot".into(), |snapshot| {
                format!("the snapshot at {snapshot}")
            });
            writeln!(
                f,
                "{} at {at}, from {source} and {} replayed",
                self.room,
                count(replayed, "event")
            )?;
            outline(f, &state, 0)
        });
        Ok(context.out.result(&report, text)?)
    }
}
