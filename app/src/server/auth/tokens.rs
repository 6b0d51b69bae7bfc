//! Signing tokens, and checking their signatures.

use std::fmt;

use axum::http::request::Parts;
use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header};
use roomlog_core::{Refusal, Time, check_name};
use serde_json::json;

use super::authenticate::Authenticate;
use super::identity::{Access, Identity, check_actor, wall_clock};
use super::jwt::Jwt;

/// Shorter secrets can be guessed from a token.
const SHORTEST_SECRET: usize = 32;

/// Signed, expiring tokens: JSON Web Tokens (RFC 7519) under HS256, so that any language can issue
/// them.
#[derive(Clone)]
pub struct Tokens {
    signing: EncodingKey,
    checking: DecodingKey,
    audience: Option<String>,
}

impl Tokens {
    /// Hosts that share a database must share the secret.
    pub fn new(secret: &[u8]) -> Result<Self, Refusal> {
        if secret.len() < SHORTEST_SECRET {
            return Err(Refusal::invalid(format_args!(
                "the secret must have at least {SHORTEST_SECRET} bytes"
            )));
        }
        Ok(Self {
            signing: EncodingKey::from_secret(secret),
            checking: DecodingKey::from_secret(secret),
            audience: None,
        })
    }

    /// Goes by this name in a token's `aud`. A token that has an `aud` without that name is
    /// refused.
    pub fn with_audience(self, audience: &str) -> Self {
        Self {
            audience: Some(audience.into()),
            ..self
        }
    }

    /// A token for `actor`, good until `expires` less any fraction of a second, and with a room,
    /// only there.
    pub fn issue(
        &self,
        actor: &str,
        role: Access,
        room: Option<&str>,
        expires: Time,
    ) -> Result<String, Refusal> {
        check_actor(actor)?;

        let expires_seconds = expires.micros().div_euclid(1_000_000);
        let mut claims = json!({ "sub": actor, "role": role, "exp": expires_seconds });
        if let Some(room) = room {
            check_name("room name", room)?;
            claims["room"] = room.into();
        }
        if let Some(audience) = &self.audience {
            claims["aud"] = audience.as_str().into();
        }

        jsonwebtoken::encode(&Header::new(Algorithm::HS256), &claims, &self.signing)
            .map_err(Refusal::invalid)
    }

    /// Whose token this is at the time `now`, or why it is not valid then.
    pub fn check(&self, token: &str, now: Time) -> Result<Identity, String> {
        let jwt = Jwt::parse(token)?;
        if jwt.algorithm() != Some(Algorithm::HS256) {
            return Err(
                "the token's `alg` must be HS256, or with --jwks RS256, ES256 or EdDSA".into(),
            );
        }
        if !self.has_signed(&jwt) {
            return Err(
                "the token's signature is wrong: it was altered, or signed with another secret"
                    .into(),
            );
        }
        self.identity_in(&jwt, now)
    }

    /// For a token that it [has signed](Self::has_signed).
    pub(super) fn identity_in(&self, jwt: &Jwt, now: Time) -> Result<Identity, String> {
        jwt.claims()?.identity(self.audience.as_deref(), now)
    }

    pub(super) fn has_signed(&self, jwt: &Jwt) -> bool {
        jwt.is_signed_by(&self.checking, Algorithm::HS256)
    }
}

impl Authenticate for Tokens {
    async fn identify(&self, token: Option<&str>, _: &Parts) -> Result<Identity, String> {
        let token = token.ok_or("send `Authorization: Bearer TOKEN`")?;
        self.check(token, wall_clock())
    }
}

impl fmt::Debug for Tokens {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Tokens").finish_non_exhaustive()
    }
}
