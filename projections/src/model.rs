//! An author's code at work on some rows, with its types erased. No I/O.

use std::collections::BTreeSet;

use roomlog_core::text::{excerpt, json_cause};
use roomlog_core::{CHECKOUT, Checkout, Entry, Refusal};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::projection::Projection;
use crate::row_schema::{IndexValues, RowSchema};
use crate::rows::{Before, Rows};
use crate::upcasting::Upcasting;

/// How a run over some inputs went.
pub(crate) enum RunOutcome {
    Done,
    /// Nothing changed. Load these rows and run the same inputs again.
    Missed(BTreeSet<String>),
    /// The input at this index failed, and the rows are not to be used.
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

impl RowChange {
    pub fn new(key: String, data: Option<String>, schema: &RowSchema) -> Result<Self, Refusal> {
        let indexed = match &data {
            Some(data) => schema.index_values(data),
            None => Ok(IndexValues::default()),
        };
        let indexed = indexed.map_err(|fault| in_row(&key, fault))?;
        Ok(Self { key, data, indexed })
    }
}

/// Rows that have been changed, each with its JSON before that.
pub(crate) type Overwritten = Vec<(String, Before<String>)>;

/// [`Rows`] of any type, as JSON.
pub(crate) trait AnyRows: Send {
    /// Takes a stored row, or with no `data`, the fact that there is none.
    fn load(&mut self, key: String, data: Option<&str>) -> Result<(), Refusal>;

    /// Puts a row back as it once was, in place of the stored one.
    fn rewind(&mut self, key: String, data: Option<&str>) -> Result<(), Refusal>;

    /// From now on, a row that has not been loaded does not exist.
    fn mark_all_loaded(&mut self);

    /// Those that have been changed since the last call.
    fn take_overwritten(&mut self) -> Result<Overwritten, Refusal>;

    /// All that have been changed or rewound.
    fn changes(&self, schema: &RowSchema) -> Result<Vec<RowChange>, Refusal>;
}

impl<R: Clone + Serialize + DeserializeOwned + Send> AnyRows for Rows<R> {
    fn load(&mut self, key: String, data: Option<&str>) -> Result<(), Refusal> {
        let row = data.map(|data| decode(&key, data)).transpose()?;
        self.add_stored(key, row);
        Ok(())
    }

    fn rewind(&mut self, key: String, data: Option<&str>) -> Result<(), Refusal> {
        let row = data.map(|data| decode(&key, data)).transpose()?;
        self.put_back(key, row);
        Ok(())
    }

    fn mark_all_loaded(&mut self) {
        self.set_all_loaded();
    }

    fn take_overwritten(&mut self) -> Result<Overwritten, Refusal> {
        let mut overwritten = Vec::new();
        for (key, before) in self.drain_overwritten() {
            let before = match before {
                Before::Stored => Before::Stored,
                Before::Known(row) => Before::Known(encode(&key, row.as_ref())?),
            };
            overwritten.push((key, before));
        }
        Ok(overwritten)
    }

    fn changes(&self, schema: &RowSchema) -> Result<Vec<RowChange>, Refusal> {
        self.dirty()
            .map(|(key, row)| RowChange::new(key.into(), encode(key, row)?, schema))
            .collect()
    }
}

pub(crate) fn decode<R: DeserializeOwned>(key: &str, data: &str) -> Result<R, Refusal> {
    let misfit = |error| {
        Refusal::from(format!(
            "the stored row {} does not fit ({}): raise the version",
            excerpt(key),
            json_cause(&error)
        ))
    };
    Refusal::catch_panic(|| serde_json::from_str(data).map_err(misfit))
}

fn encode<R: Serialize>(key: &str, row: Option<&R>) -> Result<Option<String>, Refusal> {
    let json = || row.map(serde_json::to_string).transpose();
    Refusal::catch_panic(|| json().map_err(Refusal::invalid)).map_err(|fault| in_row(key, fault))
}

pub(crate) fn in_row(key: &str, fault: Refusal) -> Refusal {
    fault.at(format_args!("the row {}", excerpt(key)))
}

/// Changes the rows by each input in turn.
pub(crate) fn run<I, R: Clone>(
    rows: &mut Rows<R>,
    inputs: &[I],
    apply: impl Fn(&I, &mut Rows<R>) -> Result<(), Refusal>,
) -> RunOutcome {
    for (index, input) in inputs.iter().enumerate() {
        let applied = Refusal::catch_panic(|| apply(input, rows));
        // After a miss the run will be repeated, and goes on only to learn what else to load.
        if let Err(cause) = applied
            && !rows.has_missed()
        {
            rows.settle();
            return RunOutcome::Failed { index, cause };
        }
    }

    let missed = rows.settle();
    if missed.is_empty() {
        RunOutcome::Done
    } else {
        RunOutcome::Missed(missed)
    }
}

/// A room's rows and the projection that changes them.
pub(crate) trait RoomModel: Send {
    fn run(&mut self, records: &[Entry]) -> RunOutcome;

    fn rows(&mut self) -> &mut dyn AnyRows;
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

impl<P: Projection> RoomModel for TypedModel<P> {
    fn run(&mut self, records: &[Entry]) -> RunOutcome {
        run(&mut self.rows, records, |record, rows| {
            if record.kind == CHECKOUT {
                let checkout: Checkout =
                    serde_json::from_str(record.data).map_err(Refusal::invalid)?;
                return P::checkout(checkout.to, record, rows);
            }
            let project = |event| P::project(event, record, rows);
            self.upcasting
                .each_event::<P::Source>(record.event(), project)
        })
    }

    fn rows(&mut self) -> &mut dyn AnyRows {
        &mut self.rows
    }
}
