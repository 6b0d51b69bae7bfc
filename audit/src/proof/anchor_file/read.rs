//! Reading an anchor, and checking its digest and signature.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use roomlog_core::{Code, Hash, Refusal};
use sha2::{Digest, Sha256};

use super::contents::AnchorContents;
use super::lines::{FORMAT, FORMAT_VERSION, Header, LINE_BYTES, OtherLine, RoomLine, Trailer};
use crate::proof::keys::PublicKey;
use crate::proof::prefix::{HashAtPosition, Prefix, Prefixes, TextSet};

/// An anchor that passed its own checks.
#[derive(Debug)]
pub(in crate::proof) struct AnchorFile {
    pub contents: AnchorContents,
    pub digest: Hash,
    pub public_key: Option<PublicKey>,
}

impl AnchorFile {
    pub fn read(path: &Path, name: &str, signer: Option<PublicKey>) -> Result<Self, Refusal> {
        let in_anchor = |fault: Refusal| fault.at(format_args!("the anchor {name}"));
        let file = File::open(path).map_err(|error| in_anchor(Refusal::invalid(error)))?;
        Self::parse(BufReader::new(file), signer).map_err(in_anchor)
    }

    fn parse(mut input: impl BufRead, signer: Option<PublicKey>) -> Result<Self, Refusal> {
        let Ok(Some(first_line)) = next_line(&mut input) else {
            return Err(not_an_anchor());
        };
        let header = parse_header(&first_line)?;
        let mut contents = AnchorContents {
            created: header.created,
            previous: header.previous,
            erasures: Vec::new(),
            prefixes: Prefixes::new(),
        };

        let mut digest = Sha256::new_with_prefix(first_line + "\n");
        let trailer = loop {
            let line = next_line(&mut input)?.ok_or_else(|| untrusted("it is cut short"))?;
            if let Ok(room) = serde_json::from_str::<RoomLine>(&line) {
                add_room(&mut contents, room)?;
            } else if let Ok(other) = serde_json::from_str::<OtherLine>(&line) {
                add_other(&mut contents, other)?;
            } else if let Ok(trailer) = serde_json::from_str::<Trailer>(&line) {
                break trailer;
            } else {
                return Err(untrusted("a line is malformed or cut short"));
            }
            digest.update(line + "\n");
        };

        if next_line(&mut input)?.is_some() {
            return Err(untrusted("it goes on after its trailer"));
        }
        let digest = Hash(digest.finalize().into());
        if trailer.rooms != contents.prefixes.len() as u64 || trailer.digest != digest {
            return Err(untrusted("its lines do not match its digest"));
        }
        check_signature(&trailer, signer)?;

        Ok(Self {
            contents,
            digest,
            public_key: trailer.public_key,
        })
    }
}

fn parse_header(line: &str) -> Result<Header, Refusal> {
    let header = match serde_json::from_str::<Header>(line) {
        Ok(header) if header.format == FORMAT => header,
        _ => return Err(not_an_anchor()),
    };
    if header.format_version > FORMAT_VERSION {
        return Err(Refusal::invalid(format_args!(
            "its format, {}, needs a newer binary",
            header.format_version
        )));
    }
    Ok(header)
}

fn add_room(contents: &mut AnchorContents, line: RoomLine) -> Result<(), Refusal> {
    let prefix = Prefix {
        head: HashAtPosition {
            position: line.position,
            hash: line.hash,
        },
        earlier: Vec::new(),
        archived: line.archived,
        deleted: line.deleted,
        cartridge: line.cartridge,
        texts: line.texts,
    };
    match contents.prefixes.insert(line.room, prefix) {
        None => Ok(()),
        Some(_) => Err(untrusted("it lists a room twice")),
    }
}

fn add_other(contents: &mut AnchorContents, line: OtherLine) -> Result<(), Refusal> {
    let out_of_place = || untrusted("a line is out of place");
    match line {
        OtherLine::Erasure(erasure) => contents.erasures.push(erasure),
        OtherLine::Earlier {
            room,
            position,
            hash,
        } => {
            let prefix = contents.prefixes.get_mut(&room).ok_or_else(out_of_place)?;
            prefix.earlier.push(HashAtPosition { position, hash });
        }
        OtherLine::Erased {
            room,
            subject,
            count,
            digest,
        } => {
            let prefix = contents.prefixes.get_mut(&room).ok_or_else(out_of_place)?;
            let texts = prefix.texts.as_mut().ok_or_else(out_of_place)?;
            texts.erased.insert(subject, TextSet { count, digest });
        }
    }
    Ok(())
}

fn check_signature(trailer: &Trailer, signer: Option<PublicKey>) -> Result<(), Refusal> {
    match (trailer.public_key, &trailer.signature) {
        (None, None) if signer.is_none() => Ok(()),
        (None, None) => Err(untrusted("it is not signed")),
        (Some(key), _) if signer.is_some_and(|signer| signer != key) => {
            Err(untrusted(&format!("it is signed by another key, {key}")))
        }
        (Some(key), Some(signature)) if key.has_signed(trailer.digest, signature) => Ok(()),
        _ => Err(untrusted("its signature is not valid")),
    }
}

/// The next line that is not blank, less what mail and editors add: a byte order mark and either
/// line end.
fn next_line(input: &mut impl BufRead) -> Result<Option<String>, Refusal> {
    loop {
        let mut bytes = Vec::new();
        let mut bounded = input.by_ref().take(LINE_BYTES);
        let length = bounded
            .read_until(b'\n', &mut bytes)
            .map_err(Refusal::invalid)?;
        if length == 0 {
            return Ok(None);
        }
        if length as u64 == LINE_BYTES {
            return Err(untrusted("a line is too long"));
        }

        let line = str::from_utf8(&bytes).map_err(|_| untrusted("a line is not UTF-8"))?;
        let line = line.trim_start_matches('\u{feff}').trim_ascii();
        if !line.is_empty() {
            return Ok(Some(line.into()));
        }
    }
}

fn not_an_anchor() -> Refusal {
    Refusal::invalid("it is not an anchor in UTF-8")
}

/// Refuses an anchor that was altered, or not signed by the key asked for.
fn untrusted(cause: &str) -> Refusal {
    Refusal::new(Code::UntrustedAnchor, cause)
}
