//! The I/O that a room's machine asks for.

use std::sync::Arc;

use prometheus::IntCounter;
use roomlog_core::{Error, Head, Receipt, Result, RoomState};
use roomlog_event_store::{Blob, Progress};
use roomlog_snapshotter::Snapshots;
use smol_str::SmolStr;

use super::load::Loader;
use crate::access::AccessControl;
use crate::machine::{Candidate, CandidateBuilder, Operation, Outcome};
use crate::messages::Destination;

pub(super) struct Executor {
    snapshots: Snapshots,
    loader: Loader,
    snapshots_written: IntCounter,
}

impl Executor {
    pub fn new(snapshots: Snapshots, loader: Loader, snapshots_written: IntCounter) -> Self {
        Self {
            snapshots,
            loader,
            snapshots_written,
        }
    }

    pub async fn perform(
        &self,
        room: &str,
        operation: Operation,
        progress: Progress<'_>,
    ) -> Outcome {
        let store = self.snapshots.store();
        match operation {
            Operation::Load => Outcome::Loaded(self.loader.load(room, progress).await),
            Operation::Append(append) => Outcome::Appended(store.appender().append(append).await),
            Operation::Probe(commands) => Outcome::Probed(self.probe(room, &commands).await),
            Operation::Build(builder) => Outcome::Built(self.build(builder, progress).await),
            Operation::Recall(head, seqs) => {
                Outcome::Recalled(self.recall(&head, &seqs, progress).await)
            }
            Operation::Snapshot(head, state) => {
                self.save(&head, &state).await;
                Outcome::Saved
            }
            Operation::StoreExplored(head, explored) => {
                let stored = self.store_blobs(&head, &explored).await;
                Outcome::ExploredStored(stored.inspect_err(|error| warn_of_explored(room, error)))
            }
            Operation::Unload {
                head,
                explored,
                snapshot,
            } => {
                if !explored.is_empty()
                    && let Err(error) = self.store_blobs(&head, &explored).await
                {
                    warn_of_explored(room, &error);
                }
                if let Some(state) = snapshot {
                    self.save(&head, &state).await;
                }
                // If this fails, the next host finds that we do not answer, or sends callers here
                // to load it again.
                let _ = store.hosting().disown(&head).await;
                Outcome::Saved
            }
        }
    }

    /// The state of a room that is another host's, and who may be in it. It takes nothing.
    pub async fn load_without_taking(&self, room: &str) -> Result<(RoomState, AccessControl)> {
        let store = self.snapshots.store();
        let head = store.head(room).await?;
        let state = self.hydrate_without_taking(&head).await?;
        let access = AccessControl::load(store, head.room.key).await?;
        Ok((state, access))
    }

    pub async fn hydrate_without_taking(&self, head: &Head) -> Result<RoomState> {
        let _slot = self.loader.slots.acquire(head.at, &|_| {}).await;
        Ok(self.snapshots.hydrate(head, head.at, &|_| {}).await?.state)
    }

    /// If the room is still this host's after the write, the next host to take it will read what
    /// was written.
    pub async fn store_blobs(&self, head: &Head, blobs: &[Blob]) -> Result<()> {
        self.snapshots.store().blobs().put(head, blobs).await?;
        self.check_still_ours(head).await
    }

    async fn check_still_ours(&self, head: &Head) -> Result<()> {
        let stored = self.snapshots.store().head(&head.room.name).await?;
        if stored.epoch != head.epoch {
            return Err(Error::Fenced(head.room.to_string()));
        }
        Ok(())
    }

    async fn probe(
        &self,
        room: &str,
        commands: &[SmolStr],
    ) -> Result<(Head, Vec<(SmolStr, Receipt)>)> {
        let store = self.snapshots.store();
        let head = store.head(room).await?;

        let wanted = commands
            .iter()
            .map(|command| (head.room.key, command.as_str()))
            .collect();
        let found = store.journal().receipts(wanted).await?;
        let receipts = found
            .into_iter()
            .map(|stored| (stored.id, stored.receipt))
            .collect();
        Ok((head, receipts))
    }

    async fn build(
        &self,
        builder: Box<CandidateBuilder>,
        progress: Progress<'_>,
    ) -> Result<Box<Candidate>> {
        let store = self.snapshots.store();
        let head = &builder.head;
        // Else a position that the next host has stored would be refused as one that the room never
        // had.
        self.check_still_ours(head).await?;
        let tree = store.journal().tree(head).await?;
        let target = match builder.to {
            Destination::Exactly(at) => store.journal().point(&tree, at).await?,
            Destination::EndOfCommit(at) => store.journal().commit_end(&tree, at).await?,
        };

        let _slot = self.loader.slots.acquire(target.at, progress).await;
        let hydrated = self.snapshots.hydrate(head, target.at, progress).await?;
        let state = hydrated.state;
        let texts = self.loader.texts(head, &state).await?;

        match tokio::task::spawn_blocking(|| builder.build(target, state, texts)).await {
            Ok(built) => Ok(built?),
            Err(stopped) => Err(Error::Unavailable(stopped.to_string())),
        }
    }

    async fn recall(
        &self,
        head: &Head,
        seqs: &[u64],
        progress: Progress<'_>,
    ) -> Result<Vec<RoomState>> {
        let _slot = self.loader.slots.acquire(head.at, progress).await;
        self.snapshots.states_at(head, seqs, progress).await
    }

    /// A snapshot that fails costs only a longer load.
    async fn save(&self, head: &Head, state: &Arc<RoomState>) {
        match self.snapshots.save(head, state).await {
            Ok(Some(_)) => self.snapshots_written.inc(),
            Ok(None) => {}
            Err(error) => {
                tracing::warn!(room = %head.room.name, "a snapshot could not be stored: {error}");
            }
        }
    }
}

fn warn_of_explored(room: &str, error: &Error) {
    tracing::warn!(%room, "what players have explored could not be stored: {error}");
}
