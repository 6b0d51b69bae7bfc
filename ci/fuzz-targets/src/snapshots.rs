//! Stored states, and what players remember of a map.

use roomlog_core::disclosure::Mask;
use roomlog_core::{At, Caller, Hash, RoomKey, RoomState};
use roomlog_event_store::Blob;
use roomlog_room_host::machine::fog_with_memory;
use roomlog_script::fuzzing::{json_of_snapshot, snapshot_of_json};
use roomlog_snapshotter::SnapshotKey;
use roomlog_snapshotter::format::{decode, digest, encode};
use sha2::{Digest, Sha256};

use crate::Target;
use crate::checks::accepted_by_rules;
use crate::input::{aligned, seeds, text};
use crate::samples::{STATES, STOCK};

pub const TARGETS: &[Target] = &[
    Target {
        name: "snapshot",
        seeds: || STATES.iter().map(snapshot_seed).collect(),
        run: snapshot,
    },
    Target {
        name: "script_snapshot",
        seeds: || seeds([&snapshot_of_json(SCRIPT_STATE).unwrap()[..]]),
        run: script_snapshot,
    },
    Target {
        name: "mask",
        seeds: || vec![mask_seed()],
        run: mask,
    },
    Target {
        name: "explored_cells",
        seeds: || vec![explored_seed(""), explored_seed(".2")],
        run: explored,
    },
];

const SCRIPT_STATE: &str = r#"{"a":[1.5,true,null],"7":{"b":"more than a short text holds"}}"#;

const CHECKSUM_BYTES: usize = 32;

/// The hash of the record that each snapshot is taken at.
const RECORD: Hash = Hash([1; 32]);

fn key() -> SnapshotKey {
    SnapshotKey::new(RoomKey { part: 0, id: 1 }, At::START, 1)
}

/// A snapshot without its checksum, which no fuzzer would hit upon.
fn snapshot_seed(state: &RoomState) -> Vec<u8> {
    encode(key(), RECORD, state).unwrap()[CHECKSUM_BYTES..].into()
}

fn with_checksum(rest: &[u8]) -> Vec<u8> {
    let key = key();
    let numbers = [
        key.branch.room.id.cast_unsigned(),
        key.branch.number.into(),
        key.seq,
        key.schema_version.into(),
    ];
    let checksum = Sha256::new()
        .chain_update(numbers.map(u64::to_be_bytes).as_flattened())
        .chain_update(rest)
        .finalize();
    [&checksum[..], rest].concat()
}

fn snapshot(input: &[u8]) -> bool {
    let bytes = aligned(&with_checksum(input));
    let mut cartridges = STOCK.iter().map(|stock| &stock.cartridge);
    let read = cartridges.find_map(|cartridge| decode(cartridge, key(), RECORD, &bytes).ok());
    let Some(state) = read else {
        return false;
    };

    let written = encode(key(), RECORD, &state).unwrap();
    let again = decode(state.cartridge(), key(), RECORD, &written).unwrap();
    assert_eq!(digest(&again), digest(&state));
    true
}

fn script_snapshot(input: &[u8]) -> bool {
    // Nobody is shown the refusal: a snapshot that fails is only called damaged.
    let Ok(json) = json_of_snapshot(&aligned(input)) else {
        return false;
    };
    let written = snapshot_of_json(&json).unwrap();
    assert_eq!(json_of_snapshot(&written), Ok(json));
    true
}

fn mask_seed() -> Vec<u8> {
    Mask::from_iter([(0, 0), (17, 3), (u16::MAX, u16::MAX)]).to_bytes()
}

fn mask(input: &[u8]) -> bool {
    let mask = Mask::from_bytes(input);
    assert_eq!(Mask::from_bytes(&mask.to_bytes()), mask);
    assert_eq!(Mask::from_iter(mask.cells()), mask);
    !mask.is_empty()
}

/// The end of a blob's kind on a line, and then its bytes.
fn explored_seed(scene: &str) -> Vec<u8> {
    let mask = mask_seed();
    let length = u32::try_from(mask.len()).unwrap().to_le_bytes();
    [scene.as_bytes(), b"\n", &length, &mask, &mask].concat()
}

fn explored(input: &[u8]) -> bool {
    let Some(end) = input.iter().position(|byte| *byte == b'\n') else {
        return false;
    };
    let blob = Blob {
        kind: format!("roomlog.explored{}", text(&input[..end])),
        key: "ann".into(),
        bytes: input[end + 1..].into(),
    };
    let has_fog = |state: &&RoomState| state.sight().unwrap().is_some();
    let state = STATES.iter().find(has_fog).expect("a fixture has a map");

    let fog = fog_with_memory(state, &Caller::player("ann"), vec![blob], 1 << 20);
    let fog = accepted_by_rules(fog).flatten();
    fog.is_some_and(|fog| !fog.explored.is_empty())
}
