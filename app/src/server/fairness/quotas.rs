//! How often an actor may ask, and how much they may hold at once.

use std::num::NonZeroU32;
use std::sync::{Arc, Mutex};

use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use roomlog_core::Code;
use roomlog_room_host::Rejection;
use smol_str::SmolStr;
use tokio::time::Instant;

use super::allowance::{Allowance, Share};
use crate::server::auth::identity::Identity;
use crate::server::limits;
use crate::server::options::ServerOptions;

/// An actor may send this many seconds' worth of requests at once.
const BURST_SECONDS: NonZeroU32 = NonZeroU32::new(10).expect("it is not zero");

const UNLIMITED: usize = usize::MAX;

pub(crate) struct Quotas {
    rates: DefaultKeyedRateLimiter<SmolStr>,
    /// When `rates` last forgot the actors who had been idle.
    pruned: Mutex<Instant>,
    requests: Arc<Allowance>,
    connections: Arc<Allowance>,
    streams: Arc<Allowance>,
    bytes: Arc<Allowance>,
}

/// An event stream counts among its actor's connections, and among the server's streams.
pub(crate) struct StreamShare {
    _connection: Share,
    _stream: Share,
}

impl Quotas {
    pub fn new(options: &ServerOptions, message_limit: usize) -> Self {
        let rate = options.requests_a_second;
        let burst = rate.saturating_mul(BURST_SECONDS);
        let requests_an_actor = limits::LEAST_REQUESTS_AN_ACTOR.max(rate.get() as usize);
        let bytes_an_actor = limits::HELD_BYTES_AN_ACTOR.max(message_limit);

        Self {
            rates: RateLimiter::keyed(Quota::per_second(rate).allow_burst(burst)),
            pruned: Mutex::new(Instant::now()),
            requests: Allowance::new("requests under way", requests_an_actor, UNLIMITED),
            connections: Allowance::new(
                "connections open",
                options.connections_an_actor,
                UNLIMITED,
            ),
            streams: Allowance::new("event streams open", UNLIMITED, limits::STREAMS),
            bytes: Allowance::new(
                "large requests and answers under way",
                bytes_an_actor,
                limits::HELD_BYTES,
            ),
        }
    }

    pub fn count_request(&self, identity: &Identity) -> Result<(), Rejection> {
        self.forget_idle_actors();
        self.rates
            .check_key(&identity.actor)
            .map_err(|_| Rejection::soon(Code::RateLimited, "you are sending too much"))
    }

    /// This goes through every actor, so it is done by the clock and not for each request.
    fn forget_idle_actors(&self) {
        let mut pruned = self.pruned.lock().expect("pruning does not panic");
        if pruned.elapsed().as_secs() >= BURST_SECONDS.get().into() {
            *pruned = Instant::now();
            self.rates.retain_recent();
            self.rates.shrink_to_fit();
        }
    }

    pub fn begin_request(&self, identity: &Identity) -> Result<Share, Rejection> {
        self.requests.take(&identity.actor, 1)
    }

    pub fn hold_bytes(&self, identity: &Identity, bytes: usize) -> Result<Share, Rejection> {
        self.bytes.take(&identity.actor, bytes)
    }

    pub fn open_connection(&self, identity: &Identity) -> Result<Share, Rejection> {
        self.connections.take(&identity.actor, 1)
    }

    pub fn open_stream(&self, identity: &Identity) -> Result<StreamShare, Rejection> {
        Ok(StreamShare {
            _connection: self.open_connection(identity)?,
            _stream: self.streams.take(&identity.actor, 1)?,
        })
    }
}
