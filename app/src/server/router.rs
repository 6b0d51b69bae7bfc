//! From the route table to an axum router.

use std::sync::Arc;

use axum::extract::DefaultBodyLimit;
use axum::http::Uri;
use axum::response::{IntoResponse, Redirect, Response};
use axum::{Extension, Router, middleware};
use roomlog_core::{Code, Refusal};

use super::auth::authenticate::Authenticator;
use super::fairness::quotas::Quotas;
use super::guard::{Guard, guard};
use super::origins::{self, Origins};
use super::problem::Problem;
use super::routes;
use super::sign_in::SignIn;
use super::state::ServerState;

/// `extra` has a game's own routes.
pub(super) fn build(
    server: &Arc<ServerState>,
    authenticator: Authenticator,
    extra: Router,
) -> Router {
    let options = &server.options;
    let origins = Arc::new(Origins::new(&options.allowed_origins, &options.advertise));
    let sign_in = Arc::new(SignIn {
        authenticator,
        origins: origins.clone(),
        quotas: Arc::new(Quotas::new(options, server.message_limit())),
    });

    let mut router = Router::new();
    for route in routes::all() {
        let is_event_stream = route.is_event_stream();
        let mut handler = route.handler;
        if let Some(allowed) = route.allowed {
            let state = Guard {
                server: server.clone(),
                sign_in: sign_in.clone(),
                allowed,
                work: route.work,
                takes_body: route.body.is_some(),
                is_event_stream,
            };
            handler = handler.route_layer(middleware::from_fn_with_state(state, guard));
        }
        router = router.route(route.path, handler);
    }

    router
        .method_not_allowed_fallback(method_not_allowed)
        // The guard reads bodies, within limits of its own.
        .layer(DefaultBodyLimit::disable())
        .with_state(server.clone())
        .merge(extra)
        .layer(Extension(sign_in))
        .layer(middleware::from_fn_with_state(origins, origins::share))
}

async fn method_not_allowed() -> Problem {
    Refusal::new(Code::MethodNotAllowed, "this route takes another method").into()
}

/// The answer for a path that is no route. It is not in the router, so that yours can be merged
/// with it.
pub(crate) async fn not_found(uri: Uri) -> Response {
    // Relative, since a proxy may have put a prefix before the path.
    match uri.path() {
        "/" => Redirect::temporary("console").into_response(),
        "/console/" => Redirect::temporary("../console").into_response(),
        _ => Problem::no_such_route().into_response(),
    }
}
