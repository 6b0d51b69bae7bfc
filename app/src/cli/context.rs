//! What every command has at hand. The database is opened when a command first asks for it.

use std::path::Path;

use indicatif::ProgressBar;
use roomlog_audit::archive::{self, ArchiveManifest, OpenArchive};
use roomlog_core::{Cartridges, Error};
use roomlog_event_store::Store;
use roomlog_projections::Projections;
use roomlog_snapshotter::{Releases, Snapshots};
use tempfile::TempDir;
use tokio::sync::OnceCell;
use tokio::time::timeout;

use super::output::{Output, count};
use super::settings::Settings;
use super::signal::SHUTDOWN_TIMEOUT;
use super::{progress, scratch};
use crate::registrations::Registrations;

pub(super) struct Context {
    pub settings: Settings,
    pub registrations: Registrations,
    pub out: Output,
    store: OnceCell<Store>,
    /// Keeps the scratch database of an archive that stands in for the store.
    archive: OnceCell<OpenArchive>,
    scratch: OnceCell<TempDir>,
}

/// Whether a command may create, migrate and change the database.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum OpenMode {
    Read,
    /// Change one that exists. For these commands a new database can only be a mistyped path.
    Amend,
    Write,
}

impl OpenMode {
    /// For a command that can also just look, as in a dry run.
    pub fn amend_if(changes_anything: bool) -> Self {
        if changes_anything {
            Self::Amend
        } else {
            Self::Read
        }
    }
}

impl Context {
    pub fn new(settings: Settings, registrations: Registrations) -> Self {
        Self {
            out: Output {
                json: settings.json,
            },
            settings,
            registrations,
            store: OnceCell::new(),
            archive: OnceCell::new(),
            scratch: OnceCell::new(),
        }
    }

    pub fn cartridges(&self) -> &Cartridges {
        &self.registrations.cartridges
    }

    pub fn progress(&self, label: &'static str, unit: &str, total: Option<u64>) -> ProgressBar {
        progress::of_items(&self.settings, label, unit, total)
    }

    /// The first call opens the database, and its mode holds for the rest of the command.
    pub async fn store(&self, mode: OpenMode) -> anyhow::Result<&Store> {
        self.store.get_or_try_init(|| self.open(mode)).await
    }

    pub async fn snapshots(&self, mode: OpenMode) -> anyhow::Result<Snapshots> {
        let store = self.store(mode).await?;
        Ok(Snapshots::new(store, self.cartridges().clone()))
    }

    pub async fn releases(&self, mode: OpenMode) -> anyhow::Result<Releases> {
        let snapshots = self.snapshots(mode).await?;
        Ok(Releases::of(&snapshots))
    }

    pub async fn projections(&self, mode: OpenMode) -> anyhow::Result<Projections> {
        let store = self.store(mode).await?;
        Ok(Projections::new(
            store,
            self.registrations.projections.clone(),
        )?)
    }

    async fn open(&self, mode: OpenMode) -> anyhow::Result<Store> {
        if mode == OpenMode::Amend {
            self.check_database_exists().await?;
        }

        let options = match mode {
            OpenMode::Read => self.settings.read_only_store_options(),
            OpenMode::Amend | OpenMode::Write => self.settings.store_options(),
        };
        let store = Store::open_with(&self.settings.db, &options).await?;

        let actual = store.partitions();
        if let Some(asked) = self.settings.partitions
            && asked != actual
        {
            store.close().await;
            anyhow::bail!(
                "--partitions (ROOMLOG_PARTITIONS) is {asked}, but the database was created with \
                 {actual}. Leave it out, or export the rooms and import them into a new database"
            );
        }
        Ok(store)
    }

    /// Any other fault is left for the real opening to report, or to mend by migrating.
    async fn check_database_exists(&self) -> Result<(), Error> {
        let read_only = self.settings.read_only_store_options();
        match Store::open_with(&self.settings.db, &read_only).await {
            Err(missing @ Error::NotFound(_)) => Err(missing),
            _ => Ok(()),
        }
    }

    /// Given an archive, makes it what [`store`](Self::store) gives.
    pub async fn read_archive(&self, path: Option<&Path>) -> anyhow::Result<()> {
        let Some(path) = path else { return Ok(()) };

        let bar = self.progress("Unpacking", "records", None);
        let progress = |records| bar.inc(records);
        let scratch = self.scratch().await?;
        let archive = self
            .archive
            .get_or_try_init(|| archive::open(path, scratch, &progress))
            .await?;

        self.warn_of_other_versions(&archive.manifest);
        self.store.set(archive.store.clone())?;
        Ok(())
    }

    /// The folder to unpack archives in.
    pub async fn scratch(&self) -> anyhow::Result<&Path> {
        let folder = self
            .scratch
            .get_or_try_init(async || scratch::create())
            .await?;
        Ok(folder.path())
    }

    /// Under other rules than it was archived with, a room may not show what its players saw.
    pub fn warn_of_other_versions(&self, manifest: &ArchiveManifest) {
        for difference in manifest.differences(self.cartridges()) {
            tracing::warn!("{difference}");
        }
    }

    /// For a command that goes through every room.
    pub async fn warn_of_archived_rooms(&self, advice: &str) -> anyhow::Result<()> {
        let store = self.store(OpenMode::Read).await?;
        let archived = store.rooms().marker_count().await?;
        if archived > 0 {
            let rooms = count(archived, "archived room");
            tracing::warn!("this leaves out {rooms}: {advice}");
        }
        Ok(())
    }

    pub async fn close(&self) {
        if let Some(store) = self.store.get() {
            let _ = timeout(SHUTDOWN_TIMEOUT, store.close()).await;
        }
    }
}
