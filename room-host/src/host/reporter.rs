//! Passing one room's notes on: to the metrics, the log, the diagnostics and the host's
//! wakefulness.

use std::sync::Arc;
use std::time::Duration;

use roomlog_core::At;
use roomlog_core::text::storable;
use roomlog_event_store::Diagnostic;
use roomlog_snapshotter::Ignored;
use smol_str::SmolStr;
use tokio::time::Instant;

use super::shared::Shared;
use crate::machine::{Liveness, Note};

pub(super) struct Reporter {
    shared: Arc<Shared>,
    room: SmolStr,
    /// The room's liveness, and since when it has had it.
    liveness: Option<(Liveness, Instant)>,
    /// Held back until it is known that the room exists and is ours to load.
    first_diagnostic: Option<Diagnostic>,
}

/// A note in words.
struct Description {
    event: String,
    reason: String,
}

impl Reporter {
    pub fn new(shared: Arc<Shared>, room: SmolStr) -> Self {
        Self {
            shared,
            room,
            liveness: None,
            first_diagnostic: None,
        }
    }

    pub fn report(&mut self, note: &Note) {
        self.shared.metrics.count(note);
        if let Some(description) = describe(note) {
            self.record(note, description);
        }
        // This wakes the writer of diagnostics, which must find the entry there.
        if let Note::Became(liveness, _) = note {
            self.change_liveness(Some(*liveness));
        }
    }

    pub fn report_gone(&mut self) {
        self.change_liveness(None);
    }

    fn record(&mut self, note: &Note, description: Description) {
        let Description { event, reason } = description;
        if matches!(note, Note::Trouble(..)) {
            tracing::warn!(room = %self.room, reason, "{event}");
        } else {
            tracing::debug!(room = %self.room, reason, "{event}");
        }

        let store = self.shared.store();
        let diagnostic = Diagnostic {
            time: store.now(),
            host: self.shared.address.to_string(),
            event,
            reason,
        };
        let held_back = self.first_diagnostic.take();
        match note {
            Note::Became(Liveness::Active, _) if self.liveness.is_none() => {
                self.first_diagnostic = Some(diagnostic);
            }
            // A redirect or a wrong name. Storing those would let any player write over a room's
            // diagnostics.
            Note::Became(Liveness::Deactivated, _) if held_back.is_some() => {}
            _ => {
                let key = store.key(&self.room);
                if let Some(first) = held_back {
                    self.shared.diagnostics.push(key, first);
                }
                self.shared.diagnostics.push(key, diagnostic);
            }
        }
    }

    fn change_liveness(&mut self, next: Option<Liveness>) {
        let shared = &self.shared;
        let mut active_rooms = 0;
        if let Some((last, since)) = self.liveness.take() {
            shared.metrics.room_left(last, since.elapsed());
            if last == Liveness::Active {
                active_rooms -= 1;
            }
        }
        if let Some(next) = next {
            self.liveness = Some((next, Instant::now()));
            shared.metrics.room_entered(next);
            if next == Liveness::Active {
                active_rooms += 1;
            }
        }

        let keep_alive = match next {
            Some(Liveness::Dormant) => shared.options.keepalive_after_dormant,
            Some(Liveness::Abandoned) => shared.options.hydration_absorption,
            _ => Duration::ZERO,
        };
        shared.wakefulness.change(active_rooms, keep_alive);
    }
}

/// None for a note that is only counted.
fn describe(note: &Note) -> Option<Description> {
    let description = match note {
        Note::Became(liveness, reason) => Description {
            event: format!("{liveness:?}"),
            reason: reason.as_str().into(),
        },
        Note::Loaded {
            snapshot,
            replayed,
            ignored,
            took,
        } => Description {
            event: "loaded".into(),
            reason: describe_load(*snapshot, *replayed, ignored, *took),
        },
        Note::Climbed(rung) => Description {
            event: "visibility".into(),
            reason: format!("at rung {}", *rung as u8),
        },
        Note::Trouble(trouble, details) => Description {
            event: trouble.as_str().into(),
            reason: storable(details),
        },
        _ => return None,
    };
    Some(description)
}

fn describe_load(
    snapshot: Option<At>,
    replayed: u64,
    ignored: &[Ignored],
    took: Duration,
) -> String {
    let source = match snapshot {
        Some(at) => format!("the snapshot at {at}"),
        None => "no snapshot".into(),
    };
    let millis = took.as_millis();

    let mut text = format!("from {source} and {replayed} events, in {millis} ms");
    for Ignored { at, flaw, .. } in ignored {
        text += &format!("; ignored the snapshot at {at}: {flaw}");
    }
    text
}
