//! `distribute`: having Citus spread the tables over its workers.

use roomlog_event_store::db::identify;
use serde_json::json;

use super::context::{Context, OpenMode};
use super::examples::example;
use super::output::count;

#[derive(Debug, clap::Args)]
#[command(after_help = example("distribute --db postgres://roomlog@localhost/game"))]
pub(super) struct Distribute;

impl Distribute {
    pub async fn run(self, context: &Context) -> anyhow::Result<()> {
        let (sqlite_file, label) = identify(&context.settings.db)?;
        if sqlite_file.is_some() {
            anyhow::bail!("{label} is a SQLite file: give --db the URL of a Citus coordinator");
        }

        let store = context.store(OpenMode::Write).await?;
        let partitions = store.partitions();
        let nodes = store.db().distribute().await?;

        let report = json!({ "partitions": partitions, "nodes": nodes });
        let text = format!(
            "Citus has {} on {}.",
            count(partitions.into(), "partition"),
            count(nodes, "node")
        );
        context.out.result(&report, text)?;
        Ok(())
    }
}
