//! Diagnostics on their way to the database.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use roomlog_core::RoomKey;
use roomlog_core::text::storable;
use roomlog_event_store::{DIAGNOSTICS_KEPT, Diagnostic, Store};

use super::Host;
use crate::machine::Note;

/// Diagnostics that may wait: a hundred rooms' worth. Past this, new ones are only logged.
const MOST_UNSTORED: usize = 100 * DIAGNOSTICS_KEPT;

/// Diagnostics are stored together, this long after the first.
const DELAY: Duration = Duration::from_millis(200);

/// Those that are not stored yet. A room has no more here than the database keeps, so it crowds out no other.
#[derive(Default)]
pub(super) struct Unstored(Mutex<ByRoom>);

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
        let rooms = std::mem::take(self).rooms.into_iter();
        rooms
            .flat_map(|(room, own)| own.into_iter().map(move |diagnostic| (room, diagnostic)))
            .collect()
    }
}

impl Unstored {
    pub fn push(&self, room: RoomKey, diagnostic: Diagnostic) {
        self.lock().push(room, diagnostic);
    }

    /// Returns whether it could. If not they are kept, since they may be what explains the outage.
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

    fn lock(&self) -> MutexGuard<'_, ByRoom> {
        self.0
            .lock()
            .expect("nothing panics with the diagnostics locked")
    }
}

/// Stores diagnostics as they come, until the host drains. A write that has begun is left to end.
pub(super) async fn keep_storing(host: Host) {
    let shared = &host.0;
    let mut delay = DELAY;
    while shared
        .draining
        .run_until_cancelled(wait_for_more(&host, delay))
        .await
        .is_some()
    {
        let stored = shared.diagnostics.store(shared.snapshots.store()).await;
        delay = if stored {
            DELAY
        } else {
            shared.options.upkeep_interval
        };
    }
}

async fn wait_for_more(host: &Host, delay: Duration) {
    let mut changes = host.wakefulness().changes();
    while host.0.diagnostics.lock().count == 0 && !host.wakefulness().is_awake() {
        let _ = changes.changed().await;
    }
    tokio::time::sleep(delay).await;
}

/// A note in words.
pub(super) struct Description {
    pub event: String,
    pub reason: String,
}

/// None for a note that is only counted.
pub(super) fn describe(note: &Note) -> Option<Description> {
    Some(match note {
        Note::Became(liveness, reason) => Description {
            event: format!("{liveness:?}"),
            reason: (*reason).into(),
        },
        Note::Loaded {
            snapshot,
            replayed,
            ignored,
            took,
        } => {
            let source =
                snapshot.map_or("no snapshot".into(), |at| format!("the snapshot at {at}"));
            let ignored: String = ignored
                .iter()
                .map(|it| format!("; ignored the snapshot at {}: {}", it.at, it.flaw))
                .collect();
            let reason = format!(
                "from {source} and {replayed} events, in {} ms{ignored}",
                took.as_millis()
            );
            Description {
                event: "loaded".into(),
                reason,
            }
        }
        Note::Climbed(rung) => Description {
            event: "visibility".into(),
            reason: format!("at rung {}", *rung as u8),
        },
        Note::Trouble(event, reason) => Description {
            event: (*event).into(),
            reason: storable(reason),
        },
        _ => return None,
    })
}
