//! `document`: a map of keys to JSON values, for histories that have no rules of their own.

mod value;

use roomlog::store::text::excerpt;
use roomlog::{
    Caller, Context, Declared, DocumentAccess, Entities, Fold, Refusal, Rules, Snapshot,
};

pub use self::value::Value;

/// The state. Each key is an entity.
#[roomlog::state(public)]
#[derive(Default)]
pub struct Document {
    /// The values, by key.
    pub entries: Entities<Value>,
}

/// What can happen to a document.
#[roomlog::data]
pub enum Event {
    /// Sets an entry.
    Set {
        /// The entry's key.
        key: String,
        /// Any JSON, kept exactly.
        value: Value,
    },
    /// Removes an entry that exists.
    Remove {
        /// The entry's key.
        key: String,
    },
    /// Edits a string entry. One that is absent counts as empty.
    Splice {
        /// The entry's key.
        key: String,
        /// Where, in Unicode code points.
        at: u64,
        /// How many code points to delete there.
        delete: u64,
        /// What to put in their place.
        insert: String,
    },
}

impl Event {
    fn key(&self) -> &str {
        match self {
            Self::Set { key, .. } | Self::Remove { key } | Self::Splice { key, .. } => key,
        }
    }
}

impl Fold for Document {
    const NAME: &str = "document";
    type Event = Event;

    fn apply(&mut self, event: Event) -> Result<(), Refusal> {
        match event {
            Event::Set { key, value } => {
                self.entries.insert(&key, value);
            }
            Event::Remove { key } => {
                if self.entries.remove(&key).is_none() {
                    return Err(Refusal::new(
                        "NoSuchEntry",
                        format_args!("there is no entry {} to remove", excerpt(&key)),
                    ));
                }
            }
            Event::Splice {
                key,
                at,
                delete,
                insert,
            } => {
                let value = self.entries.get_or_insert_with(&key, Value::empty_text);
                if let Err(refusal) = value.splice(at, delete, &insert) {
                    return Err(refusal.at(format_args!("the entry {}", excerpt(&key))));
                }
            }
        }
        Ok(())
    }
}

impl Snapshot for Document {
    const SCHEMA_VERSION: u32 = 2;
    const FIXTURES: &[&str] = &[include_str!("fixture.jsonl")];
}

impl Rules for Document {
    type Command = Event;
    type View = Declared;

    fn decide(&self, command: Event, _: &mut Context<Self>) -> Result<Vec<Event>, Refusal> {
        // The read makes the entry a premise, so an edit made offline cannot land on text that its
        // author never saw.
        self.entries.get(command.key());

        Ok(vec![command])
    }

    fn document(&self, name: &str, caller: &Caller) -> DocumentAccess {
        DocumentAccess::usual(name, caller)
    }
}
