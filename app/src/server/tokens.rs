use axum::http::request::Parts;
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation};
use roomlog_event_store::{Refusal, Time, check_name};
use smol_str::SmolStr;

use super::{Access, Authenticate, Identity};

/// Shorter secrets can be guessed from a token.
const SHORTEST_SECRET: usize = 32;

/// Signed, expiring tokens: JSON Web Tokens under HS256, so that any language can issue them.
#[derive(Clone)]
pub struct Tokens {
    signing: EncodingKey,
    checking: DecodingKey,
    validation: Validation,
}

#[derive(serde::Serialize, serde::Deserialize)]
struct Claims {
    sub: SmolStr,
    role: Access,
    #[serde(skip_serializing_if = "Option::is_none")]
    room: Option<SmolStr>,
    exp: i64,
}

impl Tokens {
    /// Hosts that share a database must share the secret.
    pub fn new(secret: &[u8]) -> Result<Self, Refusal> {
        if secret.len() < SHORTEST_SECRET {
            return Err(Refusal::invalid(format_args!("the secret must have at least {SHORTEST_SECRET} bytes")));
        }
        let mut validation = Validation::new(Algorithm::HS256);
        validation.leeway = 0;
        Ok(Self { signing: EncodingKey::from_secret(secret), checking: DecodingKey::from_secret(secret), validation })
    }

    /// A token for `actor`, good until `expires`, and with a room, only there.
    pub fn issue(&self, actor: &str, role: Access, room: Option<&str>, expires: Time) -> Result<String, Refusal> {
        check_name("actor", actor)?;
        room.map_or(Ok(()), |room| check_name("room name", room))?;
        let claims =
            Claims { sub: actor.into(), role, room: room.map(Into::into), exp: expires.micros().div_euclid(1_000_000) };
        jsonwebtoken::encode(&Header::new(Algorithm::HS256), &claims, &self.signing).map_err(Refusal::invalid)
    }
}

impl Authenticate for Tokens {
    async fn identify(&self, token: Option<&str>, _: &Parts) -> Result<Identity, String> {
        const EXPIRED: &str = "the token has expired";
        let decoded = jsonwebtoken::decode::<Claims>(
            token.ok_or("send `Authorization: Bearer TOKEN`")?,
            &self.checking,
            &self.validation,
        );
        let Claims { sub, role, room, exp } = decoded
            .map_err(|error| {
                if *error.kind() == ErrorKind::ExpiredSignature { EXPIRED } else { "the token is not valid here" }
            })?
            .claims;
        // The library lets a token through for the whole of its last second.
        let expires = Some(Time::from_micros(exp.saturating_mul(1_000_000)))
            .filter(|expires| *expires > Time::now())
            .ok_or(EXPIRED)?;
        Ok(Identity { actor: sub, access: role, room, expires: Some(expires) })
    }
}

impl std::fmt::Debug for Tokens {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("Tokens").finish_non_exhaustive()
    }
}
