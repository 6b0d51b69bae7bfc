//! From a request to an identity.

use axum::http::request::Parts;
use futures_util::future::BoxFuture;
use roomlog_core::{Code, Refusal};

use super::identity::{Identity, check_actor, token_expired, wall_clock};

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

/// Any [`Authenticate`], with the checks that hold whatever it says.
pub(crate) struct Authenticator(Box<dyn ErasedAuthenticate>);

impl Authenticator {
    pub fn new(authenticate: impl Authenticate) -> Self {
        Self(Box::new(authenticate))
    }

    pub async fn identify(
        &self,
        token: Option<&str>,
        request: &Parts,
    ) -> Result<Identity, Refusal> {
        let identified = self.0.identify(token, request).await;
        let identity = identified.map_err(|reason| Refusal::new(Code::Unauthenticated, reason))?;

        check_actor(&identity.actor).map_err(|fault| Refusal::new(Code::Unauthenticated, fault))?;
        if let Some(expires) = identity.expires
            && expires <= wall_clock()
        {
            return Err(token_expired());
        }
        Ok(identity)
    }
}
