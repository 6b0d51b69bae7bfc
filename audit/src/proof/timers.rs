//! When a room's next timer is due, by its records alone. Hosts go by the copy in the room's row.

use std::collections::BTreeMap;

use roomlog_core::{ENGINE_PREFIX, Record, Time, Tree};
use serde::Deserialize;

/// The timer events of all branches, in journal order.
#[derive(Default)]
pub(super) struct Timers(Vec<(u64, TimerEvent)>);

/// Only one that sets a timer has a `due`.
#[derive(Deserialize)]
struct TimerEvent {
    name: String,
    due: Option<Time>,
}

impl Timers {
    pub fn note(&mut self, record: &Record) {
        let due_counts = match record.kind.strip_prefix(ENGINE_PREFIX) {
            Some("TimerSet") => true,
            Some("TimerFired" | "TimerCancelled") => false,
            _ => return,
        };
        if let Ok(TimerEvent { name, due }) = serde_json::from_str(&record.data) {
            self.0.push((
                record.position,
                TimerEvent {
                    name,
                    due: due.filter(|_| due_counts),
                },
            ));
        }
    }

    pub fn next_due(&self, tree: &Tree) -> Option<Time> {
        let mut pending = BTreeMap::new();
        for span in tree.lineage(tree.head(), 0) {
            let start = self
                .0
                .partition_point(|(position, _)| *position < span.first);
            for (_, event) in self.0[start..]
                .iter()
                .take_while(|(position, _)| *position <= span.last)
            {
                pending.insert(&event.name, event.due);
            }
        }
        pending.into_values().flatten().min()
    }
}
