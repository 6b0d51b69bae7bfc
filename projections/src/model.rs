//! One projection at work on one room. No I/O.

use std::collections::BTreeSet;

use roomlog_core::text::{excerpt, json_cause};
use roomlog_core::{CHECKOUT, Checkout, Entry, Refusal};

use crate::projection::Projection;
use crate::row_schema::{IndexValues, RowSchema};
use crate::rows::Rows;
use crate::upcasting::Upcasting;

/// How a run over some records went.
pub(crate) enum RunOutcome {
    Done,
    /// Nothing changed. Load these rows and run the same records again.
    Missed(BTreeSet<String>),
    /// The record at this index failed, and the rows are not to be used.
    Failed {
        index: usize,
        cause: Refusal,
    },
}

/// A row to store or to delete.
pub(crate) struct RowChange {
    pub key: String,
    /// Its JSON; none to delete it.
    pub data: Option<String>,
    pub indexed: IndexValues,
}

/// A room's rows and the projection that changes them, with their types erased.
pub(crate) trait RoomModel: Send {
    fn run(&mut self, records: &[Entry]) -> RunOutcome;

    /// Takes a stored row, or with no `data`, the fact that there is none.
    fn load(&mut self, key: String, data: Option<&str>) -> Result<(), Refusal>;

    /// From now on, a row that has not been loaded does not exist.
    fn mark_all_loaded(&mut self);

    fn changes(&self, schema: &RowSchema) -> Result<Vec<RowChange>, Refusal>;
}

pub(crate) fn start<P: Projection>(upcasting: Upcasting, from_scratch: bool) -> Box<dyn RoomModel> {
    Box::new(TypedModel::<P> {
        upcasting,
        rows: Rows::new(from_scratch),
    })
}

struct TypedModel<P: Projection> {
    upcasting: Upcasting,
    rows: Rows<P::Row>,
}

impl<P: Projection> TypedModel<P> {
    fn project(&mut self, record: &Entry) -> Result<(), Refusal> {
        let rows = &mut self.rows;
        if record.kind == CHECKOUT {
            let checkout: Checkout = serde_json::from_str(record.data).map_err(Refusal::invalid)?;
            return P::checkout(checkout.to, record, rows);
        }
        self.upcasting
            .each_event::<P::Source>(record.event(), |event| P::project(event, record, rows))
    }

    fn change(key: &str, row: Option<&P::Row>, schema: &RowSchema) -> Result<RowChange, Refusal> {
        let mut change = RowChange {
            key: key.into(),
            data: None,
            indexed: IndexValues::default(),
        };
        if let Some(row) = row {
            let data = serde_json::to_string(row).map_err(Refusal::invalid)?;
            change.indexed = schema.index_values(&data)?;
            change.data = Some(data);
        }
        Ok(change)
    }
}

impl<P: Projection> RoomModel for TypedModel<P> {
    fn run(&mut self, records: &[Entry]) -> RunOutcome {
        for (index, record) in records.iter().enumerate() {
            let projected = Refusal::catch_panic(|| self.project(record));
            // After a miss the run is void anyway, and goes on only to learn what else to load.
            if let Err(cause) = projected
                && !self.rows.has_missed()
            {
                self.rows.settle();
                return RunOutcome::Failed { index, cause };
            }
        }

        let missed = self.rows.settle();
        if missed.is_empty() {
            RunOutcome::Done
        } else {
            RunOutcome::Missed(missed)
        }
    }

    fn load(&mut self, key: String, data: Option<&str>) -> Result<(), Refusal> {
        let Some(data) = data else {
            self.rows.load(key, None);
            return Ok(());
        };

        let row = serde_json::from_str(data).map_err(|error| {
            format!(
                "the stored row {} does not fit ({}): raise the version",
                excerpt(&key),
                json_cause(&error)
            )
        })?;
        self.rows.load(key, Some(row));
        Ok(())
    }

    fn mark_all_loaded(&mut self) {
        self.rows.mark_all_loaded();
    }

    fn changes(&self, schema: &RowSchema) -> Result<Vec<RowChange>, Refusal> {
        Refusal::catch_panic(|| {
            let mut changes = Vec::new();
            for (key, row) in self.rows.dirty() {
                let change = Self::change(key, row, schema)
                    .map_err(|refusal| refusal.at(format_args!("the row {}", excerpt(key))))?;
                changes.push(change);
            }
            Ok(changes)
        })
    }
}
