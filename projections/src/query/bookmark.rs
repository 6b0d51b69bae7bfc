//! The `next` of a page, which comes back as the `after` of a query.

use roomlog_core::{Code, Error, Refusal, Result};
use serde_json::json;

use super::types::{Query, Row};
use crate::builds::catalog::Build;

/// The last row of a page. Callers hold it as a JSON array of its fields, in hexadecimal.
pub(super) struct Bookmark {
    version: u32,
    /// Empty if the query has no index.
    pub indexed: Vec<u8>,
    pub room: String,
    pub key: String,
    /// The queries that it is good for.
    ordering: String,
}

impl Bookmark {
    pub fn new(build: &Build, query: &Query, last: &Row<String>, indexed: &[u8]) -> Self {
        Self {
            version: build.version,
            indexed: indexed.to_vec(),
            room: last.room.clone(),
            key: last.key.clone(),
            ordering: ordering(build, query),
        }
    }

    /// The query's `after`. Refuses one from another query, or from another version's rows.
    pub fn of_query(build: &Build, query: &Query) -> Result<Option<Self>> {
        let Some(after) = &query.after else {
            return Ok(None);
        };
        let bookmark = Self::decode(after)
            .filter(|bookmark| bookmark.ordering == ordering(build, query))
            .ok_or_else(|| Error::invalid("`after` is not the `next` of a page of this query"))?;

        if bookmark.version != build.version {
            let message = "another version has taken over since the last page: start again";
            return Err(Refusal::new(Code::VersionChanged, message).into());
        }
        Ok(Some(bookmark))
    }

    pub fn encode(&self) -> String {
        let indexed = hex::encode(&self.indexed);
        let fields = json!([self.version, indexed, self.room, self.key, self.ordering]);
        hex::encode(fields.to_string())
    }

    pub fn decode(text: &str) -> Option<Self> {
        let json = hex::decode(text).ok()?;
        let (version, indexed, room, key, ordering) = serde_json::from_slice(&json).ok()?;
        Some(Self {
            version,
            indexed: hex::decode::<String>(indexed).ok()?,
            room,
            key,
            ordering,
        })
    }
}

fn ordering(build: &Build, query: &Query) -> String {
    format!(
        "({:?}, {:?}, {:?}, {:?})",
        build.name,
        query.room,
        query.index,
        query.is_descending()
    )
}
