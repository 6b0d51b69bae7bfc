//! An archive's first line, which says what the file holds.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use flate2::read::MultiGzDecoder;
use roomlog_core::{At, Cartridges, Hash, Time};
use roomlog_event_store::{ArchivePolicy, RecordedErasure};
use serde::{Deserialize, Serialize};

pub(super) const FORMAT: &str = "roomlog-archive";
pub(super) const FORMAT_VERSION: u32 = 2;

/// The format version for a room with no documents, which an earlier release can then read too.
pub(super) const WITHOUT_DOCUMENTS: u32 = 1;

/// Far more than a manifest takes. Parsed, it can be many times its size.
pub(super) const MANIFEST_BYTES: usize = 1 << 20;

/// An archive's first line.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ArchiveManifest {
    /// Always `roomlog-archive`.
    pub format: String,
    /// The version of the file's layout.
    pub format_version: u32,
    /// The room's name.
    pub room: String,
    /// Its cartridge.
    pub cartridge: String,
    /// The number of its records.
    pub position: u64,
    /// Its head.
    pub at: At,
    /// The last record's hash.
    pub hash: Hash,
    /// The last record's time.
    pub time: Time,
    /// When its earliest timer is due.
    pub next_due: Option<Time>,
    /// When the file was made.
    pub created: Time,
    /// Each versioned thing that the room was played with, and the versions.
    pub artefacts: BTreeMap<String, BTreeSet<String>>,
    /// What became of the room's rows in each table.
    pub tables: BTreeMap<String, ArchivePolicy>,
    /// The erasures that account for its null texts, for verifying it with no database.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub erasures: Vec<RecordedErasure>,
    /// When any of its documents was last written; none if it has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub documents_written: Option<Time>,
}

impl ArchiveManifest {
    /// What a file's first line says, however damaged the rest is.
    pub(crate) fn claimed_by(path: &Path) -> Option<Self> {
        let file = File::open(path).ok()?;
        let start = MultiGzDecoder::new(file).take(MANIFEST_BYTES as u64);

        let mut line = String::new();
        BufReader::new(start).read_line(&mut line).ok()?;
        serde_json::from_str(&line).ok()
    }

    pub(super) fn has_documents(&self) -> bool {
        self.format_version > WITHOUT_DOCUMENTS
    }

    /// A sentence for each artefact that this binary has in another version than the room was
    /// played with.
    pub fn differences(&self, cartridges: &Cartridges) -> Vec<String> {
        let mut own_versions = BTreeMap::from([("roomlog", env!("CARGO_PKG_VERSION"))]);
        if let Ok(cartridge) = cartridges.get(&self.cartridge) {
            for artefact in &cartridge.manifest().artefacts {
                own_versions.insert(&artefact.name, &artefact.version);
            }
            own_versions.insert("cartridge", cartridge.version());
        }

        let mut sentences = Vec::new();
        for (name, played) in &self.artefacts {
            let own = own_versions.get(name.as_str()).copied();
            if played.iter().any(|version| own != Some(version.as_str())) {
                sentences.push(format!(
                    "room {:?} was played with {name:?} versions {played:?}; this binary has {}",
                    self.room,
                    own.unwrap_or("none")
                ));
            }
        }
        sentences
    }
}
