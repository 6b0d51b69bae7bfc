//! Who is asking, whether they may, and how often.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::sync::{Arc, Mutex};

use axum::http::request::Parts;
use futures_util::future::BoxFuture;
use governor::{DefaultKeyedRateLimiter, Quota};
use roomlog_event_store::{Refusal, Time, check_name};
use roomlog_room_host::{Caller, Rejection, Role};
use smol_str::SmolStr;

use super::ServerOptions;

/// The limiter forgets idle actors once it knows this many.
const ACTORS_REMEMBERED: usize = 100_000;

/// What a token allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize, clap::ValueEnum)]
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
        Caller { actor: self.actor.clone(), role: if self.access == Access::Gm { Role::Gm } else { Role::Player } }
    }

    pub(super) fn check_room(&self, room: &str) -> Result<(), Refusal> {
        match self.room.as_ref().is_none_or(|own| own == room) {
            true => Ok(()),
            false => Err(Refusal::new("Forbidden", "this token is for another room")),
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
            Some(expires) => tokio::time::sleep(expires.since(Time::now())).await,
            None => std::future::pending().await,
        }
    }
}

/// Says who is behind a request. [`Tokens`](super::Tokens) is the stock one.
pub trait Authenticate: Send + Sync + 'static {
    /// `token` is the request's bearer token or WebSocket subprotocol, if it has one. An error is the reason that the
    /// client is given with its 401.
    fn identify(&self, token: Option<&str>, request: &Parts) -> impl Future<Output = Result<Identity, String>> + Send;
}

trait ErasedAuthenticate: Send + Sync {
    fn identify<'a>(&'a self, token: Option<&'a str>, request: &'a Parts) -> BoxFuture<'a, Result<Identity, String>>;
}

impl<A: Authenticate> ErasedAuthenticate for A {
    fn identify<'a>(&'a self, token: Option<&'a str>, request: &'a Parts) -> BoxFuture<'a, Result<Identity, String>> {
        Box::pin(Authenticate::identify(self, token, request))
    }
}

/// What every guarded request passes through.
pub(super) struct Gate {
    authenticate: Box<dyn ErasedAuthenticate>,
    requests: DefaultKeyedRateLimiter<SmolStr>,
    connections: Mutex<HashMap<SmolStr, usize>>,
    connections_an_actor: usize,
}

/// One of an actor's open connections.
pub(super) struct Seat(Arc<Gate>, SmolStr);

impl Gate {
    pub fn new(authenticate: impl Authenticate, options: &ServerOptions) -> Self {
        let burst = options.requests_a_second.saturating_mul(NonZeroU32::new(10).expect("it is not zero"));
        Self {
            authenticate: Box::new(authenticate),
            requests: governor::RateLimiter::keyed(Quota::per_second(options.requests_a_second).allow_burst(burst)),
            connections: Mutex::default(),
            connections_an_actor: options.connections_an_actor,
        }
    }

    pub async fn identify(&self, token: Option<&str>, request: &Parts) -> Result<Identity, Refusal> {
        let unknown = |reason: &dyn std::fmt::Display| Refusal::new("Unauthenticated", reason);
        let identity = self.authenticate.identify(token, request).await.map_err(|reason| unknown(&reason))?;
        check_name("actor", &identity.actor).map(|()| identity).map_err(|invalid| unknown(&invalid))
    }

    pub fn count_request(&self, identity: &Identity) -> Result<(), Rejection> {
        if self.requests.len() > ACTORS_REMEMBERED {
            self.requests.retain_recent();
        }
        self.requests.check_key(&identity.actor).map_err(|_| Rejection::soon("RateLimited", "you are sending too much"))
    }

    pub fn seat(self: &Arc<Self>, identity: &Identity) -> Result<Seat, Rejection> {
        let mut connections = self.connections.lock().expect("counting does not panic");
        let open = connections.entry(identity.actor.clone()).or_default();
        if *open >= self.connections_an_actor {
            return Err(Rejection::soon("RateLimited", "you have too many connections open"));
        }
        *open += 1;
        Ok(Seat(self.clone(), identity.actor.clone()))
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let mut connections = self.0.connections.lock().expect("counting does not panic");
        if let Some(open) = connections.remove(&self.1).filter(|open| *open > 1) {
            connections.insert(self.1.clone(), open - 1);
        }
    }
}
