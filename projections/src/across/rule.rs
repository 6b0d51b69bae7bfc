//! How a read model across rooms makes parts of rows, and results of parts. No I/O.

use std::sync::Arc;

use roomlog_core::Refusal;
use serde_json::value::RawValue;

use super::fold_model::{FoldInput, FoldModel};
use super::parts::Part;
use super::sums::Sums;
use super::totals::Totals;
use crate::definition::Erased;
use crate::model;
use crate::query::types::Row;
use crate::row_schema::{FieldKind, RowSchema, field_values};

/// Gives the JSON of each part of a row.
type Parts = dyn Fn(Row<&str>) -> Result<Vec<String>, Refusal> + Send + Sync;

/// Takes whether the fold starts from scratch, with no stored results.
pub(super) type StartFold = dyn Fn(bool) -> Box<dyn FoldModel> + Send + Sync;

#[derive(Clone, Debug)]
pub(crate) enum Rule {
    Totals {
        sums: Sums,
        parts: Erased<Parts>,
    },
    Fold {
        order: &'static str,
        kind: FieldKind,
        start: Erased<StartFold>,
    },
}

impl Rule {
    pub fn totals<T: Totals>(results: &RowSchema) -> Result<Self, String> {
        Ok(Self::Totals {
            sums: Sums::new(T::FIELDS, results)?,
            parts: Erased(Arc::new(parts_of::<T>)),
        })
    }

    pub fn fold(
        order: &'static str,
        room_rows: &RowSchema,
        start: Arc<StartFold>,
    ) -> Result<Self, String> {
        match room_rows.fields.get(order) {
            Some(&kind @ (FieldKind::Time | FieldKind::Integer | FieldKind::Number)) => {
                let start = Erased(start);
                Ok(Self::Fold { order, kind, start })
            }
            _ => Err(format!(
                "its order, {order:?}, must be a field of the rows that it folds, and hold a time \
                 or a number"
            )),
        }
    }

    /// `results` is the schema of the read model's own rows.
    pub fn parts(&self, row: Row<&str>, results: &RowSchema) -> Result<Vec<Part>, Refusal> {
        match self {
            Self::Totals { sums, parts } => {
                let mut checked = Vec::new();
                for data in Refusal::catch_panic(|| parts.0(row))? {
                    // What the combiner could not take must park the room here.
                    results.index_values(&data)?;
                    let place = sums.key_of(&data)?.into_bytes();
                    checked.push(Part { place, data });
                }
                Ok(checked)
            }
            Self::Fold { order, kind, .. } => {
                let Some(value) = field_values(row.data)?.remove(*order) else {
                    return Ok(Vec::new());
                };
                // Places sort by value, room and key: each value has the same length, and no room's
                // name holds U+0000.
                let value = kind.sortable(&value)?;
                let place = [&value, row.room.as_bytes(), &[0], row.key.as_bytes()].concat();

                let input = FoldInput {
                    row: RawValue::from_string(row.data.into()).map_err(Refusal::invalid)?,
                    room: row.room,
                    key: row.key,
                };
                let data = serde_json::to_string(&input).map_err(Refusal::invalid)?;
                Ok(vec![Part { place, data }])
            }
        }
    }
}

fn parts_of<T: Totals>(Row { room, key, data }: Row<&str>) -> Result<Vec<String>, Refusal> {
    let data = model::decode(&key, data)?;
    let parts = T::parts(Row { room, key, data });
    let json = parts.iter().map(serde_json::to_string);
    json.collect::<Result<_, _>>().map_err(Refusal::invalid)
}
