//! One room's task, under way. No I/O.

use std::collections::BTreeSet;

use roomlog_core::{Entry, Refusal};

use super::context::BuildContext;
use super::task::{Base, RoomTask};
use crate::model::{Overwritten, RoomModel, RowChange, RunOutcome};
use crate::projection::Follows;
use crate::row_schema::RowSchema;
use crate::row_table::StoredRows;
use crate::undo::{EarlierRow, STRETCH, UndoUpdate, stretch_start};

pub(super) struct ProjectedRoom {
    pub task: RoomTask,
    pub stored: StoredRows,
    /// The count of the last record that the model has taken.
    pub seen: u64,
    pub failure: Option<RoomFailure>,
    /// The rows that it has changed, once every record has been run.
    pub changes: Vec<RowChange>,
    model: Box<dyn RoomModel>,
    /// What each stretch has overwritten, by its start. None if checkouts undo nothing.
    stretches: Option<Vec<(u64, Overwritten)>>,
}

/// Why a room must be parked.
pub(super) struct RoomFailure {
    /// The count of the record that failed; 0 if no record is to blame.
    pub count: u64,
    pub place: String,
    pub cause: String,
}

impl RoomFailure {
    pub fn of_rows(cause: Refusal) -> Self {
        Self {
            count: 0,
            place: "its rows".into(),
            cause: cause.message,
        }
    }
}

impl ProjectedRoom {
    pub fn start(context: &BuildContext, task: RoomTask) -> Self {
        let definition = &context.definition;
        let from_scratch = !matches!(task.base, Base::Stored | Base::Rewound);
        let stored = match task.base {
            Base::New => StoredRows::none(),
            _ => StoredRows::default(),
        };
        Self {
            model: definition.start(context.upcasting.clone(), from_scratch),
            stretches: (definition.follows == Follows::Timeline).then(Vec::new),
            seen: task.done,
            failure: None,
            changes: Vec::new(),
            stored,
            task,
        }
    }

    /// `earlier` has the earliest of each key last.
    pub fn rewind(&mut self, earlier: Vec<EarlierRow>) {
        for row in earlier {
            let rewound = self.model.rows().rewind(row.key, row.data.as_deref());
            self.note_failure(rewound);
        }
    }

    /// Gives the model a row that it has asked for.
    pub fn load(&mut self, key: String, data: Option<String>) {
        let loaded = self.model.rows().load(key.clone(), data.as_deref());
        self.note_failure(loaded);
        self.stored.add(key, data);
    }

    pub fn load_all(&mut self, stored: StoredRows) {
        for (key, data) in stored.iter() {
            let loaded = self.model.rows().load(key.into(), Some(data));
            self.note_failure(loaded);
        }
        self.model.rows().mark_all_loaded();
        self.stored = stored;
    }

    /// Runs the room's next records, and takes them off the front. Returns the keys to load if any
    /// are left.
    pub fn run(&mut self, records: &mut Vec<Entry>) -> BTreeSet<String> {
        let first = self.seen;
        let mut missed = BTreeSet::new();
        while self.failure.is_none() && missed.is_empty() {
            let rest = &records[(self.seen - first) as usize..];
            if rest.is_empty() {
                break;
            }
            let left_in_stretch = (STRETCH - self.seen % STRETCH) as usize;
            missed = self.run_in_stretch(&rest[..rest.len().min(left_in_stretch)]);
        }
        records.drain(..(self.seen - first) as usize);
        missed
    }

    fn run_in_stretch(&mut self, records: &[Entry]) -> BTreeSet<String> {
        match self.model.run(records) {
            RunOutcome::Missed(keys) => return keys,
            RunOutcome::Done => {
                let start = stretch_start(self.seen);
                self.seen += records.len() as u64;
                let noted = self.note_overwritten(start);
                self.note_failure(noted);
            }
            RunOutcome::Failed { index, cause } => {
                self.failure = Some(RoomFailure {
                    count: self.seen + index as u64 + 1,
                    place: records[index].at.to_string(),
                    cause: cause.message,
                });
            }
        }
        BTreeSet::new()
    }

    fn note_overwritten(&mut self, start: u64) -> Result<(), Refusal> {
        let Some(stretches) = &mut self.stretches else {
            return Ok(());
        };
        let stretch_ends = self.seen == start + STRETCH;
        if stretch_ends || self.seen == self.task.until {
            let overwritten = self.model.rows().take_overwritten()?;
            if start > 0 {
                stretches.push((start, overwritten));
            }
        }
        Ok(())
    }

    /// Fills in `changes`, once every record has been run.
    pub fn finish(&mut self, schema: &RowSchema) {
        if self.failure.is_none() {
            let changes = self.model.rows().changes(schema);
            self.changes = self.note_failure(changes);
        }
    }

    /// The stored rows that it has changed must have been read.
    pub fn take_undo(&mut self) -> UndoUpdate {
        let Some(stretches) = self.stretches.take() else {
            return UndoUpdate::default();
        };
        let mut rows = Vec::new();
        for (start, overwritten) in stretches {
            let earlier = self.stored.resolve(overwritten);
            rows.extend(earlier.map(|(key, data)| EarlierRow { start, key, data }));
        }
        UndoUpdate {
            stale_after: self.task.undo_stale_after(),
            rows,
        }
    }

    fn note_failure<T: Default>(&mut self, outcome: Result<T, Refusal>) -> T {
        outcome.unwrap_or_else(|cause| {
            self.failure.get_or_insert(RoomFailure::of_rows(cause));
            T::default()
        })
    }
}
