//! Who is asking, whether they may, and how often.

use std::num::NonZeroU32;
use std::sync::{Arc, Mutex};

use axum::http::request::Parts;
use futures_util::future::BoxFuture;
use governor::{DefaultKeyedRateLimiter, Quota};
use roomlog_core::Code;
use roomlog_core::ENGINE_ACTOR;
use roomlog_core::{Caller, Role};
use roomlog_core::{Refusal, Time, check_name};
use roomlog_room_host::Rejection;
use smol_str::SmolStr;
use tokio::time::Instant;

use super::allowance::{Allowance, Share};
use super::{ServerOptions, limits};

/// An actor may send this many seconds' worth of requests at once.
const BURST_SECONDS: NonZeroU32 = NonZeroU32::new(10).expect("it is not zero");

/// The time that tokens go by.
#[expect(
    clippy::disallowed_methods,
    reason = "a token's issuer sets its times by a wall clock, and knows no database"
)]
pub(crate) fn wall_clock() -> Time {
    Time::now()
}

/// Refuses an actor that the journal would refuse, or whose records would pass for the host's own.
pub(super) fn check_actor(actor: &str) -> Result<(), Refusal> {
    check_name("actor", actor)?;
    if actor == ENGINE_ACTOR {
        return Err(Refusal::invalid(format_args!(
            "the actor {actor:?} is reserved for the host itself"
        )));
    }
    Ok(())
}

/// What a token allows.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize, clap::ValueEnum,
)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    /// View, command and connect
    Player,
    /// Also create rooms and check out
    Gm,
    /// Read events and read models
    Auditor,
    /// Also change releases
    Operator,
}

/// Who is asking.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    /// Their opaque id. It is stored with what they do, for good.
    pub actor: SmolStr,
    /// What they may do.
    pub access: Access,
    /// The only room that they may do it in.
    pub room: Option<SmolStr>,
    /// When their open connections are closed.
    pub expires: Option<Time>,
}

impl Identity {
    /// Their seat at a table. Routes for auditors do not ask.
    pub(super) fn caller(&self) -> Caller {
        Caller {
            actor: self.actor.clone(),
            role: if self.access == Access::Gm {
                Role::Gm
            } else {
                Role::Player
            },
        }
    }

    pub(super) fn check_room(&self, room: &str) -> Result<(), Refusal> {
        match self.room.as_ref().is_none_or(|own| own == room) {
            true => Ok(()),
            false => Err(Refusal::new(
                Code::Forbidden,
                "this token is for another room",
            )),
        }
    }

    /// The room that a query is to be about: a token's own, if it has one and the query names none.
    pub(super) fn confine(&self, asked: Option<String>) -> Result<Option<String>, Refusal> {
        asked.iter().try_for_each(|room| self.check_room(room))?;
        Ok(asked.or(self.room.as_ref().map(ToString::to_string)))
    }

    /// Resolves when the identity runs out.
    pub(super) async fn expiry(&self) {
        match self.expires {
            Some(expires) => tokio::time::sleep(expires.since(wall_clock())).await,
            None => std::future::pending().await,
        }
    }
}

/// Says who is behind a request. [`Tokens`](super::Tokens) is the stock one.
pub trait Authenticate: Send + Sync + 'static {
    /// `token` is the request's bearer token, WebSocket subprotocol or event stream's cookie, if it has one. An error
    /// is the reason that the client is given with its 401.
    fn identify(
        &self,
        token: Option<&str>,
        request: &Parts,
    ) -> impl Future<Output = Result<Identity, String>> + Send;
}

trait ErasedAuthenticate: Send + Sync {
    fn identify<'a>(
        &'a self,
        token: Option<&'a str>,
        request: &'a Parts,
    ) -> BoxFuture<'a, Result<Identity, String>>;
}

impl<A: Authenticate> ErasedAuthenticate for A {
    fn identify<'a>(
        &'a self,
        token: Option<&'a str>,
        request: &'a Parts,
    ) -> BoxFuture<'a, Result<Identity, String>> {
        Box::pin(Authenticate::identify(self, token, request))
    }
}

/// What every guarded request passes through.
pub(super) struct Gate {
    authenticate: Box<dyn ErasedAuthenticate>,
    rates: DefaultKeyedRateLimiter<SmolStr>,
    /// When `rates` last forgot the actors who had been idle.
    pruned: Mutex<Instant>,
    requests: Arc<Allowance>,
    connections: Arc<Allowance>,
    streams: Arc<Allowance>,
    bytes: Arc<Allowance>,
}

/// One of an actor's open connections.
pub(super) type Seat = Share;

impl Gate {
    pub fn new(
        authenticate: impl Authenticate,
        options: &ServerOptions,
        message_limit: usize,
    ) -> Self {
        let rate = options.requests_a_second;
        let requests_an_actor = limits::LEAST_REQUESTS_AN_ACTOR.max(rate.get() as usize);
        let bytes_an_actor = limits::HELD_BYTES_AN_ACTOR.max(message_limit);
        Self {
            authenticate: Box::new(authenticate),
            rates: governor::RateLimiter::keyed(
                Quota::per_second(rate).allow_burst(rate.saturating_mul(BURST_SECONDS)),
            ),
            pruned: Mutex::new(Instant::now()),
            requests: Allowance::new("requests under way", requests_an_actor, usize::MAX),
            connections: Allowance::new(
                "connections open",
                options.connections_an_actor,
                usize::MAX,
            ),
            streams: Allowance::new("event streams open", usize::MAX, limits::STREAMS),
            bytes: Allowance::new(
                "large requests and answers under way",
                bytes_an_actor,
                limits::HELD_BYTES,
            ),
        }
    }

    pub async fn identify(
        &self,
        token: Option<&str>,
        request: &Parts,
    ) -> Result<Identity, Refusal> {
        let identity = self.authenticate.identify(token, request).await;
        let identity = identity.map_err(|reason| Refusal::new(Code::Unauthenticated, reason))?;
        check_actor(&identity.actor).map_err(|fault| Refusal::new(Code::Unauthenticated, fault))?;
        if identity
            .expires
            .is_some_and(|expires| expires <= wall_clock())
        {
            return Err(Refusal::new(Code::Unauthenticated, "the token has expired"));
        }
        Ok(identity)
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

    pub fn seat(&self, identity: &Identity) -> Result<Seat, Rejection> {
        self.connections.take(&identity.actor, 1)
    }

    /// A seat, and one of the server's places for an event stream.
    pub fn stream_seat(&self, identity: &Identity) -> Result<[Share; 2], Rejection> {
        Ok([self.seat(identity)?, self.streams.take(&identity.actor, 1)?])
    }
}
