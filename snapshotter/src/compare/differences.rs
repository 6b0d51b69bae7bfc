//! Finding where two states of one room differ, and grouping that by path over many rooms.

use std::collections::{BTreeMap, BTreeSet};

use roomlog_core::fields::pointer_step;
use roomlog_core::{Head, Structs, Texts, commitments};
use serde_json::value::RawValue;

use super::comparison::{Difference, Example, ExampleValues};

/// Characters of a value that an example shows.
const EXAMPLE_LENGTH: usize = 80;

/// The path of the rooms that only the new binary can fold.
const OLD_FAILURE: &str = "/old-binary-failed";

/// One room's two states.
pub(super) struct StatePair<'a> {
    pub old: &'a RawValue,
    pub new: &'a RawValue,
    /// Of the new state.
    pub structs: &'a Structs,
    /// Given if `old` may have personal texts in place of commitments: those that `new` mentions.
    pub texts: Option<&'a Texts>,
}

/// What one room's states came to. Each map is by pattern.
#[derive(Default)]
pub(super) struct RoomDifferences {
    changed: BTreeMap<String, ExampleValues>,
    /// Fields that only the new state has.
    added: BTreeMap<String, ExampleValues>,
    old_fields: BTreeSet<String>,
}

impl RoomDifferences {
    /// A release that mends a broken fold must be able to accept that.
    pub fn of_old_failure(cause: String) -> Self {
        let values = ExampleValues {
            path: String::new(),
            old: format!("({cause})"),
            new: "(a state)".into(),
        };
        Self {
            changed: [(OLD_FAILURE.into(), values)].into(),
            ..Self::default()
        }
    }
}

struct Place<'a> {
    /// The path with `*` for each key of a map and each index of a list. Rooms are grouped by it.
    pattern: &'a str,
    path: &'a str,
}

impl StatePair<'_> {
    pub fn differences(&self) -> RoomDifferences {
        let mut found = RoomDifferences::default();
        let root = Place {
            pattern: "",
            path: "",
        };
        self.compare(&root, self.old, self.new, &mut found);
        found
    }

    fn compare(&self, place: &Place, old: &RawValue, new: &RawValue, found: &mut RoomDifferences) {
        // Equal structs still show which fields the old binary has.
        if old.get() == new.get() && !self.structs.has_any_within(place.pattern) {
            return;
        }
        let Some([old_members, new_members]) = members_of_both(old, new) else {
            if !self.is_same_value(old, new) {
                self.note(&mut found.changed, place, Some(old), Some(new));
            }
            return;
        };

        let is_struct = self.structs.contains(place.pattern) && new.get().starts_with('{');
        let keys: BTreeSet<_> = old_members.keys().chain(new_members.keys()).collect();
        for key in keys {
            let member = Place {
                pattern: &self.structs.step(place.pattern, key),
                path: &format!("{}{}", place.path, pointer_step(key)),
            };
            let old = old_members.get(key).copied();
            let new = new_members.get(key).copied();
            if is_struct && old.is_some() && !found.old_fields.contains(member.pattern) {
                found.old_fields.insert(member.pattern.into());
            }
            match (old, new) {
                (Some(old), Some(new)) => self.compare(&member, old, new, found),
                (None, _) if is_struct => self.note(&mut found.added, &member, old, new),
                _ => self.note(&mut found.changed, &member, old, new),
            }
        }
    }

    fn is_same_value(&self, old: &RawValue, new: &RawValue) -> bool {
        match self.texts {
            Some(texts) => texts.resolve(new.get()) == old.get(),
            None => new.get() == old.get(),
        }
    }

    fn note(
        &self,
        notes: &mut BTreeMap<String, ExampleValues>,
        place: &Place,
        old: Option<&RawValue>,
        new: Option<&RawValue>,
    ) {
        if notes.contains_key(place.pattern) {
            return;
        }
        // Nothing shows which parts of such a state are personal.
        let old = match old {
            Some(_) if self.texts.is_some() => "(not shown: it may be personal)".into(),
            old => shown(old),
        };
        let values = ExampleValues {
            path: place.path.into(),
            old,
            new: shown(new),
        };
        notes.insert(place.pattern.into(), values);
    }
}

/// None unless both are objects, or both are lists.
fn members_of_both<'a>(
    old: &'a RawValue,
    new: &'a RawValue,
) -> Option<[BTreeMap<String, &'a RawValue>; 2]> {
    let is_same_kind = old.get().bytes().next() == new.get().bytes().next();
    if !is_same_kind {
        return None;
    }
    Some([Structs::members(old)?, Structs::members(new)?])
}

fn shown(value: Option<&RawValue>) -> String {
    let Some(json) = value.map(RawValue::get) else {
        return "(absent)".into();
    };
    if json.starts_with("{\"$personal\"") && commitments(json).next().is_some() {
        return "(a personal text)".into();
    }
    match json.char_indices().nth(EXAMPLE_LENGTH) {
        Some((end, _)) => format!("{}…", &json[..end]),
        None => json.into(),
    }
}

/// The differences of one cartridge's rooms so far.
#[derive(Default)]
pub(super) struct Groups {
    changed: BTreeMap<String, Difference>,
    added: BTreeMap<String, Difference>,
    old_fields: BTreeSet<String>,
    changed_rooms: u64,
    /// How many of the other rooms have each set of added fields.
    rooms_by_added: BTreeMap<BTreeSet<String>, u64>,
}

impl Groups {
    pub fn add(&mut self, head: &Head, room: RoomDifferences) {
        if room.changed.is_empty() {
            let added = room.added.keys().cloned().collect();
            *self.rooms_by_added.entry(added).or_default() += 1;
        } else {
            self.changed_rooms += 1;
        }

        for (pattern, values) in room.added {
            if !room.changed.contains_key(&pattern) {
                count(&mut self.added, head, pattern, values);
            }
        }
        for (pattern, values) in room.changed {
            count(&mut self.changed, head, pattern, values);
        }
        self.old_fields.extend(room.old_fields);
    }

    /// Returns how many rooms differ, and where.
    ///
    /// A field that the old binary has in any room is not new: it is one that is left out when it
    /// is empty, and to have it is a difference.
    pub fn finish(mut self) -> (u64, Vec<Difference>) {
        for (pattern, added) in self.added {
            if self.old_fields.contains(&pattern) {
                let rooms = added.rooms;
                self.changed
                    .entry(pattern)
                    .and_modify(|group| group.rooms += rooms)
                    .or_insert(added);
            }
        }
        for (added, rooms) in self.rooms_by_added {
            if !added.is_disjoint(&self.old_fields) {
                self.changed_rooms += rooms;
            }
        }
        (self.changed_rooms, self.changed.into_values().collect())
    }
}

fn count(
    groups: &mut BTreeMap<String, Difference>,
    head: &Head,
    pattern: String,
    values: ExampleValues,
) {
    let group = groups.entry(pattern.clone()).or_insert_with(|| Difference {
        path: pattern,
        rooms: 0,
        accepted: false,
        example: Example {
            room: head.room.name.to_string(),
            at: head.at,
            values: Some(values),
        },
    });
    group.rooms += 1;
}
