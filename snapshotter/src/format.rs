//! A snapshot's bytes:
//!
//! | bytes | content |
//! |---|---|
//! | 32 | SHA-256 of the key and everything below |
//! | 32 | the fingerprint of the state's shape |
//! | 32 | the hash of the record that it was taken at |
//! | 16 | the length of the engine's archive, big-endian |
//! | … | the engine's state as rkyv, padded to 16 bytes; then the cartridge's |

use std::collections::BTreeMap;
use std::sync::Arc;

use rkyv::api::high::{HighDeserializer, HighSerializer, HighValidator};
use rkyv::bytecheck::CheckBytes;
use rkyv::rancor;
use rkyv::ser::allocator::ArenaHandle;
use rkyv::util::AlignedVec;
use roomlog_event_store::{
    At, Cartridge, Cartridges, Engine, Fold, Hash, Refusal, Result, Room, RoomKey, RoomState,
};
use roomlog_schemas::{Layout, Shape};
use sha2::{Digest, Sha256};

use crate::SnapshotKey;

const HEADER: usize = 112;

/// The part of a cartridge that snapshots need.
pub trait Snapshot: Fold + Shape + Archivable {
    /// Raise this whenever the state's shape changes, or a fold or upcaster gives old events another meaning.
    /// Snapshots of other versions are ignored, never converted.
    const SCHEMA_VERSION: u32;

    /// History files of this cartridge's rooms, usually `include_str!` of an export. `schema check` folds them to
    /// notice when old events come to mean something else.
    const FIXTURES: &'static [&'static str] = &[];
}

/// A type that derives rkyv's three traits. It stands for their long bounds.
pub trait Archivable: Sized {
    /// The type's rkyv bytes.
    fn archive(&self) -> Result<AlignedVec, rancor::Error>;

    /// Validates rkyv bytes and reads them.
    fn unarchive(bytes: &[u8]) -> Result<Self, rancor::Error>;
}

impl<T> Archivable for T
where
    T: rkyv::Archive
        + for<'a> rkyv::Serialize<HighSerializer<AlignedVec, ArenaHandle<'a>, rancor::Error>>,
    T::Archived: for<'a> CheckBytes<HighValidator<'a, rancor::Error>>
        + rkyv::Deserialize<T, HighDeserializer<rancor::Error>>,
{
    fn archive(&self) -> Result<AlignedVec, rancor::Error> {
        rkyv::to_bytes(self)
    }

    fn unarchive(bytes: &[u8]) -> Result<Self, rancor::Error> {
        rkyv::from_bytes(bytes)
    }
}

/// Why a snapshot was not used.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, thiserror::Error,
)]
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

/// What a snapshot holds. Only its shape is used.
#[derive(Shape)]
#[expect(dead_code, reason = "described, never built")]
struct Contents<C> {
    engine: Engine,
    state: C,
}

/// How one cartridge's snapshots are written and read by this binary.
#[derive(Clone, Debug)]
pub struct Format {
    cartridge: Cartridge,
    version: u32,
    layout: Arc<Layout>,
    fingerprint: [u8; 32],
    fixtures: &'static [&'static str],
    archive: fn(&RoomState) -> Result<AlignedVec, rancor::Error>,
    unarchive: fn(&Cartridge, &[u8], Engine, u64) -> Result<RoomState, rancor::Error>,
}

impl Format {
    /// The format of `C`.
    pub fn of<C: Snapshot>() -> Result<Self, Refusal> {
        let layout = Layout::of::<Contents<C>>();
        Ok(Self {
            cartridge: Cartridge::of::<C>()?,
            version: C::SCHEMA_VERSION,
            fingerprint: layout.fingerprint(),
            layout: Arc::new(layout),
            fixtures: C::FIXTURES,
            archive: |state| state.game::<C>().archive(),
            unarchive: |cartridge, bytes, engine, seq| {
                Ok(RoomState::resume(
                    cartridge,
                    C::unarchive(bytes)?,
                    engine,
                    seq,
                ))
            },
        })
    }

    /// The cartridge.
    pub fn cartridge(&self) -> &Cartridge {
        &self.cartridge
    }

    /// See [`Snapshot::SCHEMA_VERSION`].
    pub fn version(&self) -> u32 {
        self.version
    }

    /// The shape of the engine's state and the cartridge's.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The digest of that shape.
    pub fn fingerprint(&self) -> Hash {
        Hash(self.fingerprint)
    }

    /// See [`Snapshot::FIXTURES`].
    pub fn fixtures(&self) -> &'static [&'static str] {
        self.fixtures
    }

    /// A digest of all that a snapshot of `state` would hold. Two states are the same if their digests are.
    pub fn digest(&self, state: &RoomState) -> Result<Hash, Refusal> {
        let nowhere = SnapshotKey::new(
            RoomKey { part: 0, id: 0 },
            At::START.with_seq(state.seq()),
            0,
        );
        Ok(Hash::from_stored(
            &self.encode(nowhere, Hash::default(), state)?[..32],
        ))
    }

    pub(crate) fn same(&self, one: &RoomState, other: &RoomState) -> bool {
        matches!((self.digest(one), self.digest(other)), (Ok(one), Ok(other)) if one == other)
    }

    /// The snapshot of `state`, which is the one after the record with this hash.
    pub fn encode(
        &self,
        key: SnapshotKey,
        record: Hash,
        state: &RoomState,
    ) -> Result<AlignedVec, Refusal> {
        let archives =
            || Ok::<_, rancor::Error>((state.engine().archive()?, (self.archive)(state)?));
        let (engine, game) =
            Refusal::catch_panic(|| Ok(archives().map_err(|error| error.to_string())?))?;
        let game_start = HEADER + engine.len().next_multiple_of(16);
        let mut bytes = AlignedVec::with_capacity(game_start + game.len());
        for part in [
            &[0; 32][..],
            &self.fingerprint,
            &record.0,
            &(engine.len() as u128).to_be_bytes(),
            &engine,
        ] {
            bytes.extend_from_slice(part);
        }
        bytes.resize(game_start, 0);
        bytes.extend_from_slice(&game);
        let checksum = checksum(key, &bytes[32..]);
        bytes[..32].copy_from_slice(&checksum);
        Ok(bytes)
    }

    /// Reads a snapshot, if it is whole, has this shape, and was taken at the record with this hash.
    pub fn decode(
        &self,
        key: SnapshotKey,
        record: Hash,
        bytes: &AlignedVec,
    ) -> Result<RoomState, Flaw> {
        let (header, body) = bytes.split_at_checked(HEADER).ok_or(Flaw::Damaged)?;
        if header[..32] != checksum(key, &bytes[32..]) {
            return Err(Flaw::Damaged);
        } else if header[32..64] != self.fingerprint {
            return Err(Flaw::OtherShape);
        } else if header[64..96] != record.0 {
            return Err(Flaw::OtherHistory);
        }
        let read = || {
            let engine_length =
                usize::try_from(u128::from_be_bytes(header[96..].try_into().ok()?)).ok()?;
            let engine = Engine::unarchive(body.get(..engine_length)?).ok()?;
            (self.unarchive)(
                &self.cartridge,
                body.get(engine_length.next_multiple_of(16)..)?,
                engine,
                key.seq,
            )
            .ok()
        };
        // Reading runs a cartridge's own `Deserialize`.
        Refusal::catch_panic(|| Ok(read()))
            .ok()
            .flatten()
            .ok_or(Flaw::Damaged)
    }
}

/// Covers the key, so that bytes copied to another row are damaged there.
fn checksum(key: SnapshotKey, bytes: &[u8]) -> [u8; 32] {
    let numbers = [
        key.branch.room.id as u64,
        key.branch.number.into(),
        key.seq,
        key.schema_version.into(),
    ];
    Sha256::new()
        .chain_update(numbers.map(u64::to_be_bytes).as_flattened())
        .chain_update(bytes)
        .finalize()
        .into()
}

/// The cartridges that a binary has, each with its snapshot format.
#[derive(Clone, Debug, Default)]
pub struct Formats {
    cartridges: Cartridges,
    by_name: BTreeMap<&'static str, Format>,
}

impl Formats {
    /// Adds a cartridge.
    pub fn with<C: Snapshot>(mut self) -> Result<Self, Refusal> {
        let format = Format::of::<C>()?;
        self.cartridges.add(format.cartridge.clone())?;
        self.by_name.insert(C::NAME, format);
        Ok(self)
    }

    /// The cartridges.
    pub fn cartridges(&self) -> &Cartridges {
        &self.cartridges
    }

    /// The format of the cartridge with this name.
    pub fn get(&self, cartridge: &str) -> Result<&Format, Refusal> {
        Ok(&self.by_name[self.cartridges.get(cartridge)?.name()])
    }

    /// The format that a stored room needs.
    pub fn of(&self, room: &Room) -> Result<&Format> {
        Ok(&self.by_name[self.cartridges.of(room)?.name()])
    }

    /// All of them, by cartridge name.
    pub fn iter(&self) -> impl Iterator<Item = &Format> {
        self.by_name.values()
    }
}
