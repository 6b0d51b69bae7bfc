//! What `ci/fuzz-targets` needs of this module's private parsers.

use axum::http::HeaderMap;
use roomlog_core::Refusal;

/// The key in a request's headers.
pub fn idempotency_key(headers: &HeaderMap) -> Result<String, Refusal> {
    super::idempotency::key(headers)
}
