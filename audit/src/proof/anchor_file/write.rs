//! Writing an anchor.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use roomlog_core::{Hash, Result};
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::contents::AnchorContents;
use super::lines::{FORMAT, FORMAT_VERSION, Header, LINE_BYTES, OtherLine, RoomLine, Trailer};
use crate::new_file::{NewFile, TEMPORARY_PREFIX, unwritable};
use crate::proof::keys::SigningKey;
use crate::proof::prefix::{HashAtPosition, Prefix, TextSet};

/// Writes a new file, and returns its digest.
pub(in crate::proof) fn write_anchor(
    contents: &AnchorContents,
    path: &Path,
    key: Option<&SigningKey>,
) -> Result<Hash> {
    let file = NewFile::start(path, TEMPORARY_PREFIX)?;
    let digest =
        write_lines(contents, file.handle(), key).map_err(|error| unwritable(path, error))?;
    file.finish()?;
    Ok(digest)
}

fn write_lines(
    contents: &AnchorContents,
    file: &File,
    key: Option<&SigningKey>,
) -> io::Result<Hash> {
    let mut lines = LineWriter {
        output: BufWriter::new(file),
        digest: Sha256::new(),
    };
    lines.write(&Header {
        format: FORMAT.into(),
        format_version: FORMAT_VERSION,
        created: contents.created,
        previous: contents.previous,
    })?;
    for erasure in &contents.erasures {
        lines.write(&OtherLine::Erasure(erasure.clone()))?;
    }
    for (room, prefix) in &contents.prefixes {
        lines.write_room(room, prefix)?;
    }

    let digest = Hash(lines.digest.clone().finalize().into());
    lines.write(&Trailer {
        rooms: contents.prefixes.len() as u64,
        digest,
        public_key: key.map(SigningKey::public),
        signature: key.map(|key| key.sign(digest)),
    })?;
    lines.output.flush()?;
    Ok(digest)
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
            deleted: prefix.deleted.clone(),
            cartridge: prefix.cartridge.clone(),
            texts: prefix.texts.clone(),
        })?;
        for &HashAtPosition { position, hash } in &prefix.earlier {
            self.write(&OtherLine::Earlier {
                room: room.into(),
                position,
                hash,
            })?;
        }

        let Some(texts) = &prefix.texts else {
            return Ok(());
        };
        for (subject, &TextSet { count, digest }) in &texts.erased {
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
