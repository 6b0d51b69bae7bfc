use roomlog_core::{Cartridge, Cartridges, Refusal};
use roomlog_sdk::{Entities, Fold};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

/// A cartridge whose state shows which events were folded, and in what order.
#[roomlog::state]
#[derive(Default, PartialEq)]
pub struct Board {
    pub pieces: Entities<i64>,
    /// Payloads, byte for byte.
    pub notes: Vec<String>,
    /// The bits of doubles, which tell `0.0` from `-0.0`.
    pub measures: Vec<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub enum Event {
    Put { name: String, value: i64 },
    CopyOf { name: String, source: String },
    Remove { name: String },
    Note(#[schemars(with = "serde_json::Value")] Box<RawValue>),
    Measure(f64),
    Panic,
}

impl Fold for Board {
    const NAME: &'static str = "board";
    type Event = Event;

    fn apply(&mut self, event: Event) -> Result<(), Refusal> {
        match event {
            Event::Put { name, value } => _ = self.pieces.insert(&name, value),
            Event::CopyOf { name, source } => {
                let value = *self.pieces.get(&source).ok_or("no such piece")?;
                self.pieces.insert(&name, value);
            }
            Event::Remove { name } => _ = self.pieces.remove(&name).ok_or("no such piece")?,
            Event::Note(note) => self.notes.push(note.get().into()),
            Event::Measure(measure) => self.measures.push(measure.to_bits()),
            Event::Panic => panic!("the rules are broken"),
        }
        Ok(())
    }
}

impl roomlog::Snapshot for Board {
    const SCHEMA_VERSION: u32 = 1;
}

test_support::no_rules!(for Board);

pub fn board() -> Cartridge {
    roomlog_sdk::cartridge::<Board>().unwrap()
}

pub fn cartridges() -> Cartridges {
    board().into()
}

pub fn put(name: &str, value: i64) -> Event {
    Event::Put {
        name: name.into(),
        value,
    }
}

pub fn remove(name: &str) -> Event {
    Event::Remove { name: name.into() }
}

pub fn note(json: impl ToString) -> Event {
    Event::Note(RawValue::from_string(json.to_string()).unwrap())
}

/// Notes, one for each number.
pub fn notes(numbers: impl IntoIterator<Item = u64>) -> Vec<Event> {
    numbers.into_iter().map(note).collect()
}

/// What [`notes`] leave in the state.
pub fn noted(numbers: impl IntoIterator<Item = u64>) -> Vec<String> {
    numbers
        .into_iter()
        .map(|number| number.to_string())
        .collect()
}
