use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// What one cartridge of a binary is now.
#[derive(Clone, Debug)]
pub struct Description {
    /// The cartridge's name.
    pub name: String,
    /// Its snapshot schema version.
    pub version: u32,
    /// What that version is now.
    pub snapshot: SnapshotVersion,
    /// Each event type that it can read.
    pub events: BTreeMap<String, EventType>,
}

/// What a snapshot schema version stands for: a shape, and a meaning.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SnapshotVersion {
    /// The lines of the state's [`Layout`](crate::Layout).
    pub shape: Vec<String>,
    /// The fixture histories, by room name.
    pub fixtures: BTreeMap<String, Fixture>,
}

/// Digests of one room of a fixture history.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fixture {
    /// Of its events.
    pub history: String,
    /// Of the rkyv bytes that they fold to.
    pub states: String,
}

/// An event type as a binary has it.
#[derive(Clone, Debug)]
pub struct EventType {
    /// The newest version that it can read.
    pub version: u32,
    /// That version's shape; none for a retired type, which only upcasters read.
    pub shape: Option<Vec<String>>,
}

/// Every version that has been locked, by cartridge. It only ever grows.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lock {
    pub(crate) cartridges: BTreeMap<String, Locked>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Locked {
    pub snapshots: BTreeMap<u32, SnapshotVersion>,
    pub events: BTreeMap<String, BTreeMap<u32, Vec<String>>>,
    /// A digest of the rest, which shows an edit by hand or a careless merge.
    pub seal: String,
}

impl Locked {
    pub fn expected_seal(&self) -> String {
        hex::encode(Sha256::digest(
            serde_json::to_vec(&(&self.snapshots, &self.events)).expect("text serialises"),
        ))
    }
}

impl Lock {
    /// Adds what is new in these cartridges. Call it only when every [finding](Self::check) can be locked.
    pub fn record(&mut self, cartridges: &[Description]) {
        for cartridge in cartridges {
            let locked = self.cartridges.entry(cartridge.name.clone()).or_default();
            locked
                .snapshots
                .insert(cartridge.version, cartridge.snapshot.clone());
            for (kind, event) in &cartridge.events {
                let shape = || {
                    event
                        .shape
                        .clone()
                        .unwrap_or_else(|| vec!["read by an upcaster".into()])
                };
                locked
                    .events
                    .entry(kind.clone())
                    .or_default()
                    .entry(event.version)
                    .or_insert_with(shape);
            }
            locked.seal = locked.expected_seal();
        }
    }
}
