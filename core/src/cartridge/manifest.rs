//! What a cartridge declares about itself, as plain data.

use std::collections::BTreeSet;
use std::path::PathBuf;

use schemars::Schema;
use sha2::{Digest, Sha256};
use smol_str::SmolStr;

use super::versions::Versions;
use crate::journal::Hash;

/// What a cartridge says of itself.
#[derive(Clone, Debug)]
pub struct Manifest {
    /// Each of its rooms records this for good.
    pub name: SmolStr,
    /// The version of its rules, as `major.minor.patch`.
    pub version: SmolStr,
    /// Whatever else affects how its rooms are presented.
    pub artefacts: Vec<Artefact>,
    /// The events that it can read.
    pub events: Versions,
    /// The commands that it can read.
    pub commands: Versions,
    /// Those of them that come through the lobby.
    pub lobby: LobbyCommands,
    /// How its views are made.
    pub visibility: Visibility,
    /// What its snapshots hold.
    pub snapshot: SnapshotFormat,
    /// History files, which the schema lock folds to notice a change of meaning.
    pub fixtures: Vec<Fixture>,
    /// None for rules that are compiled in.
    pub script: Option<ScriptInfo>,
}

/// A history file that a cartridge names.
#[derive(Clone, Debug)]
pub enum Fixture {
    /// Its text.
    Embedded(String),
    /// Its path. Only the commands that fold it need it to be there.
    File(PathBuf),
}

/// What is known of rules that are interpreted.
#[derive(Clone, Copy, Debug)]
pub struct ScriptInfo {
    /// The SHA-256 of their text.
    pub hash: Hash,
    /// Whether they are edited while they run. Nothing that they fold is then stored for others.
    pub is_watched: bool,
}

/// The types of the commands that someone may send before they are in a room.
#[derive(Clone, Debug, Default)]
pub struct LobbyCommands {
    /// As the first of a new room.
    pub create: Vec<SmolStr>,
    /// To a room that is listed, or that they are invited to.
    pub join: Vec<SmolStr>,
}

/// How a cartridge says who sees what.
#[derive(Clone, Debug)]
pub enum Visibility {
    /// It makes each view whole, so the engine cannot tell what it hides.
    HandWritten,
    /// Its fields say who may see them.
    Declared {
        /// Whether everyone sees all of the state.
        is_public: bool,
        /// The state's fields that hold entities.
        collections: BTreeSet<SmolStr>,
    },
}

/// Something beside the rules that affects how a room is presented, such as a map pack.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Artefact {
    /// What it is.
    pub name: String,
    /// Which version of it.
    pub version: String,
}

/// The version and the shape of a cartridge's snapshots.
#[derive(Clone, Debug)]
pub struct SnapshotFormat {
    version: u32,
    shape: Vec<String>,
    fingerprint: Hash,
}

impl SnapshotFormat {
    /// `shape` describes all that a snapshot holds, the engine's part included, a line for each
    /// part.
    pub fn new(version: u32, shape: Vec<String>) -> Self {
        let fingerprint = Hash(Sha256::digest(shape.join("\n")).into());
        Self {
            version,
            shape,
            fingerprint,
        }
    }

    /// The schema version. Snapshots of any other are ignored.
    pub fn version(&self) -> u32 {
        self.version
    }

    /// The description.
    pub fn shape(&self) -> &[String] {
        &self.shape
    }

    /// The digest of the description, which each snapshot carries.
    pub fn fingerprint(&self) -> Hash {
        self.fingerprint
    }
}

/// A cartridge's JSON Schemas.
#[derive(Clone, Debug)]
pub struct Schemas {
    /// One alternative for each type, written `{"TYPE": PAYLOAD}`, or `"TYPE"` if it has no
    /// payload.
    pub events: Schema,
    /// In the same form.
    pub commands: Schema,
    /// What a viewer gets.
    pub views: Schema,
}
