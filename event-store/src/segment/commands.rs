//! The index of a room's sealed command ids. A row for each id would take more space than its
//! record does, so entries of ten bytes are kept in order, in buckets.

use roomlog_core::{Hasher, Record, RoomKey};

const FINGERPRINT_BYTES: usize = 5;
const POSITION_BYTES: usize = 5;
const ENTRY_BYTES: usize = FINGERPRINT_BYTES + POSITION_BYTES;

/// A bucket with more is split. Adding one entry writes its whole bucket again, and PostgreSQL
/// would move one of 2,000 bytes out of its row.
const MOST_ENTRIES: usize = 160;

/// What a split leaves in each bucket, at most.
const ENTRIES_AFTER_SPLIT: usize = 120;

/// The start of a hash of a command's id. Two ids may share one, so a match is checked against its
/// record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Fingerprint(pub [u8; FINGERPRINT_BYTES]);

impl Fingerprint {
    pub fn of(room: RoomKey, command: &str) -> Self {
        let hash = Hasher::default().integer(room.id).text(command).hash();
        Self(std::array::from_fn(|index| hash.0[index]))
    }

    /// Numbers sort as the bytes do.
    pub fn number(self) -> i64 {
        big_endian(&self.0).cast_signed()
    }
}

fn big_endian(bytes: &[u8]) -> u64 {
    let digits = bytes.iter().copied().map(u64::from);
    digits.fold(0, |number, digit| number << 8 | digit)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct CommandEntry {
    pub fingerprint: Fingerprint,
    /// Of the commit's last record.
    pub position: u64,
}

impl CommandEntry {
    /// Only a commit's last record has one.
    pub fn of(room: RoomKey, record: &Record) -> Option<Self> {
        record.ends_commit().then(|| Self {
            fingerprint: Fingerprint::of(room, &record.command),
            position: record.position,
        })
    }

    fn from_bytes(bytes: &[u8; ENTRY_BYTES]) -> Self {
        Self {
            fingerprint: Fingerprint(std::array::from_fn(|index| bytes[index])),
            position: big_endian(&bytes[FINGERPRINT_BYTES..]),
        }
    }

    fn write(self, bytes: &mut Vec<u8>) {
        let position = self.position.to_be_bytes();
        bytes.extend(self.fingerprint.0);
        bytes.extend(&position[position.len() - POSITION_BYTES..]);
    }
}

/// The entries whose fingerprints are from its `low` up to that of the room's next bucket. The
/// default is a room's only bucket before anything is sealed.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, sqlx::FromRow)]
pub(crate) struct Bucket {
    pub low: i64,
    pub entries: Vec<u8>,
}

impl Bucket {
    pub fn iter(&self) -> impl Iterator<Item = CommandEntry> {
        let (whole, _) = self.entries.as_chunks();
        whole.iter().map(CommandEntry::from_bytes)
    }

    /// What takes its place once these entries are added.
    pub fn with(&self, added: &[CommandEntry]) -> Vec<Self> {
        let mut entries: Vec<_> = self.iter().chain(added.iter().copied()).collect();
        entries.sort();
        let parts = if entries.len() > MOST_ENTRIES {
            entries.len().div_ceil(ENTRIES_AFTER_SPLIT)
        } else {
            1
        };
        let bytes_each = entries.len().div_ceil(parts) * ENTRY_BYTES;

        let mut buckets = Vec::new();
        let mut current = Self {
            low: self.low,
            entries: Vec::with_capacity(bytes_each),
        };
        // A lookup reads one bucket, so equal fingerprints stay together.
        for equals in entries.chunk_by(|one, next| one.fingerprint == next.fingerprint) {
            if current.entries.len() >= bytes_each {
                let next = Self {
                    low: equals[0].fingerprint.number(),
                    entries: Vec::with_capacity(bytes_each),
                };
                buckets.push(std::mem::replace(&mut current, next));
            }
            for entry in equals {
                entry.write(&mut current.entries);
            }
        }
        buckets.push(current);
        buckets
    }
}
