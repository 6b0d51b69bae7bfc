//! The lock file, and the description of a binary that goes into it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// What one cartridge of a binary is now.
#[derive(Clone, Debug)]
pub struct Description {
    /// The cartridge's name.
    pub name: String,
    /// The hash of its script; none for rules that are compiled in.
    pub script: Option<String>,
    /// Its snapshot schema version.
    pub version: u32,
    /// What that version is now.
    pub snapshot: SnapshotVersion,
    /// False if a fixture could not be folded. The fixtures' digests are then missing.
    pub are_fixtures_folded: bool,
    /// The digests of each fixture room's paths, by room name.
    pub paths: BTreeMap<String, PathDigests>,
    /// Each event type that it can read.
    pub events: BTreeMap<String, TypeVersion>,
    /// Each command that it can read.
    pub commands: BTreeMap<String, TypeVersion>,
}

/// For each path of a state, a digest of the values that a fixture room gives it.
pub type PathDigests = BTreeMap<String, String>;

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

/// An event type or a command as a binary has it.
#[derive(Clone, Debug)]
pub struct TypeVersion {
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

/// One cartridge's part of the lock.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Locked {
    pub snapshots: BTreeMap<u32, SnapshotVersion>,
    pub events: LockedTypes,
    /// A lock that 0.1.0 made has none.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub commands: LockedTypes,
    /// The path digests of the highest snapshot version. They only explain a finding, so the seal
    /// leaves them out.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub paths: BTreeMap<String, PathDigests>,
    /// The hash of the script that was locked last. Most edits change nothing that is stored, so it
    /// is only a record, and the seal leaves it out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub script: Option<String>,
    /// A digest of the rest, which shows an edit by hand or a careless merge.
    pub seal: String,
}

/// For each type, the shape of each of its versions.
pub(crate) type LockedTypes = BTreeMap<String, BTreeMap<u32, Vec<String>>>;

pub(crate) fn locked_shape<'a>(
    types: &'a LockedTypes,
    kind: &str,
    version: u32,
) -> Option<&'a Vec<String>> {
    types.get(kind)?.get(&version)
}

impl Locked {
    pub fn expected_seal(&self) -> String {
        // Without commands, the seal is the one that 0.1.0 made.
        let json = if self.commands.is_empty() {
            serde_json::to_vec(&(&self.snapshots, &self.events))
        } else {
            serde_json::to_vec(&(&self.snapshots, &self.events, &self.commands))
        };
        hex::encode(Sha256::digest(json.expect("text serialises")))
    }
}

impl Lock {
    /// Whether it has any version of this cartridge.
    pub fn has_cartridge(&self, name: &str) -> bool {
        self.cartridges.contains_key(name)
    }

    /// Whether a cartridge's script is another than the one that was locked.
    pub fn has_other_script(&self, cartridge: &Description) -> bool {
        let locked = self.cartridges.get(&cartridge.name);
        locked.is_some_and(|locked| locked.script != cartridge.script)
    }

    /// Adds what is new in these cartridges. Call it only when every [finding](Self::check) can be
    /// locked.
    pub fn record(&mut self, cartridges: &[Description]) {
        for cartridge in cartridges {
            let locked = self.cartridges.entry(cartridge.name.clone()).or_default();
            locked
                .snapshots
                .insert(cartridge.version, cartridge.snapshot.clone());
            if locked.snapshots.keys().next_back() == Some(&cartridge.version) {
                locked.paths.clone_from(&cartridge.paths);
            }
            record_types(&mut locked.events, &cartridge.events);
            record_types(&mut locked.commands, &cartridge.commands);
            locked.script.clone_from(&cartridge.script);
            locked.seal = locked.expected_seal();
        }
    }
}

/// A shape replaces the locked one, which the check has found to be the same, or for a command, to
/// accept no more.
fn record_types(locked: &mut LockedTypes, types: &BTreeMap<String, TypeVersion>) {
    for (kind, TypeVersion { version, shape }) in types {
        let versions = locked.entry(kind.clone()).or_default();
        match shape {
            Some(shape) => {
                versions.insert(*version, shape.clone());
            }
            None => {
                versions
                    .entry(*version)
                    .or_insert_with(|| vec!["read by an upcaster".into()]);
            }
        }
    }
}
