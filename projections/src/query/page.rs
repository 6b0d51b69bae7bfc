//! Making a page out of the build that is in use.

use roomlog_core::text::json_cause;
use roomlog_core::{Error, Result};
use roomlog_event_store::Store;
use serde::de::DeserializeOwned;

use super::bookmark::Bookmark;
use super::select::{SelectedRow, select};
use super::types::{Found, Query, Row};
use crate::builds::catalog::{self, Build};
use crate::definition::Definition;

/// Rows in one page.
const DEFAULT_PAGE: usize = 100;
const LONGEST_PAGE: usize = 10_000;

/// The rows are JSON, as it is stored.
pub(crate) async fn read(
    store: &Store,
    definition: &Definition,
    query: &Query,
) -> Result<Found<String>> {
    let limit = query.limit.unwrap_or(DEFAULT_PAGE);
    if !(1..=LONGEST_PAGE).contains(&limit) {
        return Err(Error::invalid(format_args!(
            "a page has 1 to {LONGEST_PAGE} rows"
        )));
    }
    if let Some(room) = &query.room {
        check_room(store, definition, room, query).await?;
    }

    let mut readable = catalog::readable(store.db(), definition).await?;
    while let Some(build) = readable {
        // One more row tells whether there is another page.
        let selected = select(store, &build, query, limit + 1).await?;

        // A build that was replaced meanwhile may be half deleted.
        readable = catalog::readable(store.db(), definition).await?;
        if readable.as_ref().is_some_and(|now| now.id == build.id) {
            return Ok(page_of(&build, query, selected, limit));
        }
    }

    Ok(Found {
        version: None,
        rows: Vec::new(),
        next: None,
    })
}

/// An unknown room is an error, not an empty page.
async fn check_room(
    store: &Store,
    definition: &Definition,
    room: &str,
    query: &Query,
) -> Result<()> {
    if definition.across.is_some() {
        return Err(Error::invalid(format_args!(
            "{} is across rooms, and its rows belong to none",
            definition.name
        )));
    }
    if query.wants_archived() && store.rooms().marker(store.key(room)).await?.is_some() {
        return Ok(());
    }
    store.head(room).await.map(drop)
}

fn page_of(
    build: &Build,
    query: &Query,
    mut selected: Vec<SelectedRow>,
    limit: usize,
) -> Found<String> {
    let mut next = None;
    if selected.len() > limit {
        selected.truncate(limit);
        let last = &selected[limit - 1];
        next = Some(Bookmark::new(build, query, &last.row, &last.indexed).encode());
    }

    Found {
        version: Some(build.version),
        rows: selected.into_iter().map(|selected| selected.row).collect(),
        next,
    }
}

pub(crate) fn decode<T: DeserializeOwned>(found: Found<String>) -> Result<Found<T>> {
    let mut rows = Vec::with_capacity(found.rows.len());
    for Row { room, key, data } in found.rows {
        let data = serde_json::from_str(&data).map_err(|error| {
            Error::invalid(format_args!(
                "a stored row does not fit ({}): raise the version",
                json_cause(&error)
            ))
        })?;
        rows.push(Row { room, key, data });
    }

    Ok(Found {
        version: found.version,
        rows,
        next: found.next,
    })
}

/// Puts personal text in place of the rows' commitments.
pub(crate) async fn resolve_personal_texts(store: &Store, rows: &mut [Row<String>]) -> Result<()> {
    for rows in rows.chunk_by_mut(|one, other| one.room == other.room) {
        if rows[0].room.is_empty() {
            continue;
        }
        let room = store.key(&rows[0].room);
        let json: Vec<_> = rows.iter().map(|row| row.data.as_str()).collect();
        let texts = store.texts().mentioned_in_rows(room, json).await?;
        if texts.count() == 0 {
            continue;
        }

        for row in rows {
            row.data = texts.resolve(&row.data).into();
        }
    }
    Ok(())
}
