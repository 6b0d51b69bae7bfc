//! An [`OrderedFold`] at work on its results, with its types erased. No I/O.

use roomlog_core::Refusal;
use serde::{Deserialize, Serialize};

use super::ordered::OrderedFold;
use crate::model::{self, AnyRows, RowChange, RunOutcome, in_row};
use crate::query::types::Row;
use crate::row_schema::RowSchema;
use crate::rows::Rows;

/// A room's row, as a part of a fold holds it.
#[derive(Serialize, Deserialize)]
pub(crate) struct FoldInput {
    pub room: String,
    pub key: String,
    pub row: Box<serde_json::value::RawValue>,
}

impl FoldInput {
    pub fn of(part: &str) -> Result<Self, Refusal> {
        serde_json::from_str(part).map_err(Refusal::invalid)
    }
}

pub(crate) trait FoldModel: Send {
    fn run(&mut self, inputs: &[FoldInput]) -> RunOutcome;

    fn rows(&mut self) -> &mut dyn AnyRows;

    /// The results that have changed. Each must read back, or a later fold could not go on from it.
    fn changes(&self, schema: &RowSchema) -> Result<Vec<RowChange>, Refusal>;
}

pub(crate) fn start<F: OrderedFold>(from_scratch: bool) -> Box<dyn FoldModel> {
    Box::new(TypedFold::<F>(Rows::new(from_scratch)))
}

struct TypedFold<F: OrderedFold>(Rows<F::Row>);

impl<F: OrderedFold> FoldModel for TypedFold<F> {
    fn run(&mut self, inputs: &[FoldInput]) -> RunOutcome {
        model::run(&mut self.0, inputs, |input, results| {
            let row = Row {
                room: input.room.clone(),
                key: input.key.clone(),
                data: model::decode(&input.key, input.row.get())?,
            };
            F::fold(row, results)
        })
    }

    fn rows(&mut self) -> &mut dyn AnyRows {
        &mut self.0
    }

    fn changes(&self, schema: &RowSchema) -> Result<Vec<RowChange>, Refusal> {
        let changes = self.0.changes(schema)?;
        for RowChange { key, data, .. } in &changes {
            if let Some(data) = data
                && model::decode::<F::Row>(key, data).is_err()
            {
                let fault = "it does not read back from JSON: is a number NaN or infinite?";
                return Err(in_row(key, fault.into()));
            }
        }
        Ok(changes)
    }
}
