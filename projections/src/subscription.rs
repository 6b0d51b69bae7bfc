//! What an author implements to act on events elsewhere.

use std::error::Error;

use roomlog_core::{At, Record};

use crate::projection::Source;

/// A consumer for side effects and other services. It gets every record that is stored after it
/// first ran, at least once.
///
/// A room's records come in journal order, abandoned ones too. Rebuilding a projection never
/// delivers them again, but a crash or a takeover may: make the effect idempotent, by the room and
/// `record.position`.
pub trait Subscription: Send + Sync + 'static {
    /// Names its checkpoints. Lower-case letters, digits and underscores, and no projection's name.
    const NAME: &'static str;

    /// The cartridge whose rooms it follows, or [`AnyRoom`](crate::AnyRoom).
    type Source: Source<Event: Send>;

    /// Where it begins, the first time that it runs on a database.
    fn start(&self) -> Start {
        Start::Now
    }

    /// Acts on one event, already upcast. An error, a panic or ten seconds' silence parks the room,
    /// to be tried again.
    fn handle(
        &self,
        event: <Self::Source as Source>::Event,
        delivery: Delivery<'_>,
    ) -> impl Future<Output = Result<(), Box<dyn Error + Send + Sync>>> + Send;

    /// Acts on a checkout of `to`.
    fn checkout(
        &self,
        _to: At,
        _delivery: Delivery<'_>,
    ) -> impl Future<Output = Result<(), Box<dyn Error + Send + Sync>>> + Send {
        async { Ok(()) }
    }
}

/// Where a new subscription begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    /// With the records that are stored from now on.
    Now,
    /// With the first record of every room.
    Beginning,
}

/// Where an event came from.
#[derive(Clone, Copy, Debug)]
pub struct Delivery<'a> {
    /// The room's name.
    pub room: &'a str,
    /// Its cartridge's.
    pub cartridge: &'a str,
    /// The stored record.
    pub record: &'a Record,
    /// False if a checkout has undone it since. A later one may bring it back, and it is not
    /// delivered again then.
    pub is_on_timeline: bool,
}
