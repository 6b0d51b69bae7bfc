//! Sealed segments, and what leads to their records.

use std::sync::{Arc, LazyLock};

use roomlog_core::{At, Hash, Record, RequestDigest, Room, Time};
use roomlog_event_store::fuzzing::{pack_segment, rewrite_bucket, rewrite_summary, unpack_segment};

use crate::Target;
use crate::checks::{accepted, settles};
use crate::input::seeds;
use crate::samples::room;

pub const TARGETS: &[Target] = &[
    Target {
        name: "segment",
        seeds: || COUNTS.map(packed_seed).into(),
        run: packed,
    },
    // zstd's checksum stops nearly every change to a packed segment.
    Target {
        name: "segment_text",
        seeds: || COUNTS.map(unpacked_seed).into(),
        run: unpacked,
    },
    Target {
        name: "segment_summary",
        seeds: || seeds([SUMMARY]),
        run: |input| settles(input, rewrite_summary),
    },
    Target {
        name: "command_bucket",
        seeds: || vec![(0..30).collect(), (0..=250).cycle().take(1700).collect()],
        run: bucket,
    },
];

const SUMMARY: &str = r#"{"earliest":-1,"latest":2,"actors":["ann"],"types":[["Set",1]],"cartridge_versions":["1.0.0"],"entities":["a"]}"#;

/// The last is past the first hash that is kept whole.
const COUNTS: [u8; 3] = [1, 3, 34];

const ENTRY_BYTES: usize = 10;

static ROOM: LazyLock<Arc<Room>> = LazyLock::new(|| room("notes", "document"));

static RECORDS: LazyLock<Vec<Record>> = LazyLock::new(|| {
    let mut records = Vec::new();
    let mut previous = Hash::default();
    for position in 1..=u8::MAX {
        let mut record = record(position);
        record.hash = record.expected_hash(&ROOM, previous);
        previous = record.hash;
        records.push(record);
    }
    records
});

fn record(position: u8) -> Record {
    Record {
        position: position.into(),
        at: At::START.with_seq(position.into()),
        time: Time::from_micros(position.into()),
        actor: "ann".into(),
        command: format!("c{position}").into(),
        request: RequestDigest([position; 16]),
        cause: position.is_multiple_of(2).then(|| "timer:1@1".into()),
        commit_index: 0,
        commit_size: 1,
        cartridge_version: "1.0.0".into(),
        kind: "Set".into(),
        version: 1,
        entities: vec!["é\"".into()],
        data: "{}".into(),
        hash: Hash::default(),
        in_actor_index: false,
        personal: Vec::new(),
    }
}

fn parts(count: u8) -> (Vec<u8>, Vec<u8>) {
    pack_segment(&ROOM, &RECORDS[..count.into()]).unwrap()
}

/// The count, the length of the payloads in two bytes, and both parts.
fn packed_seed(count: u8) -> Vec<u8> {
    let (payloads, envelopes) = parts(count);
    let length = u16::try_from(payloads.len()).unwrap().to_le_bytes();
    [&[count][..], &length, &payloads, &envelopes].concat()
}

fn packed(input: &[u8]) -> bool {
    let &[count, low, high, ref parts @ ..] = input else {
        return false;
    };
    let length = u16::from_le_bytes([low, high]);
    let Some((payloads, envelopes)) = parts.split_at_checked(length.into()) else {
        return false;
    };
    segment(count.into(), payloads, envelopes)
}

/// The count, and the texts of both parts with a zero between.
fn unpacked_seed(count: u8) -> Vec<u8> {
    let (payloads, envelopes) = parts(count);
    let payloads = zstd::decode_all(&payloads[..]).unwrap();
    let envelopes = zstd::decode_all(&envelopes[..]).unwrap();
    [&[count][..], &payloads, &[0], &envelopes].concat()
}

fn unpacked(input: &[u8]) -> bool {
    let Some((&count, texts)) = input.split_first() else {
        return false;
    };
    let Some(zero) = texts.iter().position(|byte| *byte == 0) else {
        return false;
    };
    let payloads = zstd::bulk::compress(&texts[..zero], 1).unwrap();
    let envelopes = zstd::bulk::compress(&texts[zero + 1..], 1).unwrap();
    segment(count.into(), &payloads, &envelopes)
}

/// The last hash is kept whole, so a segment that passes holds the records that were packed.
fn segment(count: usize, payloads: &[u8], envelopes: &[u8]) -> bool {
    let read = |wanted| accepted(unpack_segment(&ROOM, count, payloads, envelopes, wanted));
    let last = count.saturating_sub(1)..count;
    if let Some(records) = read(last.clone()) {
        assert_eq!(records, RECORDS[last]);
    }

    let Some(records) = read(0..count) else {
        return false;
    };
    assert_eq!(records, RECORDS[..count]);
    true
}

fn bucket(input: &[u8]) -> bool {
    let (entries, _) = input.as_chunks::<ENTRY_BYTES>();
    let mut entries = entries.to_vec();
    entries.sort_unstable();
    assert_eq!(rewrite_bucket(input).concat(), entries.as_flattened());
    !entries.is_empty()
}
