//! Reading an archive's lines.
//!
//! An archive is gzip over JSON Lines: a manifest, the room's history lines, rows of other tables,
//! and a digest.

use std::fmt::Display;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};

use flate2::bufread::MultiGzDecoder;
use roomlog_core::{Code, Hash, Refusal};
use roomlog_event_store::{Blob, Diagnostic, StoredDocument};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::checks::WIDEST_LIMITS;
use super::manifest::MANIFEST_BYTES;

/// A line after the history lines.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum ExtraLine {
    Blob(Blob),
    Document(StoredDocument),
    Diagnostic(Diagnostic),
    /// The SHA-256 of all the lines before.
    End(Hash),
}

/// Unpacks an archive a line at a time.
pub(super) struct ArchiveLines {
    input: BufReader<MultiGzDecoder<BufReader<File>>>,
    line: String,
    number: u64,
    /// Of the lines before the current one.
    digest: Sha256,
}

impl ArchiveLines {
    pub fn new(file: File) -> Self {
        Self {
            input: BufReader::new(MultiGzDecoder::new(BufReader::new(file))),
            line: String::new(),
            number: 0,
            digest: Sha256::new(),
        }
    }

    /// A line is bounded, so a small file that unpacks without end is refused within one.
    pub fn next(&mut self) -> Result<&str, Refusal> {
        self.digest.update(&self.line);
        self.line.clear();
        self.number += 1;

        let longest = if self.number == 1 {
            MANIFEST_BYTES
        } else {
            WIDEST_LIMITS.line_bytes()
        };
        let mut bounded = self.input.by_ref().take(longest as u64);
        bounded.read_line(&mut self.line).map_err(damaged)?;
        self.line
            .strip_suffix('\n')
            .ok_or_else(|| damaged("it is cut short, or a line is too long"))
    }

    /// The current line's, from 1.
    pub fn number(&self) -> u64 {
        self.number
    }

    /// The SHA-256 of the lines before the current one.
    pub fn digest(&self) -> Hash {
        Hash(self.digest.clone().finalize().into())
    }

    /// Reading on to the end has gzip check its own sum.
    pub fn has_ended(&mut self) -> Result<bool, Refusal> {
        let rest = self.input.fill_buf().map_err(damaged)?;
        Ok(rest.is_empty())
    }
}

pub(super) fn damaged(cause: impl Display) -> Refusal {
    Refusal::new(Code::DamagedArchive, cause)
}
