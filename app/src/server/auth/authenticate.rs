//! From a request to an identity.

use std::fmt;
use std::sync::Arc;

use axum::http::request::Parts;
use futures_util::future::BoxFuture;
use roomlog_core::{Code, Refusal};
use roomlog_room_host::Rejection;

use super::guests::is_guest;
use super::identity::{Identity, check_actor, token_expired, wall_clock};
use super::jwt::Jwt;
use super::provider::Provider;
use super::tokens::Tokens;

/// Says who is behind a request. [`Tokens`](crate::server::Tokens) is the stock one.
pub trait Authenticate: Send + Sync + 'static {
    /// `token` is the request's bearer token, WebSocket subprotocol or event stream's cookie, if it
    /// has one. An error is the reason that the client is given with its 401.
    fn identify(
        &self,
        token: Option<&str>,
        request: &Parts,
    ) -> impl Future<Output = Result<Identity, String>> + Send;
}

/// [`Authenticate`] in a form that can be boxed.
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

/// Any [`Authenticate`]. Cheap to clone.
#[derive(Clone)]
pub(crate) struct AnyAuthenticate(Arc<dyn ErasedAuthenticate>);

impl AnyAuthenticate {
    pub fn new(authenticate: impl Authenticate) -> Self {
        Self(Arc::new(authenticate))
    }
}

impl fmt::Debug for AnyAuthenticate {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Authenticate")
    }
}

/// Every way to sign in that a server has, with the checks that hold whatever they say.
pub(crate) struct Authenticator {
    /// For the tokens that bear its signature.
    pub own: Option<Tokens>,
    /// For guests' tokens, if the server takes guests.
    pub guests: Option<Tokens>,
    /// For tokens that are signed with a private key.
    pub provider: Option<Provider>,
    /// For every other request.
    pub rest: AnyAuthenticate,
}

impl Authenticator {
    pub async fn identify(
        &self,
        token: Option<&str>,
        request: &Parts,
    ) -> Result<Identity, Rejection> {
        let identity = self.ask(token, request).await?;
        check_actor(&identity.actor).map_err(unauthenticated)?;
        if let Some(expires) = identity.expires
            && expires <= wall_clock()
        {
            return Err(token_expired().into());
        }
        Ok(identity)
    }

    async fn ask(&self, token: Option<&str>, request: &Parts) -> Result<Identity, Rejection> {
        if let Some(token) = token
            && let Ok(jwt) = Jwt::parse(token)
        {
            if let Some(identity) = self.by_own_signature(&jwt)? {
                return Ok(identity);
            }
            if let Some(provider) = &self.provider
                && let Some(algorithm) = Provider::algorithm_of(&jwt)
            {
                return provider.identify(&jwt, algorithm).await;
            }
        }
        self.rest
            .0
            .identify(token, request)
            .await
            .map_err(unauthenticated)
    }

    /// None for a token that is another's to judge.
    fn by_own_signature(&self, jwt: &Jwt) -> Result<Option<Identity>, Rejection> {
        let tokens = self.own.as_ref().or(self.guests.as_ref());
        let Some(tokens) = tokens.filter(|tokens| tokens.has_signed(jwt)) else {
            return Ok(None);
        };
        let identity = tokens
            .identity_in(jwt, wall_clock())
            .map_err(unauthenticated)?;
        if is_guest(&identity) {
            if self.guests.is_none() {
                return Err(unauthenticated("this host takes no guests"));
            }
        } else if self.own.is_none() {
            // The guests' secret vouches only for guests.
            return Ok(None);
        }
        Ok(Some(identity))
    }
}

fn unauthenticated(reason: impl fmt::Display) -> Rejection {
    Refusal::new(Code::Unauthenticated, reason).into()
}
