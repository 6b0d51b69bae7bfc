//! Reading an archive: gzip over JSON Lines. A manifest, the room's history lines, rows of other tables, and a digest.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::sync::Arc;

use flate2::bufread::MultiGzDecoder;
use roomlog_core::Code;
use roomlog_core::text::json_cause;
use roomlog_core::{At, Cartridges, Hash, Head, Record, Refusal, Room, RoomKey, Time};
use roomlog_event_store::{ArchivePolicy, Blob, Diagnostic, RecordedErasure, exported_record};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::checks::{Journal, WIDEST, check_blob, check_diagnostic};

pub(super) const FORMAT: &str = "roomlog-archive";
pub(super) const FORMAT_VERSION: u32 = 1;

/// Far more than a manifest takes. Parsed, it can be many times its size.
pub(crate) const MANIFEST_BYTES: usize = 1 << 20;

/// An archive's first line.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Manifest {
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
}

impl Manifest {
    /// A sentence for each artefact that this binary has in another version than the room was played with.
    pub fn differences(&self, cartridges: &Cartridges) -> Vec<String> {
        let own = cartridges.get(&self.cartridge).ok();
        let mut have = BTreeMap::from([("roomlog", env!("CARGO_PKG_VERSION"))]);
        if let Some(own) = own {
            for artefact in &own.manifest().artefacts {
                have.insert(&artefact.name, &artefact.version);
            }
            have.insert("cartridge", own.version());
        }
        let differing = self.artefacts.iter().filter(|(name, played)| {
            played
                .iter()
                .any(|version| have.get(name.as_str()) != Some(&&**version))
        });
        let sentence = |(name, played): (&String, &BTreeSet<String>)| {
            let own = have.get(name.as_str()).unwrap_or(&"none");
            format!("the room was played with {name:?} versions {played:?}; this binary has {own}")
        };
        differing.map(sentence).collect()
    }
}

/// A line after the history lines.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Extra {
    Blob(Blob),
    Diagnostic(Diagnostic),
    /// The SHA-256 of all the lines before.
    End(Hash),
}

pub(super) enum Item {
    Record(Box<Record>),
    Blob(Blob),
    Diagnostic(Diagnostic),
}

/// Gives an archive's contents one at a time, and checks them as it goes. Only its end vouches for the whole.
pub(super) struct Reader {
    lines: Lines,
    journal: Journal,
    pub manifest: Manifest,
    /// The head after the records so far.
    pub head: Head,
}

struct Lines {
    input: BufReader<MultiGzDecoder<BufReader<File>>>,
    line: String,
    number: u64,
    digest: Sha256,
}

pub(super) fn damaged(cause: impl std::fmt::Display) -> Refusal {
    Refusal::new(Code::DamagedArchive, cause)
}

/// The hash of an archive's record at a position; the last hash if the archive ends sooner.
pub(crate) fn hash_at(path: &Path, position: u64) -> roomlog_core::Result<Hash> {
    // A hash does not depend on where a room's rows are.
    let key = RoomKey { part: 0, id: 0 };
    let room = |name: &str, cartridge: &str| {
        Ok(Arc::new(Room {
            key,
            name: name.into(),
            cartridge: cartridge.into(),
        }))
    };
    Ok(Reader::open(path, room)?.hash_at(position)?)
}

impl Lines {
    /// A line is bounded, so a small file that unpacks without end is refused within one.
    fn next(&mut self) -> Result<&str, Refusal> {
        self.digest.update(&self.line);
        self.line.clear();
        self.number += 1;
        let longest = if self.number == 1 {
            MANIFEST_BYTES
        } else {
            WIDEST.line_bytes()
        };
        (&mut self.input)
            .take(longest as u64)
            .read_line(&mut self.line)
            .map_err(damaged)?;
        self.line
            .strip_suffix('\n')
            .ok_or_else(|| damaged("it is cut short, or a line is too long"))
    }
}

impl Reader {
    /// `room` names a room in the database that the archive is to go to.
    pub fn open(
        path: &Path,
        room: impl FnOnce(&str, &str) -> roomlog_core::Result<Arc<Room>>,
    ) -> roomlog_core::Result<Self> {
        let file = File::open(path).map_err(|error| Refusal::invalid(error).at(path.display()))?;
        let mut lines = Lines {
            input: BufReader::new(MultiGzDecoder::new(BufReader::new(file))),
            line: String::new(),
            number: 0,
            digest: Sha256::new(),
        };
        let mut manifest = || {
            let first: serde_json::Value = lines
                .next()?
                .parse()
                .map_err(|error| damaged(json_cause(&error)))?;
            match (first["format"] == FORMAT, first["format_version"].as_u64()) {
                (true, Some(version)) if version > FORMAT_VERSION.into() => Err(Refusal::invalid(
                    format_args!("its format, {version}, needs a newer binary"),
                )),
                (true, _) => serde_json::from_value::<Manifest>(first)
                    .map_err(|error| damaged(json_cause(&error))),
                (false, _) => Err(damaged("it has no manifest")),
            }
        };
        let manifest = manifest().map_err(|fault| {
            fault.at(format_args!(
                "{} cannot be read as an archive",
                path.display()
            ))
        })?;
        let room = room(&manifest.room, &manifest.cartridge)?;
        let head = Head {
            time: manifest.time,
            next_due: manifest.next_due,
            ..Head::empty(room.clone())
        };
        Ok(Self {
            lines,
            journal: Journal::new(room),
            manifest,
            head,
        })
    }

    /// None once the whole file has passed.
    pub fn next(&mut self) -> Result<Option<Item>, Refusal> {
        let item = if self.head.position < self.manifest.position {
            self.record().map(Some)
        } else {
            self.extra()
        };
        item.map_err(|fault| {
            damaged(format_args!(
                "line {} of the archive of {}: {fault}",
                self.lines.number, self.head.room
            ))
        })
    }

    fn record(&mut self) -> Result<Item, Refusal> {
        let ((room, cartridge, mut record), head) =
            (exported_record(self.lines.next()?)?, &mut self.head);
        let in_place = (&room, &cartridge, record.position)
            == (&head.room.name, &head.room.cartridge, head.position + 1);
        if !in_place || record.hash != record.expected_hash(&head.room, head.hash) {
            return Err(damaged(format_args!(
                "the record does not match its hash at journal position {}",
                head.position + 1
            )));
        }
        self.journal.follow(&record)?;
        head.advance(&mut record);
        Ok(Item::Record(Box::new(record)))
    }

    fn extra(&mut self) -> Result<Option<Item>, Refusal> {
        self.journal.check_end()?;
        match serde_json::from_str(self.lines.next()?)
            .map_err(|error| damaged(json_cause(&error)))?
        {
            Extra::Blob(blob) => check_blob(&blob).map(|()| Some(Item::Blob(blob))),
            Extra::Diagnostic(diagnostic) => {
                check_diagnostic(&diagnostic).map(|()| Some(Item::Diagnostic(diagnostic)))
            }
            Extra::End(digest) => {
                // Reading on to the end has gzip check its own sum.
                let ended = self.lines.input.fill_buf().map_err(damaged)?.is_empty();
                let whole =
                    ended && digest.0 == <[u8; 32]>::from(self.lines.digest.clone().finalize());
                let as_declared =
                    (self.head.at, self.head.hash) == (self.manifest.at, self.manifest.hash);
                if whole && as_declared {
                    Ok(None)
                } else {
                    Err(damaged(
                        "the contents do not match the manifest or the digest",
                    ))
                }
            }
        }
    }

    /// Reads on to a position, and returns the hash there; the last hash if the archive ends sooner.
    pub fn hash_at(&mut self, position: u64) -> Result<Hash, Refusal> {
        while self.head.position < position.min(self.manifest.position) && self.next()?.is_some() {}
        Ok(self.head.hash)
    }

    /// Checks the rest, and returns the manifest and the room's head.
    pub fn check(mut self) -> Result<(Manifest, Head), Refusal> {
        while self.next()?.is_some() {}
        Ok((self.manifest, self.head))
    }
}
