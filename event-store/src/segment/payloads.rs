//! The part of a segment that a fold needs.

use roomlog_core::limits::COMMIT_BYTES;
use roomlog_core::{Event, Record};

use super::Flaw;
use super::columns::{ColumnWriter, Columns, Layout};
use super::unpacked::Extent;

const KIND: usize = 0;
const VERSION: usize = 1;
const CARTRIDGE_VERSION: usize = 2;
const DATA: usize = 3;

/// The largest payload, with room for names.
pub(super) const LAYOUT: Layout = Layout {
    columns: 4,
    most_bytes: COMMIT_BYTES + (1 << 20),
};

pub(super) fn pack(extent: Extent, records: &[Record]) -> Result<Vec<u8>, Flaw> {
    let each = || records.iter();
    let mut text = ColumnWriter::new(extent);
    text.texts(each().map(|record| &*record.kind));
    text.values(each().map(|record| record.version));
    text.texts(each().map(|record| &*record.cartridge_version));
    text.texts(each().map(|record| &*record.data));
    text.pack(LAYOUT, records.len())
}

/// Its methods take a record's index in the segment.
#[derive(Debug)]
pub(crate) struct Payloads {
    columns: Columns,
    versions: Vec<u32>,
}

impl Payloads {
    pub fn unpack(extent: Extent, bytes: &[u8]) -> Result<Self, Flaw> {
        let count = extent.count()?;
        let columns = Columns::unpack(bytes, LAYOUT, count)?;
        if columns.heading() != extent.to_string() {
            return Err("it is of other records");
        }

        let versions = (0..count)
            .map(|index| columns.cell(VERSION, index).parse())
            .collect::<Result<_, _>>()
            .map_err(|_| "a version is malformed")?;
        Ok(Self { columns, versions })
    }

    pub fn event(&self, index: usize) -> Event<'_> {
        Event {
            kind: self.columns.cell(KIND, index),
            version: self.versions[index],
            data: self.columns.cell(DATA, index),
        }
    }

    pub fn cartridge_version(&self, index: usize) -> &str {
        self.columns.cell(CARTRIDGE_VERSION, index)
    }

    pub fn size(&self) -> usize {
        self.columns.size()
    }
}
