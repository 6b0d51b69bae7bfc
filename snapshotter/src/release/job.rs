//! One worker's work on one release.

use std::collections::HashMap;
use std::time::Duration;

use roomlog_core::text::storable;
use roomlog_core::{Error, Head, Result, RoomKey};
use roomlog_event_store::{Progress, WorkerOptions, by_partition};
use tokio::time::Instant;

use super::backlog::{FoldFailure, RoomOutcome};
use super::declaration::Release;
use super::generator::{Halt, SnapshotGenerator};
use super::queue::PendingRooms;
use super::writer::OutcomeWriter;
use crate::snapshots::Snapshots;
use crate::sources::{self, Sources};

/// Rooms whose sources are fetched together.
const BATCH: usize = 256;

/// A batch ends after the room in which this much time has passed, so that other releases get their
/// turn.
const BATCH_TIME: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(super) struct ReleaseJob {
    snapshots: Snapshots,
    release: Release,
    queue: PendingRooms,
    generator: SnapshotGenerator,
    writer: OutcomeWriter,
}

impl ReleaseJob {
    pub fn new(snapshots: &Snapshots, release: Release, options: WorkerOptions) -> Self {
        Self {
            snapshots: snapshots.clone(),
            queue: PendingRooms::default(),
            generator: SnapshotGenerator::new(snapshots, &release.name, options),
            writer: OutcomeWriter::new(snapshots.store(), &release.name, options),
            release,
        }
    }

    pub fn release(&self) -> &Release {
        &self.release
    }

    /// How many times its queue has been filled.
    pub fn rounds(&self) -> u32 {
        self.queue.rounds()
    }

    /// The number of snapshots stored since the last call.
    pub fn take_written(&mut self) -> u64 {
        self.writer.take_written()
    }

    /// Gives up its leases.
    pub async fn leave(&mut self) -> Result<()> {
        self.writer.leave().await
    }

    /// Does a batch of rooms, and returns whether there was any. With `refill` off, only rooms
    /// already queued count.
    pub async fn step(&mut self, refill: bool, progress: Progress<'_>) -> Result<bool> {
        let leases_changed = self.writer.update_leases().await?;
        if leases_changed {
            self.queue.clear();
        }
        if leases_changed || (refill && self.queue.is_empty()) {
            let store = self.snapshots.store();
            let parts = self.writer.partitions();
            self.queue.refill(store, &self.release, &parts).await?;
        }

        // The rooms that were done are saved even if a later one fails.
        let keys = self.queue.take(BATCH);
        let worked = self.run_batch(&keys, progress).await;
        let saved = self.writer.flush().await;
        worked?;
        saved?;
        Ok(!keys.is_empty())
    }

    async fn run_batch(&mut self, keys: &[RoomKey], progress: Progress<'_>) -> Result<()> {
        let mut rooms = self.find_rooms(keys).await?;

        let started = Instant::now();
        for key in keys {
            let Some((head, sources)) = rooms.remove(key) else {
                continue;
            };
            if started.elapsed() >= BATCH_TIME {
                self.queue.put_back(&head);
                continue;
            }

            let folded_before = self.generator.folded();
            let generated = match sources {
                Ok(sources) => {
                    self.generator
                        .generate(sources, &mut self.writer, progress)
                        .await
                }
                Err(error) => Err(Halt::Failed(error)),
            };

            let mut outcome = RoomOutcome {
                head,
                snapshot: None,
                folded: self.generator.folded() - folded_before,
                failure: None,
            };
            match generated {
                Ok(snapshot) => outcome.snapshot = snapshot,
                Err(Halt::Failed(Error::Unreadable { room, place, cause })) => {
                    let store = self.snapshots.store();
                    if store.rooms().has_changed_hands(&outcome.head).await? {
                        self.queue.put_back(&outcome.head);
                        continue;
                    }
                    tracing::warn!(%room, %place, %cause, "a room cannot be pre-generated");
                    let cause = storable(&cause);
                    outcome.failure = Some(FoldFailure { place, cause });
                }
                Err(Halt::Failed(error)) => return Err(error),
                Err(Halt::LeaseLost) => continue,
                Err(Halt::ReleaseStopped) => break,
            }
            self.writer.push(outcome);
        }
        Ok(())
    }

    /// The heads and sources of those rooms that still exist.
    async fn find_rooms(
        &self,
        keys: &[RoomKey],
    ) -> Result<HashMap<RoomKey, (Head, Result<Sources>)>> {
        let store = self.snapshots.store();
        let heads = store.rooms().heads(keys.to_vec()).await?;

        let mut rooms = HashMap::new();
        for heads in by_partition(heads, |head| head.room.key).into_values() {
            let sources = sources::list(store, self.snapshots.cartridges(), &heads).await?;
            for (head, sources) in heads.into_iter().zip(sources) {
                rooms.insert(head.room.key, (head, sources));
            }
        }
        Ok(rooms)
    }
}
