//! `compact`: sealing every record now, and trimming the feed.

use roomlog_core::Error;
use roomlog_event_store::{Store, shrink};
use serde::Serialize;

use super::context::{Context, OpenMode};
use super::examples::example;
use super::exit::Verdict;
use super::output::count;
use super::projections::feed_holder_lines;

#[derive(Debug, clap::Args)]
#[command(after_help = example("compact"))]
pub(super) struct Compact {
    /// Also give the freed space back to the system. Play waits while tables are written again
    #[arg(long)]
    shrink: bool,
}

#[derive(Serialize)]
struct Report {
    sealed: u64,
    trimmed: u64,
    damaged: Vec<Damage>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
struct Damage {
    room: String,
    place: String,
    cause: String,
}

impl Damage {
    fn of(error: Error) -> Result<Self, Error> {
        let Error::Unreadable { room, place, cause } = error else {
            return Err(error);
        };
        let room = room.into();
        Ok(Self { room, place, cause })
    }
}

/// The database is opened read-only, so that a refusal does not leave it migrated.
async fn check_upgrade_finished(context: &Context) -> anyhow::Result<()> {
    let settings = &context.settings;
    let store = Store::open_with(&settings.db, &settings.read_only_store_options()).await?;
    let is_finished = store.db().is_upgrade_finished().await?;
    store.close().await;
    anyhow::ensure!(
        is_finished,
        "an older roomlog can still use this database, and would misread it: first run \
         `upgrade --finish`"
    );
    Ok(())
}

impl Compact {
    pub async fn run(self, context: &Context) -> anyhow::Result<Verdict> {
        check_upgrade_finished(context).await?;
        let store = context.store(OpenMode::Amend).await?;

        let mut total = None;
        if context.settings.shows_progress() {
            total = Some(store.sealer().count_unsealed().await?);
        }
        let bar = context.progress("Sealing", "records", total);
        let compacted = store.sealer().seal_all(&|records| bar.inc(records)).await?;
        bar.finish_and_clear();

        let projections = context.projections(OpenMode::Amend).await?;
        let trimmed = projections.trim_feed().await?;
        let mut damaged = Vec::new();
        for error in compacted.damaged {
            damaged.push(Damage::of(error)?);
        }
        damaged.sort();
        let report = Report {
            sealed: compacted.sealed,
            trimmed,
            damaged,
        };
        if self.shrink {
            shrink(store.db()).await?;
        }

        let mut text = format!(
            "Sealed {}, and trimmed {} from the feed.{}",
            count(report.sealed, "record"),
            count(report.trimmed, "append"),
            feed_holder_lines(&projections.status().await?)
        );
        if self.shrink {
            text += "\nThe freed space is the system's again.";
        }
        for Damage { room, place, cause } in &report.damaged {
            text += &format!("\nRoom {room:?} is damaged at {place}, and was not sealed: {cause}");
        }
        context.out.result(&report, text)?;
        Ok(report.damaged.is_empty().into())
    }
}
