//! `archive …`.

use std::path::PathBuf;

use roomlog_audit::archive::{self, Manifest};

use super::context::{Context, OpenMode as Access};
use super::output::count;
use crate::room_data::OWNERS;

#[derive(Debug, clap::Subcommand)]
pub(super) enum Command {
    /// Move a room out of the database into one compressed file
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
    Restore {
        /// The archive
        file: PathBuf,
    },
}

impl Command {
    pub async fn run(self, context: &Context) -> anyhow::Result<()> {
        match self {
            Self::Create { room, out, force } => {
                let (store, bar) = (
                    context.store(Access::Amend).await?,
                    context.progress("Archiving", "records", None),
                );
                let created = archive::create(store, OWNERS, &room, &out, force, &|records| {
                    bar.inc(records)
                })
                .await?;
                drop(bar);
                let (records, size) = (
                    count(created.manifest.position, "record"),
                    indicatif::HumanBytes(created.bytes),
                );
                let text = format!(
                    "Archived {room}: {records} in {} ({size}). That file is now the only copy.",
                    out.display()
                );
                Ok(context.out.result(&created, text)?)
            }
            Self::Restore { file } => {
                anyhow::ensure!(file.is_file(), "{} is not a file", file.display());
                let (store, bar) = (
                    context.store(Access::Write).await?,
                    context.progress("Restoring", "records", None),
                );
                let outcome =
                    archive::restore(store, OWNERS, &file, &|records| bar.inc(records)).await?;
                drop(bar);
                warn_of_other_versions(context, &outcome.manifest);
                let Manifest { room, at, .. } = &outcome.manifest;
                let text = if outcome.restored {
                    format!("Restored {room} at {at}.")
                } else {
                    format!("{room} is there already.")
                };
                Ok(context.out.result(&outcome, text)?)
            }
        }
    }
}

/// What such a room shows now may not be what its players saw.
pub(super) fn warn_of_other_versions(context: &Context, manifest: &Manifest) {
    for difference in manifest.differences(&context.parts.cartridges) {
        tracing::warn!("{difference}");
    }
}
