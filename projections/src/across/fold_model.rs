//! An [`OrderedFold`] at work on its results, with its types erased. No I/O.

use roomlog_core::Refusal;
use serde::{Deserialize, Serialize};

use super::ordered::OrderedFold;
use crate::model::{self, AnyRows, RunOutcome};
use crate::query::types::Row;
use crate::rows::Rows;

/// A room's row, as a part of a fold holds it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Step {
    pub room: String,
    pub key: String,
    pub row: Box<serde_json::value::RawValue>,
}

impl Step {
    pub fn of(part: &str) -> Result<Self, Refusal> {
        serde_json::from_str(part).map_err(Refusal::invalid)
    }
}

pub(crate) trait FoldModel: Send {
    fn run(&mut self, steps: &[Step]) -> RunOutcome;

    fn rows(&mut self) -> &mut dyn AnyRows;
}

pub(super) fn start<F: OrderedFold>(from_scratch: bool) -> Box<dyn FoldModel> {
    Box::new(TypedFold::<F>(Rows::new(from_scratch)))
}

struct TypedFold<F: OrderedFold>(Rows<F::Row>);

impl<F: OrderedFold> FoldModel for TypedFold<F> {
    fn run(&mut self, steps: &[Step]) -> RunOutcome {
        model::run(&mut self.0, steps, |step, results| {
            let row = Row {
                room: step.room.clone(),
                key: step.key.clone(),
                data: model::decode(&step.key, step.row.get())?,
            };
            F::fold(row, results)
        })
    }

    fn rows(&mut self) -> &mut dyn AnyRows {
        &mut self.0
    }
}
