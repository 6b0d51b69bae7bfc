//! What `room delete` and `retention run --delete` share.

use std::path::PathBuf;

use roomlog_audit::deletion::Deleter;

use super::context::{Context, OpenMode};

#[derive(Debug, clap::Args)]
pub(super) struct ReceiptFile {
    /// The file to add receipts to. Keep it where those who can write the database cannot
    #[arg(
        long,
        env = "ROOMLOG_RECEIPT",
        value_name = "FILE",
        default_value = "roomlog-receipts.jsonl"
    )]
    pub receipt: PathBuf,
}

/// Finishes the deletions. Returns the tables in whose free space the rooms' bytes may be left.
pub(super) async fn finish(
    context: &Context,
    deleter: Deleter<'_>,
) -> anyhow::Result<Vec<&'static str>> {
    let projections = context.projections(OpenMode::Amend).await?;
    let _bar = context.progress("Scrubbing", "tables", None);
    Ok(deleter.finish(projections.settle()).await?)
}

/// The lines that say where copies of a deleted room may remain.
pub(super) fn out_of_reach(only_vacuumed: &[&str]) -> String {
    let mut text = String::from(
        "\nOut of reach: backups, replicas' logs, exports, archive files, \
         and what subscribers were sent.",
    );
    if !only_vacuumed.is_empty() {
        text += &format!(
            "\nSo is free space, until it is used again or this is run: VACUUM FULL {}",
            only_vacuumed.join(", ")
        );
    }
    text
}
