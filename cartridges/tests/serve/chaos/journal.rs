//! An export, replayed by a model of `document` that shares no code with the product.

use std::collections::BTreeMap;

use roomlog::serde_json::{Value, json};

use super::history::Change;

#[derive(Default)]
pub struct Journal {
    /// By room and command id.
    records: BTreeMap<(String, String), Vec<Value>>,
    /// By room and address.
    states: BTreeMap<(String, String), Value>,
    heads: BTreeMap<String, Value>,
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

impl Journal {
    pub fn replay(export: &[Value]) -> Self {
        let mut journal = Self::default();
        for record in export {
            let room = text(&record["room"]).to_owned();
            if !journal.heads.contains_key(&room) {
                journal.enter(&room, "1@0", json!({ "entries": {} }));
            }
            let state = match record["checkout"].as_str() {
                Some(target) => journal.state(&room, target).cloned().unwrap_or_default(),
                None => apply(journal.head(&room).clone(), record),
            };
            journal.enter(&room, text(&record["at"]), state);
            journal
                .records
                .entry((room, text(&record["command"]).into()))
                .or_default()
                .push(record.clone());
        }
        journal
    }

    fn enter(&mut self, room: &str, at: &str, state: Value) {
        self.states.insert((room.into(), at.into()), state.clone());
        self.heads.insert(room.into(), state);
    }

    pub fn head(&self, room: &str) -> &Value {
        &self.heads[room]
    }

    pub fn state(&self, room: &str, at: &str) -> Option<&Value> {
        self.states.get(&(room.into(), at.into()))
    }

    pub fn commands(&self) -> impl Iterator<Item = (&str, &str)> {
        self.records
            .keys()
            .map(|(room, id)| (room.as_str(), id.as_str()))
    }

    pub fn stored(&self, room: &str, id: &str) -> &[Value] {
        self.records
            .get(&(room.into(), id.into()))
            .map_or(&[], Vec::as_slice)
    }

    pub fn is_record_of(&self, record: &Value, change: &Change) -> bool {
        let room = text(&record["room"]);
        match change {
            // One place has an address on each branch that shares it.
            Change::CheckoutTo(target) => {
                self.state(room, target) == self.state(room, text(&record["checkout"]))
            }
            Change::Command(command) => {
                let mut stored = record["data"].clone();
                stored["type"] = record["type"].clone();
                stored == *command
            }
        }
    }
}

/// The players splice only at the start, and delete nothing.
fn apply(mut state: Value, record: &Value) -> Value {
    let (data, key) = (&record["data"], text(&record["data"]["key"]));
    let entries = &mut state["entries"];
    match text(&record["type"]) {
        "Set" => entries[key] = data["value"].clone(),
        "Splice" => entries[key] = [text(&data["insert"]), text(&entries[key])].concat().into(),
        "Remove" => drop(
            entries
                .as_object_mut()
                .and_then(|entries| entries.remove(key)),
        ),
        other => panic!("no player sends {other}"),
    }
    state
}
