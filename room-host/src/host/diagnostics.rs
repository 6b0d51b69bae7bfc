//! Diagnostics on their way to the database.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use roomlog_core::RoomKey;
use roomlog_event_store::{DIAGNOSTICS_KEPT, Diagnostic, Store};
use tokio_util::sync::CancellationToken;

use super::wakefulness::Wakefulness;

/// Diagnostics that may wait: a hundred rooms' worth. Past this, new ones are only logged.
const MOST_UNSTORED: usize = 100 * DIAGNOSTICS_KEPT;

/// Diagnostics are stored together, this long after the first.
const DELAY: Duration = Duration::from_millis(200);

/// The diagnostics that are not stored yet. A room has no more here than the database keeps, so it
/// crowds out no other.
#[derive(Default)]
pub(super) struct DiagnosticsBuffer(Mutex<ByRoom>);

#[derive(Default)]
struct ByRoom {
    rooms: BTreeMap<RoomKey, VecDeque<Diagnostic>>,
    count: usize,
}

impl ByRoom {
    fn push(&mut self, room: RoomKey, diagnostic: Diagnostic) {
        if self.count >= MOST_UNSTORED {
            return;
        }
        let own = self.rooms.entry(room).or_default();
        own.push_back(diagnostic);
        if own.len() > DIAGNOSTICS_KEPT {
            own.pop_front();
        } else {
            self.count += 1;
        }
    }

    fn take(&mut self) -> Vec<(RoomKey, Diagnostic)> {
        let mut all = Vec::new();
        for (room, diagnostics) in std::mem::take(self).rooms {
            all.extend(diagnostics.into_iter().map(|diagnostic| (room, diagnostic)));
        }
        all
    }
}

impl DiagnosticsBuffer {
    pub fn push(&self, room: RoomKey, diagnostic: Diagnostic) {
        self.lock().push(room, diagnostic);
    }

    /// Stores all that wait, and returns whether it could. If not they are kept, since they may be
    /// what explains the outage.
    pub async fn store(&self, store: &Store) -> bool {
        let taken = self.lock().take();
        let stored = store.diagnostics().record(&taken).await.is_ok();
        if !stored {
            let mut unstored = self.lock();
            let newer = unstored.take();
            for (room, diagnostic) in taken.into_iter().chain(newer) {
                unstored.push(room, diagnostic);
            }
        }
        stored
    }

    /// Stores diagnostics as they come, until the host drains. A write that has begun is left to
    /// end.
    pub async fn keep_storing(
        &self,
        store: &Store,
        wakefulness: &Wakefulness,
        draining: &CancellationToken,
        retry: Duration,
    ) {
        let mut delay = DELAY;
        loop {
            let more = self.wait_for_more(wakefulness, delay);
            if draining.run_until_cancelled(more).await.is_none() {
                return;
            }
            let stored = self.store(store).await;
            delay = if stored { DELAY } else { retry };
        }
    }

    async fn wait_for_more(&self, wakefulness: &Wakefulness, delay: Duration) {
        let mut changes = wakefulness.changes();
        while self.lock().count == 0 && !wakefulness.is_awake() {
            let _ = changes.changed().await;
        }
        tokio::time::sleep(delay).await;
    }

    fn lock(&self) -> MutexGuard<'_, ByRoom> {
        self.0
            .lock()
            .expect("nothing panics with the diagnostics locked")
    }
}
