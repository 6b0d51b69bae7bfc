//! What an author implements to define a read model.

use roomlog_core::{At, Cartridge, Entry, Head, Refusal};
use roomlog_sdk::{Chains, Fold, decode_event, event_chains};
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::rows::Rows;

/// A read model: keyed rows, each of which belongs to one room and follows from that room's records
/// alone.
///
/// The code must be pure, because the engine may run it more than once for a record.
pub trait Projection: 'static {
    /// Lower-case letters, digits and underscores.
    const NAME: &'static str;

    /// Raise this when the rows' shape, indexes or meaning changes. Each version has rows of its
    /// own.
    const VERSION: u32 = 1;

    /// Which records it sees.
    const FOLLOWS: Follows = Follows::Timeline;

    /// Up to four of the row's fields to query by, each of which holds text, a number, a time or a
    /// boolean. `"day,best_ms"` orders by the second field within each value of the first.
    const INDEXES: &'static [&'static str] = &[];

    /// The cartridge whose rooms it reads, or [`AnyRoom`].
    type Source: Source;

    /// A struct with named fields. `room` and `key` are taken: queries add them.
    type Row: Clone + Serialize + DeserializeOwned + JsonSchema + Send;

    /// Changes the room's rows by one event, already upcast. An error or a panic parks the room.
    fn project(
        event: <Self::Source as Source>::Event,
        record: &Entry,
        rows: &mut Rows<Self::Row>,
    ) -> Result<(), Refusal>;

    /// Changes the room's rows by a checkout of `to`. Only a journal projection sees checkouts.
    fn checkout(_to: At, _record: &Entry, _rows: &mut Rows<Self::Row>) -> Result<(), Refusal> {
        Ok(())
    }
}

/// Which of a room's records a projection sees.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Follows {
    /// The current lineage. After a checkout the engine takes back what was undone.
    Timeline,
    /// Every record in the order stored, abandoned ones too.
    Journal,
}

impl Follows {
    /// The number of records that lead to a head.
    pub(crate) fn count_at(self, head: &Head) -> u64 {
        match self {
            Self::Timeline => head.at.seq,
            Self::Journal => head.position,
        }
    }
}

/// Whose events a projection reads: any cartridge, or [`AnyRoom`].
pub trait Source {
    /// What it makes of a stored event.
    type Event;

    /// The name of the cartridge; none for all of them.
    const CARTRIDGE: Option<&'static str>;

    /// That cartridge's upcasters, for a test that has no registry.
    fn upcasters() -> Result<Option<Chains>, Refusal>;

    /// Decodes a current-version event; none for one that projections do not see.
    fn decode(kind: &str, data: &str) -> Result<Option<Self::Event>, Refusal>;
}

impl<C: Fold> Source for C {
    type Event = C::Event;

    const CARTRIDGE: Option<&'static str> = Some(C::NAME);

    fn upcasters() -> Result<Option<Chains>, Refusal> {
        event_chains::<C>()
            .map(Some)
            .map_err(|fault| Cartridge::faulty(C::NAME, fault))
    }

    fn decode(kind: &str, data: &str) -> Result<Option<C::Event>, Refusal> {
        decode_event::<C>(kind, data)
    }
}

/// Rooms of every cartridge. Each stored event is seen once, as its record, neither upcast nor
/// decoded.
#[derive(Debug)]
pub enum AnyRoom {}

impl Source for AnyRoom {
    type Event = ();

    const CARTRIDGE: Option<&'static str> = None;

    fn upcasters() -> Result<Option<Chains>, Refusal> {
        Ok(None)
    }

    fn decode(_: &str, _: &str) -> Result<Option<()>, Refusal> {
        Ok(Some(()))
    }
}
