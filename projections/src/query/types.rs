//! What a query takes and gives.

use serde::Deserialize;

/// Which rows to read. With no index they come by room name and key.
#[derive(Clone, Debug, Default, Deserialize, schemars::JsonSchema)]
pub struct Query {
    /// Only this room's.
    pub room: Option<String>,
    /// Only those with this key.
    pub key: Option<String>,
    /// Order by this declared index. Rows whose value for it is null are left out.
    pub index: Option<String>,
    /// For an index of two fields: the value of the first. The bounds are then on the second.
    pub within: Option<String>,
    /// Only those whose indexed value, or with no index whose key, is this.
    pub equals: Option<String>,
    /// Only those where it is at least this.
    pub from: Option<String>,
    /// Only those where it is at most this.
    pub to: Option<String>,
    /// Highest first.
    pub descending: Option<bool>,
    /// With the rows of archived rooms too.
    pub archived: Option<bool>,
    /// Rows in the page: 100 unless given, and at most 10,000.
    pub limit: Option<usize>,
    /// The `next` of the page before.
    pub after: Option<String>,
}

impl Query {
    pub(super) fn is_descending(&self) -> bool {
        self.descending == Some(true)
    }

    pub(super) fn wants_archived(&self) -> bool {
        self.archived == Some(true)
    }
}

/// Whose rank to find in a read model across rooms, and by what.
#[derive(Clone, Debug, Default, Deserialize, schemars::JsonSchema)]
pub struct RankQuery {
    /// The row's key.
    pub key: String,
    /// One of the declared indexes.
    pub index: String,
    /// For an index of two fields: the value of the first.
    pub within: Option<String>,
    /// The highest value has rank 1, and not the lowest.
    pub descending: Option<bool>,
}

/// A page of rows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Found<T> {
    /// The version that they are of; none if no worker has started on the projection.
    pub version: Option<u32>,
    /// The rows.
    pub rows: Vec<Row<T>>,
    /// What to pass as `after` for the next page; none after the last.
    pub next: Option<String>,
}

/// A read model's row.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row<T> {
    /// The room that it belongs to; empty in a read model across rooms.
    pub room: String,
    /// Its key in that room.
    pub key: String,
    /// Its fields.
    pub data: T,
}
