//! What `ci/fuzz-targets` needs of this module's private parsers.

use axum::http::HeaderMap;
use roomlog_core::Time;

use super::claims::Claims;
use super::identity::Identity;
use super::jwt::Jwt;
use super::{bearer, key_set};

/// The token in a request's headers.
pub fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    bearer::token(headers)
}

/// Whose claims these are, in a token of the host's own.
pub fn own_claims(json: &[u8], audience: &str, now: Time) -> Result<Identity, String> {
    Claims::parse(json)?.identity(Some(audience), now)
}

/// Whether a sign-in service's claims put their subject in the group `gm`.
pub fn foreign_claims(json: &[u8], issuer: &str, audience: &str) -> Result<bool, String> {
    let claims = Claims::parse(json)?;
    claims.check_parties(issuer, audience)?;
    claims.actor("oidc:")?;
    Ok(claims.has("groups", "gm") || claims.has("/realm/groups", "gm"))
}

/// Whether any key in a key set has signed a token.
pub fn is_signed_by_any(key_set: &str, token: &str) -> Result<bool, String> {
    let keys = key_set::parse(key_set)?;
    let jwt = Jwt::parse(token)?;
    let mut keys = keys.iter();
    Ok(keys.any(|key| jwt.is_signed_by(&key.key, key.algorithm)))
}
