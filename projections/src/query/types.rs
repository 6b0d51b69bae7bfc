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
    /// Only those whose indexed value, or with no index whose key, is this.
    pub equals: Option<String>,
    /// Only those where it is at least this.
    pub from: Option<String>,
    /// Only those where it is at most this.
    pub to: Option<String>,
    /// Highest first.
    pub descending: Option<bool>,
    /// Rows in the page: 100 unless given, and at most 10,000.
    pub limit: Option<usize>,
    /// The `next` of the page before.
    pub after: Option<String>,
}

impl Query {
    pub(super) fn is_descending(&self) -> bool {
        self.descending == Some(true)
    }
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
    /// The room that it belongs to.
    pub room: String,
    /// Its key in that room.
    pub key: String,
    /// Its fields.
    pub data: T,
}
