//! An export, replayed by a model of the rules that shares no code with the product.

use std::collections::BTreeMap;
use std::time::Duration;

use roomlog::Time;
use roomlog::serde_json::{Value, json};

use super::history::Change;

/// How the key of an entry begins that a timer is to remove. Its value is after how many
/// milliseconds.
pub const EXPIRING: &str = "expiring ";

#[derive(Default)]
pub struct Journal {
    /// Each command's event or checkout, by room and command id. It has the address of its commit's
    /// end.
    records: BTreeMap<(String, String), Vec<Value>>,
    /// By room and address.
    states: BTreeMap<(String, String), Value>,
    heads: BTreeMap<String, Value>,
    /// By the key that the timer removes.
    timers_due: BTreeMap<String, Time>,
    pub timers_fired: usize,
    timer_problems: Vec<String>,
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

impl Journal {
    pub fn replay(export: &[Value]) -> Self {
        let mut journal = Self::default();
        let is_same_commit = |one: &Value, next: &Value| {
            one["room"] == next["room"] && one["command"] == next["command"]
        };
        for commit in export.chunk_by(is_same_commit) {
            for record in commit {
                journal.fold(record);
            }
            journal.note_commit(commit);
        }
        journal
    }

    fn fold(&mut self, record: &Value) {
        let room = text(&record["room"]);
        if !self.heads.contains_key(room) {
            self.enter(room, "1@0", json!({ "entries": {} }));
        }
        self.follow_timers(record);
        let state = match record["checkout"].as_str() {
            Some(target) => self.state(room, target).cloned().unwrap_or_default(),
            None => apply(self.head(room).clone(), record),
        };
        self.enter(room, text(&record["at"]), state);
    }

    fn enter(&mut self, room: &str, at: &str, state: Value) {
        self.states.insert((room.into(), at.into()), state.clone());
        self.heads.insert(room.into(), state);
    }

    fn follow_timers(&mut self, record: &Value) {
        let time: Time = text(&record["time"]).parse().unwrap();
        let data = &record["data"];
        if record["type"] == "Set" && text(&data["key"]).starts_with(EXPIRING) {
            let after = Duration::from_millis(data["value"].as_u64().unwrap());
            self.timers_due
                .insert(text(&data["key"]).into(), time + after);
        }
        if record["type"] != "roomlog.TimerFired" {
            return;
        }

        self.timers_fired += 1;
        let key = text(&data["name"]);
        if self.head(text(&record["room"]))["entries"][key].is_null() {
            self.timer_problems
                .push(format!("a timer fired twice: {record}"));
        } else if time < self.timers_due[key] {
            self.timer_problems
                .push(format!("a timer fired early: {record}"));
        }
    }

    fn note_commit(&mut self, commit: &[Value]) {
        let end = &commit[commit.len() - 1];
        let id = text(&end["command"]);
        if id.starts_with("roomlog:timer:") {
            return;
        }
        let records = self
            .records
            .entry((text(&end["room"]).into(), id.into()))
            .or_default();
        for record in commit
            .iter()
            .filter(|record| record["type"] != "roomlog.TimerSet")
        {
            let mut record = record.clone();
            record["at"] = end["at"].clone();
            records.push(record);
        }
    }

    pub fn timer_problems(&self) -> Vec<String> {
        let mut problems = self.timer_problems.clone();
        for (room, state) in &self.heads {
            if has_timer_pending(state) {
                problems.push(format!("a timer never fired: {room} {state}"));
            }
        }
        problems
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
                if text(&stored["key"]).starts_with(EXPIRING) {
                    stored["expires"] = true.into();
                }
                stored == *command
            }
        }
    }
}

pub fn has_timer_pending(state: &Value) -> bool {
    let entries = state["entries"].as_object();
    entries.is_some_and(|entries| entries.keys().any(|key| key.starts_with(EXPIRING)))
}

/// The players splice only at the start, and delete nothing.
fn apply(mut state: Value, record: &Value) -> Value {
    let data = &record["data"];
    let key = text(&data["key"]);
    let entries = &mut state["entries"];
    match text(&record["type"]) {
        "Set" => entries[key] = data["value"].clone(),
        "Splice" => entries[key] = [text(&data["insert"]), text(&entries[key])].concat().into(),
        "Remove" => {
            if let Some(entries) = entries.as_object_mut() {
                entries.remove(key);
            }
        }
        "roomlog.TimerSet" | "roomlog.TimerFired" => {}
        other => panic!("no player sends {other}"),
    }
    state
}
