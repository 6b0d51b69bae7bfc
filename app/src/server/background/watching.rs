//! Following a script's file as it is edited.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use roomlog_core::{Error, Refusal, Result};
use roomlog_projections::Projections;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::{projector, run_until};
use crate::scripts::{self, LoadedScript, ScriptFile, ScriptModel};
use crate::server::state::ServerState;

/// The file is read this often. An edit counts once it has been read twice, since a save may be
/// under way.
const INTERVAL: Duration = Duration::from_millis(100);

/// Starts the script's read models, and follows its file until the server stops.
pub(in crate::server) fn watch(
    server: &Arc<ServerState>,
    script: LoadedScript,
) -> Result<(), Refusal> {
    let mut watcher = Watcher {
        server: server.clone(),
        models: ModelWorker::start(server, &script, projections_of(server, &script)?),
        script,
    };
    server.tasks.spawn(async move {
        let stopping = watcher.server.stopping.clone();
        stopping.run_until_cancelled(watcher.follow()).await;

        watcher.finish().await;
    });
    Ok(())
}

struct Watcher {
    server: Arc<ServerState>,
    script: LoadedScript,
    models: ModelWorker,
}

impl Watcher {
    async fn follow(&mut self) {
        // A process that was killed has left its read models behind.
        drop_unused(&self.server).await;

        let file = self.script.source.file.clone();
        let mut tried = Ok(self.script.source.text.clone());
        let mut last_read = tried.clone();
        loop {
            tokio::time::sleep(INTERVAL).await;
            let read = scripts::read(Path::new(&*file));
            let text = read.clone().map(|source| source.text);
            let is_settled = text == last_read;
            last_read = text;
            if !is_settled || tried == last_read {
                continue;
            }

            tried = last_read.clone();
            match self.reload(read).await {
                Ok(()) => tracing::info!("reloaded {file}"),
                Err(error) => tracing::error!("{error}; the last good {file} goes on running"),
            }
        }
    }

    async fn finish(self) {
        self.models.stop().await;
        self.server.watched.remove(self.script.cartridge.name());
        drop_unused(&self.server).await;
    }

    async fn reload(&mut self, read: Result<ScriptFile, Refusal>) -> Result<()> {
        let source = read?;
        let loading = tokio::task::spawn_blocking(|| LoadedScript::new(source, true));
        let edited = loading.await.map_err(Error::invalid)??;

        let name = self.script.cartridge.name();
        if edited.cartridge.name() != name {
            let message = format!("its rooms are of {name}: to change that name, start again");
            return Err(Error::invalid(message));
        }
        // Its rooms would be migrated for good, and the edit could not be undone.
        if edited.cartridge.major() != self.script.cartridge.major() {
            return Err(Error::invalid("to change the major version, start again"));
        }

        let projections = projections_of(&self.server, &edited)?;
        self.server.host.replace_script(&edited.cartridge).await?;

        let models = ModelWorker::start(&self.server, &edited, projections);
        let earlier = std::mem::replace(&mut self.models, models);
        earlier.stop().await;
        self.script = edited;
        drop_unused(&self.server).await;
        Ok(())
    }
}

fn projections_of(server: &ServerState, script: &LoadedScript) -> Result<Projections, Refusal> {
    let definitions = script.models.iter().map(|model| model.definition.clone());
    Projections::new(server.store(), definitions)
}

/// The worker of one edit's read models.
struct ModelWorker {
    stop: CancellationToken,
    worker: Option<JoinHandle<()>>,
}

impl ModelWorker {
    fn start(server: &Arc<ServerState>, script: &LoadedScript, projections: Projections) -> Self {
        let stop = CancellationToken::new();
        let worker = (!script.models.is_empty()).then(|| {
            let worker = projector(server, &projections);
            tokio::spawn(run_until(server.clone(), worker, |_| {}, stop.clone()))
        });
        let name = script.cartridge.name();
        server.watched.set(name, projections, script.models.clone());
        Self { stop, worker }
    }

    async fn stop(self) {
        self.stop.cancel();
        if let Some(worker) = self.worker {
            let _ = worker.await;
        }
    }
}

/// Deletes the read models of earlier edits.
async fn drop_unused(server: &ServerState) {
    let dropping = async {
        for status in server.projections.status().await? {
            let name = &status.name;
            if name.starts_with(ScriptModel::WATCHED) && !server.watched.has_stored(name) {
                server
                    .projections
                    .retire(name, status.version, true)
                    .await?;
            }
        }
        Ok::<_, Error>(())
    };
    if let Err(error) = dropping.await {
        tracing::debug!("an earlier edit's read models stay for now: {error}");
    }
}
