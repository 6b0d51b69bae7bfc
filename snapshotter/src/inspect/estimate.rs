//! Estimating the time and space that pre-generation takes, by folding a few rooms.

use std::time::{Duration, Instant};

use roomlog_core::{Head, Result};

use crate::format;
use crate::key::SnapshotKey;
use crate::snapshots::Snapshots;

/// The most events that are folded in one room.
const MAX_EVENTS: u64 = 50_000;

/// What folding the rooms measured so far took.
#[derive(Default)]
pub(super) struct Estimator {
    rooms: u64,
    events: u64,
    bytes: u64,
    folding: Duration,
    /// Reading the last snapshot and encoding the next.
    overhead: Duration,
}

impl Estimator {
    pub async fn measure(&mut self, snapshots: &Snapshots, head: &Head) -> Result<()> {
        let mut sources = snapshots.sources_of(head).await?;

        let started = Instant::now();
        let mut state = snapshots.restore(&mut sources, head.at).await?.state;
        let events = (head.at.seq - state.seq()).min(MAX_EVENTS);
        let end = head.at.with_seq(state.seq() + events);

        let folding_started = Instant::now();
        let journal = snapshots.store().journal();
        journal
            .replay(&sources.tree, &mut state, end, &|_| {})
            .await?;
        let folding = folding_started.elapsed();

        let version = sources.cartridge.snapshot_format().version();
        let key = SnapshotKey::new(head.room.key, end, version);
        let bytes = format::encode(key, head.hash, &state)
            .map_err(|cause| head.room.unreadable(end, cause))?;

        self.rooms += 1;
        self.events += events;
        self.bytes += bytes.len() as u64;
        self.folding += folding;
        self.overhead += started.elapsed() - folding;
        Ok(())
    }

    pub fn rooms_measured(&self) -> u64 {
        self.rooms
    }

    /// How long one worker with no rate would take.
    pub fn seconds(&self, events: u64, snapshots: u64) -> f64 {
        let folding = events as f64 * self.folding.as_secs_f64() / self.events.max(1) as f64;
        let overhead = snapshots as f64 * self.overhead.as_secs_f64() / self.rooms.max(1) as f64;
        folding + overhead
    }

    pub fn bytes(&self, snapshots: u64) -> u64 {
        let mean_size = self.bytes / self.rooms.max(1);
        mean_size * snapshots
    }
}
