//! `compact`.

use serde_json::json;

use super::context::{Context, OpenMode};
use super::examples::example;
use super::output::count;
use super::projections::feed_holder_lines;

#[derive(Debug, clap::Args)]
#[command(after_help = example("compact"))]
pub(super) struct Compact;

impl Compact {
    pub async fn run(self, context: &Context) -> anyhow::Result<()> {
        let store = context.store(OpenMode::Amend).await?;
        anyhow::ensure!(
            store.db().is_upgrade_finished().await?,
            "an older roomlog can still use this database, and would misread it: first run \
             `upgrade --finish`"
        );

        let projections = context.projections(OpenMode::Amend).await?;
        let trimmed = projections.trim_feed().await?;
        let text = format!(
            "Trimmed {} from the feed.{}",
            count(trimmed, "append"),
            feed_holder_lines(&projections.status().await?)
        );
        Ok(context.out.result(&json!({ "trimmed": trimmed }), text)?)
    }
}
