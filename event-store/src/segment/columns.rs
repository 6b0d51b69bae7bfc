//! One part of a segment: a zstd frame of text. After a heading it has a line for each record in
//! one column, then in the next, which puts like next to like.

use std::cell::RefCell;
use std::fmt::{Display, Write};

use zstd::bulk::{Compressor, Decompressor};
use zstd::zstd_safe::get_frame_content_size;

use super::Flaw;

/// Higher levels take several times as long, to save a few bytes of each record.
const LEVEL: i32 = 1;

thread_local! {
    // Making one takes longer than a small segment does.
    static COMPRESSOR: RefCell<Compressor<'static>> = RefCell::default();
    static DECOMPRESSOR: RefCell<Decompressor<'static>> = RefCell::default();
}

/// What a part holds.
#[derive(Clone, Copy, Debug)]
pub(super) struct Layout {
    pub columns: usize,
    /// The limit on its text, which is checked before anything is unpacked.
    pub most_bytes: usize,
}

impl Layout {
    fn lines(self, records: usize) -> usize {
        1 + self.columns * records
    }
}

/// A part's text, as it is written.
pub(super) struct ColumnWriter(String);

impl ColumnWriter {
    pub fn new(heading: impl Display) -> Self {
        Self(format!("{heading}\n"))
    }

    pub fn text(&mut self, cell: &str) {
        self.0.push_str(cell);
        self.0.push('\n');
    }

    pub fn texts<'a>(&mut self, cells: impl Iterator<Item = &'a str>) {
        cells.for_each(|cell| self.text(cell));
    }

    pub fn values(&mut self, cells: impl Iterator<Item = impl Display>) {
        for cell in cells {
            writeln!(self.0, "{cell}").expect("a string takes any text");
        }
    }

    /// Refuses what [`Columns::unpack`] would.
    pub fn pack(self, layout: Layout, records: usize) -> Result<Vec<u8>, Flaw> {
        let text = self.0.as_bytes();
        if text.len() > layout.most_bytes {
            return Err("the record is too large for a segment");
        }
        if memchr::memchr_iter(b'\n', text).count() != layout.lines(records) {
            return Err("a record has a line break");
        }
        compress(text).map_err(|_| "the records could not be compressed")
    }
}

fn compress(text: &[u8]) -> std::io::Result<Vec<u8>> {
    COMPRESSOR.with_borrow_mut(|compressor| {
        compressor.set_compression_level(LEVEL)?;
        compressor.include_checksum(true)?;
        compressor.compress(text)
    })
}

/// A part's text, as it is read.
#[derive(Debug)]
pub(super) struct Columns {
    text: String,
    /// Where each line ends.
    ends: Vec<usize>,
    records: usize,
}

impl Columns {
    pub fn unpack(bytes: &[u8], layout: Layout, records: usize) -> Result<Self, Flaw> {
        let Ok(Some(size)) = get_frame_content_size(bytes) else {
            return Err("it is no zstd frame with a size");
        };
        if size > layout.most_bytes as u64 {
            return Err("it is too large");
        }
        let text = DECOMPRESSOR
            .with_borrow_mut(|decompressor| decompressor.decompress(bytes, size as usize))
            .map_err(|_| "it does not unpack, or does not match its checksum")?;
        let text = String::from_utf8(text).map_err(|_| "it is not text")?;

        let lines = layout.lines(records);
        let mut ends = Vec::with_capacity(lines);
        ends.extend(memchr::memchr_iter(b'\n', text.as_bytes()).take(lines));
        if ends.len() != lines || ends[lines - 1] + 1 != text.len() {
            return Err("it has another number of records");
        }
        Ok(Self {
            text,
            ends,
            records,
        })
    }

    pub fn heading(&self) -> &str {
        &self.text[..self.ends[0]]
    }

    /// Both count from 0.
    #[inline]
    pub fn cell(&self, column: usize, record: usize) -> &str {
        let line_before = column * self.records + record;
        &self.text[self.ends[line_before] + 1..self.ends[line_before + 1]]
    }

    pub fn size(&self) -> usize {
        self.text.len()
    }
}
