//! Read models that no Rust type describes, such as a script's. Their rows are JSON. Their code
//! may be slow, so it runs as blocking work, where it holds up no other task.

use std::sync::Arc;

use roomlog_core::{CHECKOUT, Cartridge, Entry, Refusal};
use roomlog_event_store::blocking;
use serde_json::value::RawValue;

use crate::across::Total;
use crate::across::fold_model::{FoldInput, FoldModel};
use crate::across::rule::Rule;
use crate::across::sums::Sums;
use crate::definition::{Definition, Erased, Outline};
use crate::model::{self, AnyRows, RoomModel, RowChange, RunOutcome};
use crate::projection::Follows;
use crate::query::types::Row;
use crate::row_schema::RowSchema;
use crate::rows::Rows;

/// The rows of such a read model.
pub type JsonRows = Rows<Box<RawValue>>;

type Changed = Result<(), Refusal>;

/// What such a read model says of its rows.
#[derive(Debug)]
pub struct Declared<'a> {
    /// As for [a projection](crate::Projection::NAME).
    pub name: &'a str,
    /// From 1.
    pub version: u32,
    /// The JSON Schema of a row.
    pub row: serde_json::Value,
    /// As for [a projection](crate::Projection::INDEXES).
    pub indexes: Vec<&'a str>,
}

impl Declared<'_> {
    fn outline(&self) -> Outline<'_> {
        Outline {
            name: leaked(self.name),
            version: self.version,
            row: self.row.clone(),
            indexes: &self.indexes,
        }
    }
}

/// A definition's names are static. Few are ever made, so leaking them costs little.
fn leaked(name: &str) -> &'static str {
    name.to_owned().leak()
}

#[doc(hidden)]
impl Definition {
    /// `project` is given the type and payload of each event of the timeline, already upcast.
    pub fn of_json(
        declared: &Declared,
        cartridge: &Cartridge,
        project: impl Fn((&str, &str), &Entry, &mut JsonRows) -> Changed + Send + Sync + 'static,
    ) -> Result<Self, Refusal> {
        let rules = cartridge.clone();
        let apply = Arc::new(move |record: &Entry, rows: &mut JsonRows| {
            if record.kind == CHECKOUT {
                return Ok(());
            }
            rules.upcast(record.event(), |kind, data| {
                project((kind, data), record, rows)
            })
        });
        let start = Arc::new(move |_, from_scratch| -> Box<dyn RoomModel> {
            Box::new(JsonModel::new(apply.clone(), from_scratch))
        });
        Self::per_room(
            &declared.outline(),
            Some(cartridge.name()),
            Follows::Timeline,
            start,
        )
    }

    /// Totals of this read model's rows.
    pub fn totals_of_json(
        self,
        declared: &Declared,
        fields: &[(&str, Total)],
        parts: impl Fn(Row<&str>) -> Result<Vec<String>, Refusal> + Send + Sync + 'static,
    ) -> Result<Self, Refusal> {
        let fields: Vec<_> = fields
            .iter()
            .map(|&(name, total)| (leaked(name), total))
            .collect();
        let parts = Arc::new(move |row: Row<&str>| blocking(|| parts(row)));
        self.across_rooms(&declared.outline(), |_, results| {
            Ok(Rule::Totals {
                sums: Sums::new(&fields, results)?,
                parts: Erased(parts),
            })
        })
    }

    /// An ordered fold of this read model's rows.
    pub fn fold_of_json(
        self,
        declared: &Declared,
        order: &str,
        fold: impl Fn(Row<&str>, &mut JsonRows) -> Changed + Send + Sync + 'static,
    ) -> Result<Self, Refusal> {
        let apply = Arc::new(move |input: &FoldInput, results: &mut JsonRows| {
            let row = Row {
                room: input.room.clone(),
                key: input.key.clone(),
                data: input.row.get(),
            };
            fold(row, results)
        });
        let start = Arc::new(move |from_scratch| -> Box<dyn FoldModel> {
            Box::new(JsonModel::new(apply.clone(), from_scratch))
        });
        self.across_rooms(&declared.outline(), |rows, _| {
            Rule::fold(leaked(order), rows, start)
        })
    }
}

struct JsonModel<F> {
    apply: Arc<F>,
    rows: JsonRows,
}

impl<F> JsonModel<F> {
    fn new(apply: Arc<F>, from_scratch: bool) -> Self {
        Self {
            apply,
            rows: Rows::new(from_scratch),
        }
    }
}

impl<F: Fn(&Entry, &mut JsonRows) -> Changed + Send + Sync> RoomModel for JsonModel<F> {
    fn run(&mut self, records: &[Entry]) -> RunOutcome {
        blocking(|| model::run(&mut self.rows, records, &*self.apply))
    }

    fn rows(&mut self) -> &mut dyn AnyRows {
        &mut self.rows
    }
}

impl<F: Fn(&FoldInput, &mut JsonRows) -> Changed + Send + Sync> FoldModel for JsonModel<F> {
    fn run(&mut self, inputs: &[FoldInput]) -> RunOutcome {
        blocking(|| model::run(&mut self.rows, inputs, &*self.apply))
    }

    fn rows(&mut self) -> &mut dyn AnyRows {
        &mut self.rows
    }

    fn changes(&self, schema: &RowSchema) -> Result<Vec<RowChange>, Refusal> {
        self.rows.changes(schema)
    }
}
