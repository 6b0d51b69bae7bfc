//! A search's conditions on records.

use roomlog_core::{RoomKey, Time};

/// What to look for in one room. A record must meet every condition that is given.
#[derive(Clone, Debug)]
pub struct RecordFilter<'a> {
    /// The room.
    pub room: RoomKey,
    /// By this actor.
    pub actor: Option<&'a str>,
    /// At this time or later.
    pub since: Option<Time>,
    /// Before this time.
    pub until: Option<Time>,
    /// Touching the entity that has this name, written as a JSON string.
    pub entity_json: Option<String>,
    /// Of this type.
    pub kind: Option<&'a str>,
    /// With a payload that may have this field.
    pub field: Option<FieldNeedles<'a>>,
    /// The stored types and versions that may match once upcast. SQL can tell neither their type
    /// nor their payload.
    pub outdated: Vec<(&'a str, u32)>,
}

/// Texts that a payload with some field holds, unless an escape or a commitment hides them.
#[derive(Clone, Copy, Debug)]
pub struct FieldNeedles<'a> {
    /// Part of the field's path. It may be empty.
    pub key: &'a str,
    /// Part of its value. It may be empty.
    pub value: &'a str,
    /// Whether the value is a number, which a fraction or an exponent could spell otherwise.
    pub is_number: bool,
}

impl RecordFilter<'_> {
    /// Whether a record that meets the conditions, and is not outdated, surely matches.
    pub(super) fn is_exact(&self) -> bool {
        // Such a name could be found in the punctuation between two others.
        let is_ambiguous = self
            .entity_json
            .as_ref()
            .is_some_and(|name| name.starts_with("\",") || name.starts_with("\"]"));
        self.field.is_none() && !is_ambiguous
    }

    /// Whether there is a condition on the type or the payload, which an upcaster may change.
    pub(super) fn looks_at_content(&self) -> bool {
        self.kind.is_some() || self.field.is_some()
    }
}

/// Which of the records whose envelopes meet the conditions are wanted.
#[derive(Clone, Copy, Debug)]
pub(super) enum Wanted {
    /// Those whose content meets them too, and the outdated.
    Candidates,
    /// Those whose content meets them too, less the outdated.
    Current,
    /// The outdated, whatever their content.
    Outdated,
}
