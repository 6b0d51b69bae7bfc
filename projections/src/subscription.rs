//! What an author implements to act on events elsewhere.

use std::error::Error;

use roomlog_core::{At, Record};

use crate::projection::Source;

/// A consumer for side effects and other services. It gets every record, from the start of history,
/// at least once.
///
/// A room's records come in journal order, abandoned ones too. Rebuilding a projection never
/// delivers them again, but a crash or a takeover may: make the effect idempotent, by the room and
/// `record.position`.
pub trait Subscription: Send + Sync + 'static {
    /// Names its checkpoints. Lower-case letters, digits and underscores, and no projection's name.
    const NAME: &'static str;

    /// The cartridge whose rooms it follows, or [`AnyRoom`](crate::AnyRoom).
    type Source: Source<Event: Send>;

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

/// Where an event came from.
#[derive(Clone, Copy, Debug)]
pub struct Delivery<'a> {
    /// The room's name.
    pub room: &'a str,
    /// The stored record.
    pub record: &'a Record,
}
