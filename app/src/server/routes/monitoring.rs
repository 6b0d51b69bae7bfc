//! The routes for load balancers and Prometheus. They never ask the database.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use prometheus::TextEncoder;

use crate::server::health::Health;
use crate::server::state::ServerState;

pub(super) async fn health(State(server): State<Arc<ServerState>>) -> (StatusCode, Json<Health>) {
    let serving = !server.host.is_draining();
    let status = if serving {
        StatusCode::OK
    } else {
        StatusCode::SERVICE_UNAVAILABLE
    };
    let health = Health {
        serving,
        address: server.options.advertise.clone(),
        schema_version: server.store().db().schema_version(),
    };
    (status, Json(health))
}

pub(super) async fn metrics(State(server): State<Arc<ServerState>>) -> impl IntoResponse {
    let metrics = server.host.metrics().gather();
    let text = TextEncoder::new().encode_to_string(&metrics);
    let content_type = [(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)];
    (content_type, text.unwrap_or_default())
}
