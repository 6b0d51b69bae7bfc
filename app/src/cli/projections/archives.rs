//! `--archives`: making the rows that read models lack for archived rooms.

use std::path::{Path, PathBuf};

use roomlog_audit::{archive, proof};
use roomlog_core::{Error, Result};
use roomlog_event_store::Store;
use roomlog_projections::Projections;

use crate::cli::context::{Context, OpenMode};
use crate::cli::output::count;

#[derive(Debug, clap::Args)]
pub(in crate::cli) struct Archives {
    /// First make the rows that are lacking for archived rooms, from the archives in this folder
    #[arg(long = "archives", value_name = "DIR")]
    folders: Vec<PathBuf>,
}

impl Archives {
    pub async fn read_into(
        &self,
        context: &Context,
        projections: &Projections,
    ) -> anyhow::Result<()> {
        let mut paths = Vec::new();
        for folder in &self.folders {
            paths.extend(proof::archives_in(folder, None)?);
        }
        if paths.is_empty() {
            return Ok(());
        }

        let store = context.store(OpenMode::Write).await?;
        let bar = context.progress("Reading archives", "files", Some(paths.len() as u64));
        let mut rooms = 0;
        for path in paths {
            // The room is then named as lacking, and the others need not wait for it.
            match read_one(context, store, projections, &path).await {
                Ok(was_needed) => rooms += u64::from(was_needed),
                Err(Error::Refused(fault)) => {
                    tracing::warn!("{} is left out: {fault}", path.display())
                }
                Err(error) => return Err(error.into()),
            }
            bar.inc(1);
        }
        tracing::info!("made the rows of {}", count(rooms, "archived room"));
        Ok(())
    }
}

/// Returns whether any read model lacked its room.
async fn read_one(
    context: &Context,
    store: &Store,
    projections: &Projections,
    path: &Path,
) -> Result<bool> {
    let manifest = archive::read_manifest_of(path)?;
    let marker = store.rooms().marker(store.key(&manifest.room)).await?;
    let Some(marker) = marker else {
        return Ok(false);
    };
    if marker.hash != manifest.hash {
        return Err(Error::invalid("it is not the room's latest archive"));
    }
    let Some(mut room) = projections
        .archived_room(context.cartridges(), marker)
        .await?
    else {
        return Ok(false);
    };

    // Which records are on the last lineage is known only at the end.
    let mut checkouts = Vec::new();
    if manifest.at.branch > 1 {
        archive::read_records(path, store, |record| {
            let checkout = record.checkout();
            checkouts.extend(checkout.map(|checkout| (record.position, checkout.to)));
            Ok(())
        })?;
    }
    room.follow(checkouts)?;
    archive::read_records(path, store, |record| room.add(record))?;
    room.keep().await?;
    Ok(true)
}
