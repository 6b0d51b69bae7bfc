//! When a room's next timer is due, by its records alone. Hosts go by the copy in the room's row.

use std::collections::BTreeMap;

use roomlog_core::{ENGINE_PREFIX, Record, Time, Tree};
use serde::Deserialize;

/// The timer events of all branches, in journal order.
#[derive(Default)]
pub(super) struct TimerEvents(Vec<TimerEvent>);

struct TimerEvent {
    position: u64,
    name: String,
    /// Only one that sets a timer has this.
    due: Option<Time>,
}

#[derive(Deserialize)]
struct TimerPayload {
    name: String,
    due: Option<Time>,
}

impl TimerEvents {
    pub fn note(&mut self, record: &Record) {
        let sets_timer = match record.kind.strip_prefix(ENGINE_PREFIX) {
            Some("TimerSet") => true,
            Some("TimerFired" | "TimerCancelled") => false,
            _ => return,
        };
        let Ok(TimerPayload { name, due }) = serde_json::from_str(&record.data) else {
            return;
        };
        self.0.push(TimerEvent {
            position: record.position,
            name,
            due: if sets_timer { due } else { None },
        });
    }

    pub fn next_due(&self, tree: &Tree) -> Option<Time> {
        let mut due_by_name = BTreeMap::new();
        for span in tree.lineage(tree.head(), 0) {
            let start = self.0.partition_point(|event| event.position < span.first);
            for event in &self.0[start..] {
                if event.position > span.last {
                    break;
                }
                due_by_name.insert(&event.name, event.due);
            }
        }
        due_by_name.into_values().flatten().min()
    }
}
