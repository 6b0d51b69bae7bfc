//! A connection's token, which its client may replace before it expires.

use std::sync::Arc;

use axum::http::request::Parts;
use axum::http::{HeaderValue, Request};
use roomlog_core::{Code, Refusal};
use roomlog_room_host::Rejection;
use tokio::sync::watch;

use crate::server::auth::identity::{Identity, wall_clock};
use crate::server::sign_in::SignIn;

/// Cheap to clone.
#[derive(Clone)]
pub(super) struct Credentials {
    sign_in: Arc<SignIn>,
    /// The request that opened the connection. An `Authenticate` may go by it.
    request: Arc<Parts>,
    identity: watch::Sender<Identity>,
}

impl Credentials {
    pub fn new<B>(sign_in: Arc<SignIn>, request: &Request<B>, identity: Identity) -> Self {
        Self {
            sign_in,
            request: Arc::new(deep_copy(request)),
            identity: watch::Sender::new(identity),
        }
    }

    pub fn identity(&self) -> Identity {
        self.identity.borrow().clone()
    }

    pub fn expires_in_ms(&self) -> Option<u64> {
        let expires = self.identity.borrow().expires?;
        Some(expires.since(wall_clock()).as_millis() as u64)
    }

    /// Resolves when the latest token runs out.
    pub async fn expiry(&self) {
        let mut renewals = self.identity.subscribe();
        loop {
            let identity = renewals.borrow_and_update().clone();
            tokio::select! {
                biased;
                _ = renewals.changed() => {}
                () = identity.expiry() => return,
            }
        }
    }

    /// After a refusal, the old token still holds.
    pub async fn renew(&self, token: &str, room: &str) -> Result<(), Rejection> {
        let fresh = self
            .sign_in
            .authenticator
            .identify(Some(token), &self.request)
            .await?;
        fresh.check_room(room)?;

        let current = self.identity();
        if fresh.actor != current.actor || fresh.access != current.access {
            let message = "that token is of another actor or role: connect again with it";
            return Err(Refusal::new(Code::Forbidden, message).into());
        }
        self.identity.send_replace(fresh);
        Ok(())
    }
}

/// A plain clone would keep all of the connection's read buffer for as long as the socket is open.
fn deep_copy<B>(request: &Request<B>) -> Parts {
    let (mut copy, ()) = Request::new(()).into_parts();
    copy.uri = request.uri().to_string().parse().unwrap_or_default();
    copy.extensions = request.extensions().clone();
    for (name, value) in request.headers() {
        if let Ok(value) = HeaderValue::from_bytes(value.as_bytes()) {
            copy.headers.append(name, value);
        }
    }
    copy
}
