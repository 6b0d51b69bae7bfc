//! Reads and parses a history file on a thread of its own, while the importer folds and stores.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read};

use encoding_rs_rw::{DecodingReader, MalformedError};
use smol_str::{SmolStr, format_smolstr};
use tokio::sync::mpsc;

use super::line::Line;
use roomlog_core::Hasher;
use roomlog_core::{Hash, Refusal};

/// A chunk ends at this many lines or bytes. Each costs a few round trips and one sync.
const CHUNK_LINES: usize = 4096;
const CHUNK_BYTES: usize = 4 << 20;

pub(super) struct NumberedLine {
    pub number: u64,
    pub line: Line<'static>,
    /// The line's command id, or the one derived for it.
    pub command: SmolStr,
}

#[derive(Default)]
pub(super) struct Chunk {
    pub lines: Vec<NumberedLine>,
    /// Why the line after these could not be read. No chunk follows.
    pub fault: Option<Refusal>,
    /// Whether the input ended cleanly after these.
    pub last: bool,
}

pub(super) fn read_chunks(
    input: impl Read + Send + 'static,
    longest: usize,
) -> mpsc::Receiver<Chunk> {
    let (sender, receiver) = mpsc::channel(1);
    // Not a tokio task: the runtime would wait, on shutdown, for a read of standard input to return.
    std::thread::spawn(move || {
        // A byte order mark switches the decoder to UTF-16.
        let text = DecodingReader::new(
            BufReader::with_capacity(1 << 16, input),
            encoding_rs::UTF_8.new_decoder(),
        );
        let mut reader = Reader {
            input: BufReader::with_capacity(1 << 16, text),
            longest,
            number: 0,
            running: HashMap::new(),
        };
        loop {
            let chunk = reader.chunk();
            let ended = chunk.last || chunk.fault.is_some();
            if sender.blocking_send(chunk).is_err() || ended {
                return;
            }
        }
    });
    receiver
}

fn unreadable(error: io::Error) -> Refusal {
    match MalformedError::wrapped_in(&error) {
        Some(_) => {
            Refusal::invalid("the line is not UTF-8 text, nor UTF-16 after a byte order mark")
        }
        None => Refusal::invalid(error),
    }
}

struct Reader<R> {
    input: R,
    longest: usize,
    number: u64,
    /// For each room, the number and the hash of its lines so far. They name the lines that have no command id.
    running: HashMap<SmolStr, (u64, Hash)>,
}

impl<R: BufRead> Reader<R> {
    fn chunk(&mut self) -> Chunk {
        let (mut chunk, mut buffer, mut bytes) = (Chunk::default(), Vec::new(), 0);
        while chunk.lines.len() < CHUNK_LINES
            && bytes < CHUNK_BYTES
            && !chunk.last
            && chunk.fault.is_none()
        {
            match self.line(&mut buffer) {
                Ok(line) => chunk.lines.extend(line),
                Err(fault) => chunk.fault = Some(fault.at(format_args!("line {}", self.number))),
            }
            bytes += buffer.len();
            chunk.last = buffer.is_empty() && chunk.fault.is_none();
        }
        chunk
    }

    /// Reads the next line into `buffer`, which stays empty at the end of the input. A blank line gives none.
    fn line(&mut self, buffer: &mut Vec<u8>) -> Result<Option<NumberedLine>, Refusal> {
        buffer.clear();
        self.number += 1;
        (&mut self.input)
            .take(self.longest as u64 + 1)
            .read_until(b'\n', buffer)
            .map_err(unreadable)?;
        if buffer.len() > self.longest {
            return Err(Refusal::invalid(format_args!(
                "the line is longer than {} bytes",
                self.longest
            )));
        }
        let text = str::from_utf8(buffer).map_err(Refusal::invalid)?;
        // Files that were joined end to end have a byte order mark in the middle.
        let text = text.trim_start_matches('\u{feff}').trim();
        if text.is_empty() {
            return Ok(None);
        }
        let line = Line::parse(text)?;
        let (count, running) = self.running.entry(line.room.clone()).or_default();
        (*count, *running) = (
            *count + 1,
            Hasher::default().fixed(&running.0).text(text).hash(),
        );
        // The count comes first so that a room's ids enter their index in order, which is several times faster.
        let derive = || format_smolstr!("line-{count:08}-{}", hex::encode(&running.0[..8]));
        let command = line.command.clone().unwrap_or_else(derive);
        Ok(Some(NumberedLine {
            number: self.number,
            line,
            command,
        }))
    }
}
