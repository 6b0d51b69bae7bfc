//! From the route table to an axum router.

use std::sync::Arc;

use axum::extract::DefaultBodyLimit;
use axum::response::{IntoResponse, Response};
use axum::{Router, middleware};
use roomlog_core::{Code, Refusal};

use super::auth::authenticate::Authenticator;
use super::fairness::quotas::Quotas;
use super::guard::{Guard, guard};
use super::problem::Problem;
use super::routes;
use super::state::ServerState;

pub(super) fn build(server: &Arc<ServerState>, authenticator: Authenticator) -> Router {
    let authenticator = Arc::new(authenticator);
    let quotas = Arc::new(Quotas::new(&server.options, server.message_limit()));

    let mut router = Router::new();
    for route in routes::all() {
        let is_event_stream = route.is_event_stream();
        let mut handler = route.handler;
        if let Some(allowed) = route.allowed {
            let state = Guard {
                server: server.clone(),
                authenticator: authenticator.clone(),
                quotas: quotas.clone(),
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
}

async fn method_not_allowed() -> Problem {
    Refusal::new(Code::MethodNotAllowed, "this route takes another method").into()
}

/// The answer for a path that is no route. It is not in the router, so that yours can be merged
/// with it.
pub(crate) async fn not_found() -> Response {
    Problem::no_such_route().into_response()
}
