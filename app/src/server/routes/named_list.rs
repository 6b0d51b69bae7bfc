//! A list is answered inside an object, which can gain fields without breaking clients.

use std::collections::BTreeMap;

use axum::Json;
use axum::response::{IntoResponse, Response};
use serde::Serialize;

pub(super) fn named_list(name: &str, items: impl Serialize) -> Response {
    Json(BTreeMap::from([(name, items)])).into_response()
}
