//! Signing tokens, and checking their signatures.

use axum::http::request::Parts;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header};
use roomlog_core::{Refusal, Time, check_name};
use serde_json::{Map, Value, json};

use super::access::{check_actor, wall_clock};
use super::claims::Claims;
use super::{Access, Authenticate, Identity};

/// Shorter secrets can be guessed from a token.
const SHORTEST_SECRET: usize = 32;

/// Signed, expiring tokens: JSON Web Tokens (RFC 7519) under HS256, so that any language can issue them.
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

    /// Goes by this name in a token's `aud`. A token that has an `aud` without that name is refused.
    pub fn with_audience(self, audience: &str) -> Self {
        Self {
            audience: Some(audience.into()),
            ..self
        }
    }

    /// A token for `actor`, good until `expires` less any fraction of a second, and with a room, only there.
    pub fn issue(
        &self,
        actor: &str,
        role: Access,
        room: Option<&str>,
        expires: Time,
    ) -> Result<String, Refusal> {
        check_actor(actor)?;
        let mut claims =
            json!({ "sub": actor, "role": role, "exp": expires.micros().div_euclid(1_000_000) });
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
        Claims::parse(&self.signed_payload(token)?)?.identity(self.audience.as_deref(), now)
    }

    /// The library's own `decode` would overlook `crit`, refuse a numeric `sub`, and round times to seconds.
    fn signed_payload(&self, token: &str) -> Result<Vec<u8>, String> {
        const MALFORMED: &str = "the token is not a JSON Web Token";
        let [header, payload, signature] = token.split('.').collect::<Vec<_>>()[..] else {
            return Err(format!(
                "{MALFORMED}: it must have three parts, with dots between them"
            ));
        };
        let fields = URL_SAFE_NO_PAD
            .decode(header)
            .ok()
            .and_then(|json| serde_json::from_slice(&json).ok());
        let fields: Map<String, Value> = fields
            .ok_or_else(|| format!("{MALFORMED}: its header is not a JSON object in base64url"))?;
        if fields
            .get("alg")
            .is_none_or(|algorithm| algorithm != "HS256")
        {
            return Err("the token's `alg` must be HS256".into());
        }
        if fields.contains_key("crit") {
            return Err("the token's `crit` asks for an extension, and this host has none".into());
        }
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

impl Authenticate for Tokens {
    async fn identify(&self, token: Option<&str>, _: &Parts) -> Result<Identity, String> {
        self.check(
            token.ok_or("send `Authorization: Bearer TOKEN`")?,
            wall_clock(),
        )
    }
}

impl std::fmt::Debug for Tokens {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("Tokens").finish_non_exhaustive()
    }
}
