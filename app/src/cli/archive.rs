//! `archive …`: moving a room out of the database to a file, and back.

use std::path::{Path, PathBuf};

use roomlog_audit::archive::{self, ArchiveManifest};

use super::context::{Context, OpenMode};
use super::examples::example;
use super::output::count;
use crate::room_data::OWNERS;

#[derive(Debug, clap::Subcommand)]
#[command(after_help = example("archive create friday --out friday.archive"))]
pub(super) enum Command {
    /// Move a room out of the database into one compressed file
    #[command(after_help = example("archive create friday --out friday.archive"))]
    Create {
        /// The room's name
        room: String,
        /// The file to make
        #[arg(long, value_name = "FILE")]
        out: PathBuf,
        /// Even if it is in play, or a subscription has not had all of it
        #[arg(long)]
        force: bool,
    },
    /// Put an archived room back
    #[command(after_help = example("archive restore friday.archive"))]
    Restore {
        /// The archive
        file: PathBuf,
    },
}

impl Command {
    pub async fn run(self, context: &Context) -> anyhow::Result<()> {
        match self {
            Self::Create { room, out, force } => create(context, &room, &out, force).await,
            Self::Restore { file } => restore(context, &file).await,
        }
    }
}

async fn create(context: &Context, room: &str, out: &Path, force: bool) -> anyhow::Result<()> {
    let store = context.store(OpenMode::Amend).await?;
    // Whatever is wrong with the room is for archiving itself to report.
    if let Ok(head) = store.head(room).await {
        let projections = context.projections(OpenMode::Amend).await?;
        projections
            .catch_up(context.cartridges(), &head.room)
            .await?;
    }

    let bar = context.progress("Archiving", "records", None);
    let advance = |records| bar.inc(records);
    let created = archive::create(store, OWNERS, room, out, force, &advance).await?;
    drop(bar);

    let records = count(created.manifest.position, "record");
    let size = indicatif::HumanBytes(created.bytes);
    let text = format!(
        "Archived {room}: {records} in {} ({size}). That file is now the only copy.",
        out.display()
    );
    Ok(context.out.result(&created, text)?)
}

async fn restore(context: &Context, file: &Path) -> anyhow::Result<()> {
    anyhow::ensure!(file.is_file(), "{} is not a file", file.display());
    let store = context.store(OpenMode::Write).await?;
    let bar = context.progress("Restoring", "records", None);
    let outcome = archive::restore(store, OWNERS, file, &|records| bar.inc(records)).await?;
    drop(bar);

    context.warn_of_other_versions(&outcome.manifest);
    let ArchiveManifest { room, at, .. } = &outcome.manifest;
    let text = if outcome.restored {
        format!("Restored {room} at {at}.")
    } else {
        format!("{room} is there already.")
    };
    Ok(context.out.result(&outcome, text)?)
}
