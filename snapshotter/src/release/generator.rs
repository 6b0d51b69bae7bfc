//! Folding one room up to its head, at a release's rate.

use std::time::Duration;

use roomlog_core::{Error, RoomState};
use roomlog_event_store::{Progress, WorkerOptions};
use tokio::time::{Instant, sleep_until};

use super::rate_limit;
use super::writer::OutcomeWriter;
use crate::format::Flaw;
use crate::snapshots::Snapshots;
use crate::sources::Sources;
use crate::storage::EncodedSnapshot;

/// A long room gets an intermediate snapshot after this many events or this much time, so a kill
/// loses little.
const INTERMEDIATE_EVENTS: u64 = 250_000;
const INTERMEDIATE_TIME: Duration = Duration::from_secs(2);

/// But only after one event for this many bytes of its last snapshot: a slow rate must not mean
/// more writing.
const INTERMEDIATE_BYTES_AN_EVENT: u64 = 256;

/// Why work on a room stopped short.
pub(super) enum Halt {
    /// The release is no longer running.
    ReleaseStopped,
    /// Another worker has the room's partition now.
    LeaseLost,
    Failed(Error),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// The latest snapshot of the room that is being folded.
struct LastSnapshot {
    seq: u64,
    size: u64,
    reached_at: Instant,
}

impl LastSnapshot {
    fn new(seq: u64, size: u64) -> Self {
        Self {
            seq,
            size,
            reached_at: Instant::now(),
        }
    }

    fn is_next_due(&self, seq: u64) -> bool {
        let folded = seq - self.seq;
        let is_long_ago =
            folded >= INTERMEDIATE_EVENTS || self.reached_at.elapsed() >= INTERMEDIATE_TIME;
        is_long_ago && folded >= self.size / INTERMEDIATE_BYTES_AN_EVENT
    }
}

#[derive(Debug)]
pub(super) struct SnapshotGenerator {
    snapshots: Snapshots,
    release: String,
    /// How often the leases are renewed while it waits for the rate.
    renewal_interval: Duration,
    /// Events that are claimed and not yet folded.
    credit: u64,
    folded: u64,
}

impl SnapshotGenerator {
    pub fn new(snapshots: &Snapshots, release: &str, options: WorkerOptions) -> Self {
        Self {
            snapshots: snapshots.uncached(),
            release: release.to_owned(),
            renewal_interval: options.lease / 4,
            credit: 0,
            folded: 0,
        }
    }

    /// The events that it has folded, in all rooms.
    pub fn folded(&self) -> u64 {
        self.folded
    }

    /// Returns the room's snapshot at its head, unless it has one there already.
    pub async fn generate(
        &mut self,
        mut sources: Sources,
        writer: &mut OutcomeWriter,
        progress: Progress<'_>,
    ) -> Result<Option<EncodedSnapshot>, Halt> {
        let end = sources.head.at;
        flush_and_renew(writer, sources.head.room.key.part).await?;
        let mut start = self.snapshots.restore(&mut sources, end).await?;

        // Writing here would replace the snapshots that the binary in production loads from.
        for ignored in &start.ignored {
            if ignored.flaw == Flaw::OtherShape {
                let cause = "its snapshot has another shape under this schema version: \
                             raise SCHEMA_VERSION";
                return Err(sources.head.room.unreadable(ignored.at, cause).into());
            }
        }
        if start.replayed == 0 {
            return Ok(None);
        }

        let state = &mut start.state;
        self.fold_to_head(&sources, state, writer, progress).await?;
        let snapshot = self
            .snapshots
            .encode(&sources.head, &sources.tree, state)
            .await?;
        Ok(snapshot)
    }

    async fn fold_to_head(
        &mut self,
        sources: &Sources,
        state: &mut RoomState,
        writer: &mut OutcomeWriter,
        progress: Progress<'_>,
    ) -> Result<(), Halt> {
        let Sources { head, tree, .. } = sources;
        let part = head.room.key.part;
        let size = sources.best().map_or(0, |best| best.size);
        let mut last_snapshot = LastSnapshot::new(state.seq(), size);
        // The head, or the end of the commit at which the next intermediate snapshot is taken.
        let mut stop = head.at.seq;

        while state.seq() < head.at.seq {
            let events = self.acquire(stop - state.seq(), part, writer).await?;
            let reached = head.at.with_seq(state.seq() + events);
            let journal = self.snapshots.store().journal();
            journal.replay(tree, state, reached, progress).await?;

            if last_snapshot.is_next_due(state.seq()) {
                stop = journal.commit_end(tree, reached).await?.at.seq;
            }
            if state.seq() == stop && stop < head.at.seq {
                let size = self.save_intermediate(sources, state, writer).await?;
                last_snapshot = LastSnapshot::new(state.seq(), size);
                stop = head.at.seq;
            }
        }
        Ok(())
    }

    /// Returns its size.
    async fn save_intermediate(
        &self,
        sources: &Sources,
        state: &RoomState,
        writer: &mut OutcomeWriter,
    ) -> Result<u64, Halt> {
        let encoded = self
            .snapshots
            .encode(&sources.head, &sources.tree, state)
            .await?;
        let Some(snapshot) = encoded else {
            return Ok(0);
        };
        if !writer.save_intermediate(&snapshot).await? {
            return Err(Halt::LeaseLost);
        }
        Ok(snapshot.bytes.len() as u64)
    }

    /// Waits until some of `wanted` events may be folded, and returns how many.
    async fn acquire(
        &mut self,
        wanted: u64,
        part: i64,
        writer: &mut OutcomeWriter,
    ) -> Result<u64, Halt> {
        if self.credit == 0 {
            let db = self.snapshots.store().db();
            let Some(claim) = rate_limit::claim(db, &self.release).await? else {
                return Err(Halt::ReleaseStopped);
            };

            let due = Instant::now() + claim.wait;
            flush_and_renew(writer, part).await?;
            while Instant::now() < due {
                sleep_until(due.min(Instant::now() + self.renewal_interval)).await;
                flush_and_renew(writer, part).await?;
            }
            self.credit = claim.events;
        }

        let events = wanted.min(self.credit);
        self.credit -= events;
        self.folded += events;
        Ok(events)
    }
}

/// Commits what is due and renews the leases, as slow work must from time to time.
async fn flush_and_renew(writer: &mut OutcomeWriter, part: i64) -> Result<(), Halt> {
    writer.flush_if_due().await?;
    if !writer.renew(part).await? {
        return Err(Halt::LeaseLost);
    }
    Ok(())
}
