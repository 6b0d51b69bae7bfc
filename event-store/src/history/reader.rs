//! Reads and parses a history file on a thread of its own, while the importer folds and stores.

use std::collections::HashMap;
use std::io::Read;

use smol_str::{SmolStr, format_smolstr};
use tokio::sync::mpsc;

use super::encoding::TextLines;
use super::line::Line;
use crate::journal::Hasher;
use crate::{Hash, Refusal};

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

pub(super) fn read_chunks(input: impl Read + Send + 'static) -> mpsc::Receiver<Chunk> {
    let (sender, receiver) = mpsc::channel(1);
    // Not a tokio task: the runtime would wait, on shutdown, for a read of standard input to return.
    std::thread::spawn(move || {
        let mut reader = Reader { lines: TextLines::new(input), number: 0, running: HashMap::new() };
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

struct Reader<R> {
    lines: TextLines<R>,
    number: u64,
    /// For each room, the hash of its lines so far. It names the lines that have no command id.
    running: HashMap<SmolStr, Hash>,
}

impl<R: Read> Reader<R> {
    fn chunk(&mut self) -> Chunk {
        let mut chunk = Chunk::default();
        chunk.fault = self.fill(&mut chunk).err().map(|fault| fault.at(format_args!("line {}", self.number)));
        chunk
    }

    fn fill(&mut self, chunk: &mut Chunk) -> Result<(), Refusal> {
        let mut bytes = 0;
        while chunk.lines.len() < CHUNK_LINES && bytes < CHUNK_BYTES && !chunk.last {
            self.number += 1;
            let text = self.lines.next()?;
            chunk.lines.extend(self.parse(&text)?);
            (bytes, chunk.last) = (bytes + text.len(), text.is_empty());
        }
        Ok(())
    }

    /// A blank line gives none.
    fn parse(&mut self, text: &str) -> Result<Option<NumberedLine>, Refusal> {
        // Files that were joined end to end have a byte order mark in the middle.
        let text = text.trim_start_matches('\u{feff}').trim();
        if text.is_empty() {
            return Ok(None);
        }
        let line = Line::parse(text)?;
        let running = self.running.entry(line.room.clone()).or_default();
        *running = Hasher::default().fixed(&running.0).text(text).hash();
        let command = line.command.clone().unwrap_or_else(|| format_smolstr!("line-{}", hex::encode(&running.0[..9])));
        Ok(Some(NumberedLine { number: self.number, line, command }))
    }
}
