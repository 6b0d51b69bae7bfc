//! `distribute`.

use serde_json::json;

use super::context::{Access, Context};
use super::output::count;

pub(super) async fn run(context: &Context) -> anyhow::Result<()> {
    if let (Some(_), label) = roomlog_event_store::db::identify(&context.settings.db)? {
        anyhow::bail!("{label} is a SQLite file: give --db the URL of a Citus coordinator");
    }
    let store = context.store(Access::Write).await?;
    let (partitions, nodes) = (store.partitions(), store.db().distribute().await?);
    let text = format!(
        "Citus has {} on {}.",
        count(partitions.into(), "partition"),
        count(nodes, "node")
    );
    Ok(context
        .out
        .result(&json!({ "partitions": partitions, "nodes": nodes }), text)?)
}
