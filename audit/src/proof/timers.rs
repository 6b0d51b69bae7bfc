//! When a room's next timer is due, by its records alone. Hosts go by the copy in the room's row.

use std::collections::BTreeMap;

use roomlog_core::{ENGINE_PREFIX, EngineEvent, Record, Time, Tree, variant};

/// The timer events of all branches, in journal order.
#[derive(Default)]
pub(super) struct TimerEvents(Vec<TimerEvent>);

struct TimerEvent {
    position: u64,
    name: String,
    /// Only one that sets a timer has this.
    due: Option<Time>,
}

impl TimerEvents {
    pub fn note(&mut self, record: &Record) {
        if !record.kind.starts_with(ENGINE_PREFIX) {
            return;
        }
        let Ok(event) = variant::decode(&record.kind, &record.data) else {
            return;
        };

        let (name, due) = match event {
            EngineEvent::TimerSet { name, due, .. } => (name, Some(due)),
            EngineEvent::TimerFired { name } | EngineEvent::TimerCancelled { name } => (name, None),
            EngineEvent::Listed { .. } | EngineEvent::Entered { .. } => return,
        };
        self.0.push(TimerEvent {
            position: record.position,
            name: name.into(),
            due,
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
