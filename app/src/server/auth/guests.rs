//! Anonymous players.

use std::num::NonZeroU32;
use std::time::Duration;

use axum::http::HeaderName;

use super::identity::{Access, Identity};
use super::tokens::Tokens;

const ACTOR_PREFIX: &str = "guest:";

/// How guests get their tokens, at `POST /v1/guests`.
#[derive(Clone, Debug)]
pub struct Guests {
    /// What signs and checks them.
    pub tokens: Tokens,
    /// How long one is good for. Until then its holder can exchange it for a fresh one.
    pub lifetime: Duration,
    /// New guests that one address may ask for in a minute.
    pub a_minute: NonZeroU32,
    /// Behind a proxy: the header in which it puts the client's address last.
    pub address_header: Option<HeaderName>,
}

impl Guests {
    /// Enough for a classroom that shares an address.
    pub(crate) const A_MINUTE: NonZeroU32 = NonZeroU32::new(60).expect("it is not zero");

    /// The defaults, with these tokens.
    pub fn new(tokens: Tokens) -> Self {
        Self {
            tokens,
            lifetime: Duration::from_secs(30 * 24 * 3600),
            a_minute: Self::A_MINUTE,
            address_header: None,
        }
    }
}

pub(crate) fn new_guest() -> String {
    format!("{ACTOR_PREFIX}{}", hex::encode(rand::random::<[u8; 12]>()))
}

pub(crate) fn is_guest(identity: &Identity) -> bool {
    identity.access == Access::Visitor && identity.actor.starts_with(ACTOR_PREFIX)
}
