//! A snapshot's bytes:
//!
//! | bytes | content |
//! |---|---|
//! | 32 | SHA-256 of the key and everything below |
//! | 32 | the fingerprint of the state's shape |
//! | 32 | the hash of the record that it was taken at |
//! | 16 | the length of the engine's archive, big-endian |
//! | … | the engine's state as rkyv, padded to 16 bytes; then the cartridge's |

use std::ops::Range;

use rkyv::rancor;
use rkyv::util::AlignedVec;
use roomlog_core::{Cartridge, Engine, Hash, Refusal, RoomState};
use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::key::SnapshotKey;

const CHECKSUM: Range<usize> = 0..32;
const FINGERPRINT: Range<usize> = 32..64;
const RECORD: Range<usize> = 64..96;
const ENGINE_LENGTH: Range<usize> = 96..112;
const HEADER: usize = ENGINE_LENGTH.end;

/// What rkyv needs each archive to start at.
const ALIGNMENT: usize = 16;

/// Why a snapshot was not used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum Flaw {
    /// Its bytes are not the ones that were written.
    #[error("it is damaged")]
    Damaged,
    /// It was written by a binary whose state has another shape under the same version.
    #[error("it has another shape under the same schema version")]
    OtherShape,
    /// The journal has another record at its address, as after a restore.
    #[error("it was taken in another history")]
    OtherHistory,
}

/// A digest of what the events so far have come to: the game's state and the timers. It does not
/// depend on which version of the rules wrote them.
pub fn digest(state: &RoomState) -> Result<Hash, Refusal> {
    let timers = rkyv::to_bytes::<rancor::Error>(state.engine().timers());
    let timers = timers.map_err(|error| error.to_string())?;

    let mut hasher = Sha256::new();
    hasher.update(state.cartridge().snapshot_format().fingerprint().0);
    hasher.update(state.seq().to_be_bytes());
    hasher.update(Sha256::digest(timers));
    hasher.update(state.snapshot()?);
    Ok(Hash(hasher.finalize().into()))
}

/// A state that cannot be encoded is the same as no other.
pub(crate) fn same_state(one: &RoomState, other: &RoomState) -> bool {
    match (digest(one), digest(other)) {
        (Ok(ours), Ok(theirs)) => ours == theirs && one.engine() == other.engine(),
        _ => false,
    }
}

/// The snapshot of `state`, which is the one after the record with this hash.
pub fn encode(key: SnapshotKey, record: Hash, state: &RoomState) -> Result<AlignedVec, Refusal> {
    let engine =
        rkyv::to_bytes::<rancor::Error>(state.engine()).map_err(|error| error.to_string())?;
    let game = state.snapshot()?;
    let game_start = HEADER + engine.len().next_multiple_of(ALIGNMENT);

    let mut bytes = AlignedVec::with_capacity(game_start + game.len());
    bytes.resize(HEADER, 0);
    bytes[FINGERPRINT].copy_from_slice(&state.cartridge().snapshot_format().fingerprint().0);
    bytes[RECORD].copy_from_slice(&record.0);
    bytes[ENGINE_LENGTH].copy_from_slice(&(engine.len() as u128).to_be_bytes());
    bytes.extend_from_slice(&engine);
    bytes.resize(game_start, 0);
    bytes.extend_from_slice(&game);

    let checksum = checksum(key, &bytes[CHECKSUM.end..]);
    bytes[CHECKSUM].copy_from_slice(&checksum);
    Ok(bytes)
}

/// Reads a snapshot, if it is whole, has the cartridge's shape, and was taken at the record with
/// this hash.
pub fn decode(
    cartridge: &Cartridge,
    key: SnapshotKey,
    record: Hash,
    bytes: &AlignedVec,
) -> Result<RoomState, Flaw> {
    if bytes.len() < HEADER || bytes[CHECKSUM] != checksum(key, &bytes[CHECKSUM.end..]) {
        return Err(Flaw::Damaged);
    }
    if bytes[FINGERPRINT] != cartridge.snapshot_format().fingerprint().0 {
        return Err(Flaw::OtherShape);
    }
    if bytes[RECORD] != record.0 {
        return Err(Flaw::OtherHistory);
    }
    read_state(cartridge, key.seq, bytes).ok_or(Flaw::Damaged)
}

fn read_state(cartridge: &Cartridge, seq: u64, bytes: &[u8]) -> Option<RoomState> {
    let engine_length = u128::from_be_bytes(bytes[ENGINE_LENGTH].try_into().ok()?);
    let engine_length = usize::try_from(engine_length).ok()?;
    let body = &bytes[HEADER..];
    let engine = rkyv::from_bytes::<Engine, rancor::Error>(body.get(..engine_length)?).ok()?;
    let game = body.get(engine_length.next_multiple_of(ALIGNMENT)..)?;
    RoomState::restore(cartridge, game, engine, seq).ok()
}

/// Covers the key, so that bytes copied to another row are damaged there.
fn checksum(key: SnapshotKey, bytes: &[u8]) -> [u8; 32] {
    let numbers = [
        key.branch.room.id as u64,
        key.branch.number.into(),
        key.seq,
        key.schema_version.into(),
    ];

    let mut hasher = Sha256::new();
    for number in numbers {
        hasher.update(number.to_be_bytes());
    }
    hasher.update(bytes);
    hasher.finalize().into()
}
