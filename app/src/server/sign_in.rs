//! What every signed-in request passes, on roomlog's routes and on a game's own.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::header;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use roomlog_core::{Code, Refusal};

use super::auth::authenticate::Authenticator;
use super::auth::bearer;
use super::auth::identity::Identity;
use super::fairness::quotas::Quotas;
use super::origins::{Origins, Trusted};
use super::problem::Problem;

/// One router's checks. It is an extension of each of its requests.
pub(super) struct SignIn {
    pub authenticator: Authenticator,
    pub origins: Arc<Origins>,
    pub quotas: Arc<Quotas>,
}

impl SignIn {
    /// `cookie` is a token that the browser has added by itself.
    pub async fn identify(
        &self,
        request: &mut Parts,
        cookie: Option<String>,
    ) -> Result<Identity, Problem> {
        let has_own_token = bearer::token(&request.headers).is_some();
        if self.origins.check(&request.headers, has_own_token)? == Trusted::TokenOnly {
            request.headers.remove(header::COOKIE);
        }
        let token = bearer::token(&request.headers).or(cookie.as_deref());
        Ok(self.authenticator.identify(token, request).await?)
    }
}

/// In a route given to [`App::routes`](crate::App::routes), this signs the caller in as roomlog's
/// own routes do, and counts the request against their rate. What their role may do is for the route
/// to say.
impl<S: Sync> FromRequestParts<S> for Identity {
    type Rejection = Response;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self, Response> {
        let signing_in = async {
            let Some(sign_in) = request.extensions.get::<Arc<SignIn>>().cloned() else {
                let message = "only a route that is given to `App::routes` can ask who is calling";
                return Err(Problem::from(Refusal::new(Code::Panicked, message)));
            };
            let identity = sign_in.identify(request, None).await?;
            sign_in.quotas.count_request(&identity)?;
            Ok(identity)
        };
        signing_in.await.map_err(IntoResponse::into_response)
    }
}
