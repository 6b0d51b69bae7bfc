//! A JSON Web Token, taken apart. The library's own `decode` would overlook `crit`, refuse a
//! numeric `sub`, and round times to seconds.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jsonwebtoken::{Algorithm, DecodingKey};
use serde_json::{Map, Value};

use super::claims::Claims;

const MALFORMED: &str = "the token is not a JSON Web Token";

/// Nothing in it is to be believed until its signature has been checked.
pub(super) struct Jwt<'a> {
    header: Map<String, Value>,
    /// The header and the claims, as they were sent.
    signed: &'a str,
    payload: &'a str,
    signature: &'a str,
}

impl<'a> Jwt<'a> {
    pub fn parse(token: &'a str) -> Result<Self, String> {
        let parts: Vec<&str> = token.split('.').collect();
        let [header, payload, signature] = parts[..] else {
            return Err(format!(
                "{MALFORMED}: it must have three parts, with dots between them"
            ));
        };

        let malformed = || format!("{MALFORMED}: its header is not a JSON object in base64url");
        let json = URL_SAFE_NO_PAD.decode(header).map_err(|_| malformed())?;
        Ok(Self {
            header: serde_json::from_slice(&json).map_err(|_| malformed())?,
            signed: &token[..header.len() + 1 + payload.len()],
            payload,
            signature,
        })
    }

    pub fn algorithm(&self) -> Option<Algorithm> {
        self.header.get("alg")?.as_str()?.parse().ok()
    }

    pub fn key_id(&self) -> Option<&str> {
        self.header.get("kid")?.as_str()
    }

    pub fn is_signed_by(&self, key: &DecodingKey, algorithm: Algorithm) -> bool {
        let message = self.signed.as_bytes();
        self.algorithm() == Some(algorithm)
            && jsonwebtoken::crypto::verify(self.signature, message, key, algorithm)
                .unwrap_or(false)
    }

    pub fn claims(&self) -> Result<Claims, String> {
        if self.header.contains_key("crit") {
            return Err("the token's `crit` asks for an extension, and this host has none".into());
        }
        let json = URL_SAFE_NO_PAD.decode(self.payload);
        let json = json.map_err(|_| format!("{MALFORMED}: its claims are not in base64url"))?;
        Claims::parse(&json)
    }
}
