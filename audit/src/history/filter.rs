//! The part of a search that the store does: finding the records that may match.

use roomlog_core::{CHECKOUT, Cartridge, Head};
use roomlog_event_store::{FieldNeedles, RecordFilter};
use serde_json::Value;

use super::field::Field;
use super::query::Search;

/// What the store is to look for in one room. `rules` are given if events are upcast.
pub(super) fn record_filter<'a>(
    head: &'a Head,
    rules: Option<&Cartridge>,
    search: &'a Search,
    field: Option<&'a Field>,
) -> RecordFilter<'a> {
    let wanted = search.kind.as_deref();
    let may_match_once_upcast = |&(kind, version): &(&str, u32)| {
        let Some(rules) = rules else {
            return false;
        };
        let is_outdated = rules.manifest().events.current(kind) != Some(version);
        let may_become = |wanted| kind == wanted || rules.may_become(kind, version, wanted);
        is_outdated && wanted.is_none_or(may_become)
    };

    RecordFilter {
        room: head.room.key,
        actor: search.actor.as_deref(),
        since: search.since,
        until: search.until,
        entity_json: search
            .entity
            .as_deref()
            .map(|name| Value::from(name).to_string()),
        kind: wanted,
        field: field.map(|field| FieldNeedles {
            key: field.key_needle(),
            value: field.value_needle(),
            is_number: field.is_number(),
        }),
        outdated: head.types.iter().filter(may_match_once_upcast).collect(),
    }
}

/// Whether the room's head alone shows that nothing matches.
pub(super) fn excludes_room(filter: &RecordFilter<'_>, head: &Head) -> bool {
    match filter.kind {
        Some(CHECKOUT) => head.at.branch == 1,
        Some(wanted) => {
            filter.outdated.is_empty() && head.types.iter().all(|(kind, _)| kind != wanted)
        }
        None => head.position == 0,
    }
}
