//! What a command reads: the database, or one archive in its place.

use std::path::{Path, PathBuf};

use roomlog_event_store::Store;

use crate::cli::context::{Context, OpenMode};

pub(super) async fn open<'a>(
    context: &'a Context,
    archives: &[PathBuf],
) -> anyhow::Result<&'a Store> {
    context.read_archive(at_most_one(archives)?).await?;
    context.store(OpenMode::Read).await
}

pub(super) fn at_most_one(archives: &[PathBuf]) -> anyhow::Result<Option<&Path>> {
    match archives {
        [] => Ok(None),
        [archive] => Ok(Some(archive)),
        _ => anyhow::bail!("this command reads one archive at a time"),
    }
}
