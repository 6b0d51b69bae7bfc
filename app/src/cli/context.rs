//! What every command has at hand.

use std::time::Duration;

use futures_util::future::try_join_all;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use roomlog_audit::archive::OpenArchive;
use roomlog_core::Error;
use roomlog_event_store::{Store, Until, Worker, WorkerOptions};
use roomlog_projections::Projections;
use roomlog_snapshotter::Snapshots;
use tokio::sync::OnceCell;

use super::output::{Output, count};
use super::settings::Settings;
use crate::app::Parts;

/// How long a stopping process waits for the database.
const PARTING: Duration = Duration::from_secs(5);

pub(super) struct Context {
    pub settings: Settings,
    pub parts: Parts,
    pub out: Output,
    store: OnceCell<Store>,
    /// Keeps the scratch database of an archive that stands in for the store.
    archive: OnceCell<OpenArchive>,
    scratch: OnceCell<tempfile::TempDir>,
}

/// Whether a command may create, migrate and change the database.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    Read,
    /// Change one that exists. For these commands a new database can only be a mistyped path.
    Amend,
    Write,
}

impl Context {
    pub fn new(settings: Settings, parts: Parts) -> Self {
        Self {
            out: Output {
                json: settings.json,
            },
            settings,
            parts,
            store: OnceCell::new(),
            archive: OnceCell::new(),
            scratch: OnceCell::new(),
        }
    }

    pub async fn store(&self, access: Access) -> anyhow::Result<&Store> {
        if access == Access::Amend
            && !self.store.initialized()
            && let Err(missing @ Error::NotFound(_)) =
                Store::open_with(&self.settings.db, &self.settings.store_options(true)).await
        {
            return Err(missing.into());
        }
        self.store.get_or_try_init(|| self.open(access)).await
    }

    async fn open(&self, access: Access) -> anyhow::Result<Store> {
        let store = Store::open_with(
            &self.settings.db,
            &self.settings.store_options(access == Access::Read),
        )
        .await?;
        if let Some(asked) = self
            .settings
            .partitions
            .filter(|asked| *asked != store.partitions())
        {
            store.close().await;
            anyhow::bail!(
                "--partitions (ROOMLOG_PARTITIONS) is {asked}, but the database was created with {}. Leave it out, or \
                 export the rooms and import them into a new database",
                store.partitions()
            );
        }
        Ok(store)
    }

    /// Given an archive, makes it what [`store`](Self::store) gives.
    pub async fn read_archive(&self, path: Option<&std::path::Path>) -> anyhow::Result<()> {
        let Some(path) = path else { return Ok(()) };
        let bar = self.progress("Unpacking", "records", None);
        let progress = |records| bar.inc(records);
        let scratch = self.scratch().await?;
        let archive = self
            .archive
            .get_or_try_init(|| roomlog_audit::archive::open(path, scratch, &progress))
            .await?;
        super::archive::warn_of_other_versions(self, &archive.manifest);
        Ok(self.store.set(archive.store.clone())?)
    }

    /// A folder that is deleted even on a signal: no erasure would reach an archive left unpacked in it.
    pub async fn scratch(&self) -> anyhow::Result<&std::path::Path> {
        let make = async || {
            let (stop, scratch) = (stop_signal(), tempfile::TempDir::with_prefix("roomlog-")?);
            let folder = scratch.path().to_owned();
            // A task of its own, since the command may be blocked on its output.
            tokio::spawn(async move {
                stop.await;
                let _ = std::fs::remove_dir_all(folder);
                std::process::exit(2)
            });
            anyhow::Ok(scratch)
        };
        Ok(self.scratch.get_or_try_init(make).await?.path())
    }

    /// For a command that goes through every room.
    pub async fn warn_of_archived_rooms(&self, advice: &str) -> anyhow::Result<()> {
        match self
            .store(Access::Read)
            .await?
            .rooms()
            .marker_count()
            .await?
        {
            0 => {}
            rooms => tracing::warn!(
                "this leaves out {}: {advice}",
                count(rooms, "archived room")
            ),
        }
        Ok(())
    }

    pub async fn snapshots(&self, access: Access) -> anyhow::Result<Snapshots> {
        Ok(Snapshots::new(
            self.store(access).await?,
            self.parts.cartridges.clone(),
        ))
    }

    pub async fn projections(&self, access: Access) -> anyhow::Result<Projections> {
        Ok(Projections::new(
            self.store(access).await?,
            self.parts.projections.clone(),
        )?)
    }

    pub async fn close(&self) {
        if let Some(store) = self.store.get() {
            let _ = tokio::time::timeout(PARTING, store.close()).await;
        }
    }

    /// A bar on standard error that clears itself when dropped. With no total it only counts.
    pub fn progress(&self, what: &'static str, unit: &str, total: Option<u64>) -> ProgressBar {
        if !self.settings.shows_progress() {
            return ProgressBar::hidden();
        }
        let (done, all) = if unit == "bytes" {
            ("{bytes}".into(), "{total_bytes}")
        } else {
            (format!("{{human_pos}} {unit}"), "{human_len}")
        };
        let template = match total {
            Some(_) => format!("{{msg}} [{{bar:30}}] {done} of {all}, {{eta}} left"),
            None => format!("{{msg}} {{spinner}} {done}, {{elapsed}}"),
        };
        let style = ProgressStyle::with_template(&template)
            .expect("the template is valid")
            .progress_chars("=> ");
        ProgressBar::new(total.unwrap_or(0))
            .with_style(style)
            .with_message(what)
            .with_finish(ProgressFinish::AndClear)
    }

    /// Runs workers until they are idle, if that is asked for, or else until a signal. Either way they free their leases.
    /// Returns the number of records that they went through.
    pub async fn work(
        &self,
        workers: &mut [impl Worker],
        options: WorkerOptions,
        until_idle: bool,
        bar: &ProgressBar,
    ) -> anyhow::Result<u64> {
        let (store, advance) = (self.store(Access::Write).await?, |records| bar.inc(records));
        let until = if until_idle {
            Until::Idle
        } else {
            Until::Dropped
        };
        let work = try_join_all(workers.iter_mut().map(|worker| {
            roomlog_event_store::run_worker(store.feed(), worker, options, until, &advance)
        }));
        let outcome = tokio::select! {
            outcome = work => outcome.map(drop).map_err(Into::into),
            () = stop_signal() => if until_idle { Err(anyhow::anyhow!("stopped before the work was done")) } else { Ok(()) },
        };
        let records = bar.position();
        bar.finish_and_clear();
        // Leases that cannot be given up now expire by themselves.
        let _ = tokio::time::timeout(PARTING, try_join_all(workers.iter_mut().map(Worker::leave)))
            .await;
        outcome.map(|()| records)
    }
}

/// Resolves on Ctrl-C or SIGTERM. The latter is caught from this call on, even before the first poll.
pub(super) fn stop_signal() -> impl Future<Output = ()> {
    #[cfg(unix)]
    let terminate = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate());
    async {
        #[cfg(unix)]
        if let Ok(mut terminate) = terminate {
            tokio::select! {
                _ = terminate.recv() => return,
                _ = tokio::signal::ctrl_c() => return,
            }
        }
        let _ = tokio::signal::ctrl_c().await;
    }
}
