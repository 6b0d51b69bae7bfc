//! The I/O that a room's machine asks for.

use std::sync::Arc;

use roomlog_core::{Error, Head, Receipt, Result, RoomState};
use roomlog_event_store::{Blob, Progress};
use smol_str::SmolStr;

use super::mailbox::Mailbox;
use super::{Host, Shared};
use crate::Destination;
use crate::machine::{Blueprint, Candidate, Input, Op, Operation, Outcome};

pub(super) async fn run(
    Host(host): Host,
    room: SmolStr,
    mailbox: Mailbox,
    op: Op,
    mut operation: Operation,
) {
    let progress = |events| mailbox.signal(Input::Progress(op, events));
    let mut remembered = Ok(());
    if let Operation::Remember(head, explored, next) = &mut operation {
        remembered = host.remember(head, explored).await;
        if let Err(error) = &remembered {
            tracing::warn!(%room, "what players have explored could not be stored: {error}");
        }
        operation = next.take().map_or(operation, |next| *next);
    }
    let outcome = match operation {
        Operation::Remember(..) => Outcome::Remembered(remembered),
        Operation::Load => Outcome::Loaded(host.load(&room, &progress).await),
        Operation::Append(append) => {
            Outcome::Appended(host.snapshots.store().appender().append(append).await)
        }
        Operation::Probe(commands) => Outcome::Probed(host.probe(&room, &commands).await),
        Operation::Build(blueprint) => Outcome::Built(host.build(blueprint, &progress).await),
        Operation::Snapshot(head, state) => {
            host.save(head, state).await;
            Outcome::Saved
        }
        Operation::Unload(head, state) => {
            if let Some(state) = state {
                host.save(head.clone(), state).await;
            }
            // If this fails, the next host finds that we do not answer, or sends callers here to load it again.
            let _ = host.snapshots.store().hosting().disown(&head).await;
            Outcome::Saved
        }
    };
    mailbox.signal(Input::Done(op, outcome));
}

impl Shared {
    /// If the room is still this host's after the write, the next host to take it will read what was written.
    async fn remember(&self, head: &Head, explored: &[Blob]) -> Result<()> {
        self.snapshots.store().blobs().put(head, explored).await?;
        self.check_still_ours(head).await
    }

    async fn check_still_ours(&self, head: &Head) -> Result<()> {
        if self.snapshots.store().head(&head.room.name).await?.epoch != head.epoch {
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
        let receipts = store
            .journal()
            .receipts(
                commands
                    .iter()
                    .map(|command| (head.room.key, command.as_str()))
                    .collect(),
            )
            .await?;
        Ok((
            head,
            receipts
                .into_iter()
                .map(|(_, command, receipt)| (command, receipt))
                .collect(),
        ))
    }

    async fn build(
        &self,
        blueprint: Box<Blueprint>,
        progress: Progress<'_>,
    ) -> Result<Box<Candidate>> {
        let store = self.snapshots.store();
        // Else a position that the next host has stored would be refused as one that the room never had.
        self.check_still_ours(&blueprint.head).await?;
        let tree = store.journal().tree(&blueprint.head).await?;
        let target = match blueprint.to {
            Destination::Exactly(at) => store.journal().point(&tree, at).await?,
            Destination::EndOfCommit(at) => store.journal().commit_end(&tree, at).await?,
        };
        let _place = self.place_for(target.at, progress).await;
        let state = self
            .snapshots
            .hydrate(&blueprint.head, target.at, progress)
            .await?
            .state;
        let texts = self.texts(&blueprint.head, &state).await?;
        let built = tokio::task::spawn_blocking(|| blueprint.build(target, state, texts)).await;
        Ok(built.map_err(|stopped| Error::Unavailable(stopped.to_string()))??)
    }

    /// A snapshot that fails costs only a longer load.
    async fn save(&self, head: Head, state: Arc<RoomState>) {
        match self.snapshots.save(&head, &state).await {
            Ok(_) => self.metrics.snapshots_written.inc(),
            Err(error) => {
                tracing::warn!(room = %head.room.name, "a snapshot could not be stored: {error}")
            }
        }
    }
}
