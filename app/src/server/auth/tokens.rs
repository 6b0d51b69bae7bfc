//! Signing tokens, and checking their signatures.

use std::fmt;

use axum::http::request::Parts;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header};
use roomlog_core::{Refusal, Time, check_name};
use serde_json::{Map, Value, json};

use super::authenticate::Authenticate;
use super::claims::Claims;
use super::identity::{Access, Identity, check_actor, wall_clock};

const MALFORMED: &str = "the token is not a JSON Web Token";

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
        let payload = self.signed_payload(token)?;
        let claims = Claims::parse(&payload)?;
        claims.identity(self.audience.as_deref(), now)
    }

    /// The library's own `decode` would overlook `crit`, refuse a numeric `sub`, and round times to
    /// seconds.
    fn signed_payload(&self, token: &str) -> Result<Vec<u8>, String> {
        let parts: Vec<&str> = token.split('.').collect();
        let [header, payload, signature] = parts[..] else {
            return Err(format!(
                "{MALFORMED}: it must have three parts, with dots between them"
            ));
        };
        check_header(header)?;

        let signed = format!("{header}.{payload}");
        let verified = jsonwebtoken::crypto::verify(
            signature,
            signed.as_bytes(),
            &self.checking,
            Algorithm::HS256,
        );
        if !verified.unwrap_or(false) {
            return Err(
                "the token's signature is wrong: it was altered, or signed with another secret"
                    .into(),
            );
        }

        URL_SAFE_NO_PAD
            .decode(payload)
            .map_err(|_| format!("{MALFORMED}: its claims are not in base64url"))
    }
}

fn check_header(encoded: &str) -> Result<(), String> {
    let malformed = || format!("{MALFORMED}: its header is not a JSON object in base64url");
    let json = URL_SAFE_NO_PAD.decode(encoded).map_err(|_| malformed())?;
    let fields: Map<String, Value> = serde_json::from_slice(&json).map_err(|_| malformed())?;

    if fields.get("alg").and_then(Value::as_str) != Some("HS256") {
        return Err("the token's `alg` must be HS256".into());
    }
    if fields.contains_key("crit") {
        return Err("the token's `crit` asks for an extension, and this host has none".into());
    }
    Ok(())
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
