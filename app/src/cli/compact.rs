//! `compact`.

use roomlog_event_store::shrink;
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
    damaged: Vec<String>,
}

impl Compact {
    pub async fn run(self, context: &Context) -> anyhow::Result<Verdict> {
        let store = context.store(OpenMode::Amend).await?;
        anyhow::ensure!(
            store.db().is_upgrade_finished().await?,
            "an older roomlog can still use this database, and would misread it: first run \
             `upgrade --finish`"
        );

        let mut total = None;
        if context.settings.shows_progress() {
            total = Some(store.sealer().count_unsealed().await?);
        }
        let bar = context.progress("Sealing", "records", total);
        let compacted = store.sealer().seal_all(&|records| bar.inc(records)).await?;
        bar.finish_and_clear();

        let projections = context.projections(OpenMode::Amend).await?;
        let mut report = Report {
            sealed: compacted.sealed,
            trimmed: projections.trim_feed().await?,
            damaged: compacted.damaged.iter().map(ToString::to_string).collect(),
        };
        report.damaged.sort();
        if self.shrink {
            shrink(store.db()).await?;
        }

        let mut text = format!(
            "Sealed {}, and trimmed {} from the feed.{}",
            count(report.sealed, "record"),
            count(report.trimmed, "append"),
            feed_holder_lines(&projections.status().await?)
        );
        for damage in &report.damaged {
            text += &format!("\nNot sealed: {damage}");
        }
        context.out.result(&report, text)?;
        Ok(report.damaged.is_empty().into())
    }
}
