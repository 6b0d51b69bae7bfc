//! An anchor is JSON Lines: a header, erasures, rooms by name, and a trailer with a digest of the lines before it.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::path::Path;

use roomlog_core::{Hash, Refusal, Result, Time};
use roomlog_event_store::RecordedErasure;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::prefix::{AnchoredTexts, Link, Prefix, Prefixes, TextSet};
use super::{PublicKey, SigningKey};
use crate::new_file::{NewFile, unwritable};

const FORMAT: &str = "roomlog-anchor";
const FORMAT_VERSION: u32 = 2;

/// Several times what the longest names need.
const LINE_BYTES: u64 = 4096;

/// The code of the refusal of an anchor that was altered, or not signed by the key asked for.

#[derive(Serialize, Deserialize)]
struct Header {
    format: String,
    format_version: u32,
    created: Time,
    previous: Option<Hash>,
}

#[derive(Serialize, Deserialize)]
struct RoomLine {
    room: String,
    position: u64,
    hash: Hash,
    archived: bool,
    cartridge: Option<String>,
    texts: Option<AnchoredTexts>,
}

/// One that names a room comes after that room's line.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum OtherLine {
    Erasure(RecordedErasure),
    Earlier {
        room: String,
        position: u64,
        hash: Hash,
    },
    Erased {
        room: String,
        subject: String,
        count: u64,
        digest: Hash,
    },
}

#[derive(Serialize, Deserialize)]
struct Trailer {
    rooms: u64,
    digest: Hash,
    #[serde(skip_serializing_if = "Option::is_none")]
    public_key: Option<PublicKey>,
    #[serde(skip_serializing_if = "Option::is_none")]
    signature: Option<String>,
}

/// What an anchor says.
#[derive(Debug)]
pub(super) struct Contents {
    pub created: Time,
    /// The digest of the anchor that the database was held to before this one was made.
    pub previous: Option<Hash>,
    /// The finished erasures. Those of the previous anchor come first.
    pub erasures: Vec<RecordedErasure>,
    pub prefixes: Prefixes,
}

/// An anchor that passed its own checks.
#[derive(Debug)]
pub(super) struct Anchor {
    pub contents: Contents,
    pub digest: Hash,
    pub public_key: Option<PublicKey>,
}

impl Contents {
    /// Writes a new file, and returns its digest.
    pub fn write(&self, path: &Path, key: Option<&SigningKey>) -> Result<Hash> {
        let file = NewFile::start(path, ".tmp")?;
        let digest = self
            .write_lines(file.handle(), key)
            .map_err(|error| unwritable(path, error))?;
        file.finish().map(|()| digest)
    }

    fn write_lines(&self, file: &File, key: Option<&SigningKey>) -> io::Result<Hash> {
        let mut lines = LineWriter {
            output: BufWriter::new(file),
            digest: Sha256::new(),
        };
        let Self {
            created, previous, ..
        } = *self;
        lines.write(&Header {
            format: FORMAT.into(),
            format_version: FORMAT_VERSION,
            created,
            previous,
        })?;
        for erasure in &self.erasures {
            lines.write(&OtherLine::Erasure(erasure.clone()))?;
        }
        for (room, prefix) in &self.prefixes {
            lines.write_room(room, prefix)?;
        }

        let digest = Hash(lines.digest.clone().finalize().into());
        lines.write(&Trailer {
            rooms: self.prefixes.len() as u64,
            digest,
            public_key: key.map(SigningKey::public),
            signature: key.map(|key| key.sign(digest)),
        })?;
        lines.output.flush().map(|()| digest)
    }

    /// Takes a line after the header. Returns false for one that is neither a room's nor an erasure's.
    fn add(&mut self, line: &str) -> Result<bool, Refusal> {
        if let Ok(RoomLine {
            room,
            position,
            hash,
            archived,
            cartridge,
            texts,
        }) = serde_json::from_str(line)
        {
            let prefix = Prefix {
                head: Link { position, hash },
                earlier: Vec::new(),
                archived,
                cartridge,
                texts,
            };
            return match self.prefixes.insert(room, prefix) {
                None => Ok(true),
                Some(_) => Err(untrusted("it lists a room twice")),
            };
        }
        let out_of_place = || untrusted("a line is out of place");
        match serde_json::from_str(line) {
            Ok(OtherLine::Erasure(erasure)) => self.erasures.push(erasure),
            Ok(OtherLine::Earlier {
                room,
                position,
                hash,
            }) => {
                self.prefixes
                    .get_mut(&room)
                    .ok_or_else(out_of_place)?
                    .earlier
                    .push(Link { position, hash });
            }
            Ok(OtherLine::Erased {
                room,
                subject,
                count,
                digest,
            }) => {
                let texts = self
                    .prefixes
                    .get_mut(&room)
                    .and_then(|prefix| prefix.texts.as_mut());
                texts
                    .ok_or_else(out_of_place)?
                    .erased
                    .insert(subject, TextSet { count, digest });
            }
            Err(_) => return Ok(false),
        }
        Ok(true)
    }
}

struct LineWriter<'a> {
    output: BufWriter<&'a File>,
    digest: Sha256,
}

impl LineWriter<'_> {
    fn write(&mut self, value: &impl Serialize) -> io::Result<()> {
        let line = serde_json::to_string(value)? + "\n";
        if line.len() as u64 >= LINE_BYTES {
            return Err(io::Error::other(
                "a name in the database is longer than any that roomlog stores",
            ));
        }
        self.digest.update(&line);
        self.output.write_all(line.as_bytes())
    }

    fn write_room(&mut self, room: &str, prefix: &Prefix) -> io::Result<()> {
        self.write(&RoomLine {
            room: room.into(),
            position: prefix.head.position,
            hash: prefix.head.hash,
            archived: prefix.archived,
            cartridge: prefix.cartridge.clone(),
            texts: prefix.texts.clone(),
        })?;
        for &Link { position, hash } in &prefix.earlier {
            self.write(&OtherLine::Earlier {
                room: room.into(),
                position,
                hash,
            })?;
        }
        for (subject, &TextSet { count, digest }) in
            prefix.texts.iter().flat_map(|texts| &texts.erased)
        {
            self.write(&OtherLine::Erased {
                room: room.into(),
                subject: subject.clone(),
                count,
                digest,
            })?;
        }
        Ok(())
    }
}

impl Anchor {
    pub fn read(path: &Path, signer: Option<PublicKey>) -> Result<Self, Refusal> {
        let anchor = File::open(path)
            .map_err(Refusal::invalid)
            .and_then(|file| Self::parse(file, signer));
        anchor.map_err(|fault| fault.at(format_args!("the anchor {}", path.display())))
    }

    fn parse(file: File, signer: Option<PublicKey>) -> Result<Self, Refusal> {
        let mut input = BufReader::new(file);
        let first = next_line(&mut input).ok().flatten().unwrap_or_default();
        let header = serde_json::from_str::<Header>(&first)
            .ok()
            .filter(|header| header.format == FORMAT);
        let header = header.ok_or_else(|| Refusal::invalid("it is not an anchor in UTF-8"))?;
        if header.format_version > FORMAT_VERSION {
            return Err(Refusal::invalid(format_args!(
                "its format, {}, needs a newer binary",
                header.format_version
            )));
        }

        let Header {
            created, previous, ..
        } = header;
        let mut contents = Contents {
            created,
            previous,
            erasures: Vec::new(),
            prefixes: Prefixes::new(),
        };
        let mut digest = Sha256::new_with_prefix(first + "\n");
        let trailer: Trailer = loop {
            let line = next_line(&mut input)?.ok_or_else(|| untrusted("it is cut short"))?;
            if !contents.add(&line)? {
                break serde_json::from_str(&line)
                    .map_err(|_| untrusted("a line is malformed or cut short"))?;
            }
            digest.update(line + "\n");
        };
        if next_line(&mut input)?.is_some() {
            return Err(untrusted("it goes on after its trailer"));
        }
        if trailer.rooms != contents.prefixes.len() as u64
            || trailer.digest != Hash(digest.finalize().into())
        {
            return Err(untrusted("its lines do not match its digest"));
        }
        trailer.check_signature(signer)?;
        Ok(Self {
            contents,
            digest: trailer.digest,
            public_key: trailer.public_key,
        })
    }
}

impl Trailer {
    fn check_signature(&self, signer: Option<PublicKey>) -> Result<(), Refusal> {
        match (self.public_key, &self.signature) {
            (None, None) if signer.is_none() => Ok(()),
            (None, None) => Err(untrusted("it is not signed")),
            (Some(key), _) if signer.is_some_and(|signer| signer != key) => {
                Err(untrusted(&format!("it is signed by another key, {key}")))
            }
            (Some(key), Some(signature)) if key.signed(self.digest, signature) => Ok(()),
            _ => Err(untrusted("its signature is not valid")),
        }
    }
}

/// The next line that is not blank, less what mail and editors add: a byte order mark and either line end.
fn next_line(input: &mut impl BufRead) -> Result<Option<String>, Refusal> {
    loop {
        let mut bytes = Vec::new();
        match input
            .by_ref()
            .take(LINE_BYTES)
            .read_until(b'\n', &mut bytes)
            .map_err(Refusal::invalid)? as u64
        {
            0 => return Ok(None),
            LINE_BYTES => return Err(untrusted("a line is too long")),
            _ => {}
        }
        let line = str::from_utf8(&bytes).map_err(|_| untrusted("a line is not UTF-8"))?;
        let line = line.trim_start_matches('\u{feff}').trim_ascii();
        if !line.is_empty() {
            return Ok(Some(line.into()));
        }
    }
}

fn untrusted(cause: &str) -> Refusal {
    Refusal::new(roomlog_core::Code::UntrustedAnchor, cause)
}
