//! Reads and parses a history file on a thread of its own, while the importer folds and stores.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read};

use encoding_rs_rw::{DecodingReader, MalformedError};
use roomlog_core::{Hash, Hasher, Refusal};
use smol_str::{SmolStr, format_smolstr};
use tokio::sync::mpsc;

use super::line::{Line, trim};

/// A chunk ends at this many lines or bytes. Each costs a few round trips and one sync.
const CHUNK_LINES: usize = 4096;
const CHUNK_BYTES: usize = 4 << 20;

/// Each chunk writes most of its rooms' indexes of sealed commands again. So after a long room's
/// line, a chunk is this many times as large.
const LONG_ROOM_LINES: u64 = 50_000;
const LONG_ROOM_FACTOR: usize = 4;

const BUFFER_BYTES: usize = 64 << 10;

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
    // Not a tokio task: the runtime would wait, on shutdown, for a read of standard input to
    // return.
    std::thread::spawn(move || {
        // A byte order mark switches the decoder to UTF-16.
        let decoder = encoding_rs::UTF_8.new_decoder();
        let bytes = BufReader::with_capacity(BUFFER_BYTES, input);
        let text = DecodingReader::new(bytes, decoder);
        let mut reader = Reader {
            input: BufReader::with_capacity(BUFFER_BYTES, text),
            longest,
            number: 0,
            by_room: HashMap::new(),
            is_in_long_room: false,
        };

        loop {
            let chunk = reader.chunk();
            let is_end = chunk.last || chunk.fault.is_some();
            let is_wanted = sender.blocking_send(chunk).is_ok();
            if is_end || !is_wanted {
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
    by_room: HashMap<SmolStr, LinesSoFar>,
    is_in_long_room: bool,
}

impl<R: BufRead> Reader<R> {
    fn chunk(&mut self) -> Chunk {
        let mut chunk = Chunk::default();
        let mut buffer = Vec::new();
        let mut bytes = 0;
        let factor = if self.is_in_long_room {
            LONG_ROOM_FACTOR
        } else {
            1
        };
        while chunk.lines.len() < CHUNK_LINES * factor && bytes < CHUNK_BYTES * factor {
            match self.line(&mut buffer) {
                Ok(Some(line)) => chunk.lines.push(line),
                Ok(None) if buffer.is_empty() => {
                    chunk.last = true;
                    break;
                }
                Ok(None) => {}
                Err(fault) => {
                    chunk.fault = Some(fault.at(format_args!("line {}", self.number)));
                    break;
                }
            }
            bytes += buffer.len();
        }
        chunk
    }

    /// Reads the next line into `buffer`, which stays empty at the end of the input. A blank line
    /// gives none.
    fn line(&mut self, buffer: &mut Vec<u8>) -> Result<Option<NumberedLine>, Refusal> {
        buffer.clear();
        self.number += 1;
        let mut bounded = self.input.by_ref().take(self.longest as u64 + 1);
        bounded.read_until(b'\n', buffer).map_err(unreadable)?;
        if buffer.len() > self.longest {
            return Err(Refusal::invalid(format_args!(
                "the line is longer than {} bytes",
                self.longest
            )));
        }

        let text = str::from_utf8(buffer).map_err(Refusal::invalid)?;
        let text = trim(text);
        if text.is_empty() {
            return Ok(None);
        }
        let line = Line::parse(text)?;

        let so_far = self.by_room.entry(line.room.clone()).or_default();
        so_far.add(text);
        self.is_in_long_room = so_far.count > LONG_ROOM_LINES;
        let command = match &line.command {
            Some(command) => command.clone(),
            None => so_far.derive_command(),
        };
        Ok(Some(NumberedLine {
            number: self.number,
            line,
            command,
        }))
    }
}

/// The number and the hash of a room's lines so far. They name a line that has no command id.
#[derive(Default)]
struct LinesSoFar {
    count: u64,
    hash: Hash,
}

impl LinesSoFar {
    fn add(&mut self, text: &str) {
        self.count += 1;
        self.hash = Hasher::default().fixed(&self.hash.0).text(text).hash();
    }

    /// The count comes first so that a room's ids enter their index in order, which is several
    /// times faster.
    fn derive_command(&self) -> SmolStr {
        let digits = const_hex::encode(&self.hash.0[..8]);
        format_smolstr!("line-{:08}-{digits}", self.count)
    }
}
