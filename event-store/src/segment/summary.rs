//! What a segment's row says of its records, for those who need not unpack them.

use std::collections::BTreeSet;

use roomlog_core::{CHECKOUT, Record};
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

/// A summary is not compressed, so it lists entities only if they take this little for each record.
const ENTITY_BYTES_A_RECORD: usize = 2;

/// What lets a search pass over a segment.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Summary {
    /// The least time, in microseconds.
    pub earliest: i64,
    /// The greatest.
    pub latest: i64,
    pub actors: BTreeSet<SmolStr>,
    /// Each with its version.
    pub types: BTreeSet<(SmolStr, u32)>,
    pub cartridge_versions: BTreeSet<SmolStr>,
    /// None if there are too many.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub entities: Option<BTreeSet<SmolStr>>,
}

impl Summary {
    fn of(records: &[Record]) -> Self {
        let mut summary = Self {
            earliest: i64::MAX,
            latest: i64::MIN,
            actors: BTreeSet::new(),
            types: BTreeSet::new(),
            cartridge_versions: BTreeSet::new(),
            entities: few_entities(records),
        };
        for record in records {
            summary.earliest = summary.earliest.min(record.time.micros());
            summary.latest = summary.latest.max(record.time.micros());
            summary.actors.insert(record.actor.clone());
            summary.types.insert((record.kind.clone(), record.version));
            let rules = record.cartridge_version.clone();
            summary.cartridge_versions.insert(rules);
        }
        summary
    }
}

fn few_entities(records: &[Record]) -> Option<BTreeSet<SmolStr>> {
    let mut bytes_left = ENTITY_BYTES_A_RECORD * records.len();
    let mut names = BTreeSet::new();
    for name in records.iter().flat_map(|record| &record.entities) {
        if names.insert(name.clone()) {
            let with_quotes_and_comma = name.len() + 3;
            bytes_left = bytes_left.checked_sub(with_quotes_and_comma)?;
        }
    }
    Some(names)
}

/// The columns of a segment's row that follow from its records.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Description {
    /// Of the last record, as are the next three.
    pub branch: i64,
    pub seq: i64,
    pub hash: Vec<u8>,
    pub cartridge_version: String,
    /// A [`Summary`] as JSON.
    pub summary: String,
    /// A line for each: its position, a space and its payload.
    pub checkouts: String,
}

impl Description {
    pub fn of(records: &[Record]) -> Self {
        let last = records.last().expect("a segment has a record");
        let checkouts = records
            .iter()
            .filter(|record| record.kind == CHECKOUT)
            .map(|record| format!("{} {}\n", record.position, record.data));
        Self {
            branch: last.at.branch.into(),
            seq: last.at.seq.cast_signed(),
            hash: last.hash.0.into(),
            cartridge_version: last.cartridge_version.to_string(),
            summary: serde_json::to_string(&Summary::of(records)).expect("it is plain data"),
            checkouts: checkouts.collect(),
        }
    }
}
