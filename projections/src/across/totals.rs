//! What an author implements to total rows across rooms.

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::projection::Projection;
use crate::query::types::Row;

/// A read model that groups the rows of all rooms, as SQL's `GROUP BY` would.
pub trait Totals: 'static {
    /// Lower-case letters, digits and underscores.
    const NAME: &'static str;

    /// Raise this when the totals' shape, indexes or meaning changes. Raising that of
    /// [`Of`](Self::Of) raises it too.
    const VERSION: u32 = 1;

    /// Each field of the row, and how the parts' values make the total's.
    const FIELDS: &'static [(&'static str, Total)];

    /// As for [a projection](Projection::INDEXES).
    const INDEXES: &'static [&'static str] = &[];

    /// The per-room read model whose rows it totals.
    type Of: Projection;

    /// A total, and also one row's part in one.
    type Row: Serialize + DeserializeOwned + JsonSchema;

    /// What one row adds to the totals. It must be pure. A panic parks the room.
    fn parts(row: Row<<Self::Of as Projection>::Row>) -> Vec<Self::Row>;
}

/// How one field of a total is made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Total {
    /// Parts with the same values in all such fields make one total. Its key is those values, with
    /// a `/` between them.
    Key,
    /// The sum, of integers. Null counts as 0.
    Sum,
    /// The least value that is not null.
    Min,
    /// The greatest.
    Max,
}
