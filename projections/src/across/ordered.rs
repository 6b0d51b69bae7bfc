//! What an author implements to fold rows across rooms, in order.

use roomlog_core::Refusal;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::projection::Projection;
use crate::query::types::Row;
use crate::rows::Rows;

/// A read model that goes through the rows of all rooms in one order, as ratings need.
///
/// When a row arrives late, changes or is undone, the engine folds again from just before it. So
/// the code must be pure.
pub trait OrderedFold: 'static {
    /// Lower-case letters, digits and underscores.
    const NAME: &'static str;

    /// Raise this when the results' shape, indexes or meaning changes. Raising that of
    /// [`Of`](Self::Of) raises it too.
    const VERSION: u32 = 1;

    /// The field of the per-room rows that orders them: a time or a number. Ties go by the room's
    /// name and then the key. Rows where it is null are left out.
    const ORDER: &'static str;

    /// As for [a projection](Projection::INDEXES).
    const INDEXES: &'static [&'static str] = &[];

    /// The per-room read model whose rows it folds.
    type Of: Projection;

    /// One of its results.
    type Row: Clone + Serialize + DeserializeOwned + JsonSchema + Send;

    /// Changes the results by one row. Pass on errors from `results` with `?`. Any other error, or
    /// a panic, leaves the results as they were until that row or the code has changed.
    fn fold(
        row: Row<<Self::Of as Projection>::Row>,
        results: &mut Rows<Self::Row>,
    ) -> Result<(), Refusal>;
}
