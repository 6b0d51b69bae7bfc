//! How often one address may ask for a new guest. Each guest has quotas of their own.

use std::net::{IpAddr, Ipv6Addr, SocketAddr};
use std::sync::Mutex;
use std::time::Duration;

use axum::extract::ConnectInfo;
use axum::http::HeaderName;
use axum::http::request::Parts;
use governor::clock::Clock;
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use roomlog_core::{Code, Refusal};
use roomlog_room_host::Rejection;
use tokio::time::Instant;

use crate::server::auth::guests::Guests;
use crate::server::headers::list_items;

/// Addresses that are remembered at once. Past this, nobody new gets a token for a while.
const MOST_ADDRESSES: usize = 100_000;

const PRUNE_EVERY: Duration = Duration::from_secs(10);

pub(crate) struct GuestRate {
    /// Requests whose address is unknown share one limit.
    by_address: DefaultKeyedRateLimiter<Option<IpAddr>>,
    address_header: Option<HeaderName>,
    pruned: Mutex<Instant>,
}

impl GuestRate {
    pub fn new(guests: &Guests) -> Self {
        Self {
            by_address: RateLimiter::keyed(Quota::per_minute(guests.a_minute)),
            address_header: guests.address_header.clone(),
            pruned: Mutex::new(Instant::now()),
        }
    }

    pub fn count(&self, request: &Parts) -> Result<(), Rejection> {
        self.forget_idle_addresses();
        if self.by_address.len() >= MOST_ADDRESSES {
            return Err(Rejection::soon(
                Code::Overloaded,
                "this host has too many new guests",
            ));
        }

        let address = self.address_of(request).map(subscriber);
        self.by_address.check_key(&address).map_err(|limited| {
            let message = "too many new guests have come from your address";
            let wait = limited.wait_time_from(self.by_address.clock().now());
            Rejection::Later(Refusal::new(Code::RateLimited, message), wait)
        })
    }

    fn address_of(&self, request: &Parts) -> Option<IpAddr> {
        let Some(name) = &self.address_header else {
            let ConnectInfo(peer) = request.extensions.get::<ConnectInfo<SocketAddr>>()?;
            return Some(peer.ip());
        };
        // Whatever comes before the proxy's own entry is the client's to make up.
        let last = list_items(&request.headers, name.clone()).last()?;
        let with_port = || Some(last.parse::<SocketAddr>().ok()?.ip());
        last.parse().ok().or_else(with_port)
    }

    fn forget_idle_addresses(&self) {
        let mut pruned = self.pruned.lock().expect("pruning does not panic");
        if pruned.elapsed() >= PRUNE_EVERY {
            *pruned = Instant::now();
            self.by_address.retain_recent();
            self.by_address.shrink_to_fit();
        }
    }
}

/// One subscriber to IPv6 has all the addresses that share their first 64 bits.
fn subscriber(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        v4 => v4,
    }
}
