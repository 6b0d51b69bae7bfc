//! The tokens of an OpenID Connect provider.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use jsonwebtoken::Algorithm;
use roomlog_core::text::excerpt;
use roomlog_core::{Code, Refusal};
use roomlog_room_host::Rejection;

use super::identity::{Access, Identity, wall_clock};
use super::jwt::Jwt;
use super::key_set::{Key, KeySet};

/// This goes in front of each subject, so that none passes for a guest, the host or one of your
/// own.
const ACTOR_PREFIX: &str = "user:";

/// A token is used the moment that it is issued, by a clock that may be a little ahead of ours.
const CLOCK_SKEW: Duration = Duration::from_secs(30);

/// A sign-in service whose tokens are accepted. Its subject `S` is the actor `user:S`, and a
/// [visitor](Access::Visitor) unless a claim is [mapped](Self::with_role) to a role.
#[derive(Clone)]
pub struct Provider {
    keys: Arc<KeySet>,
    issuer: String,
    audience: String,
    roles: Vec<RoleMapping>,
}

#[derive(Clone)]
struct RoleMapping {
    claim: String,
    value: String,
    access: Access,
}

impl Provider {
    /// `jwks` is the URL of its keys, or a file that has them. A token must name this issuer and
    /// this audience.
    pub fn new(jwks: &str, issuer: &str, audience: &str) -> Result<Self, Refusal> {
        Ok(Self {
            keys: KeySet::new(jwks)?,
            issuer: issuer.into(),
            audience: audience.into(),
            roles: Vec::new(),
        })
    }

    /// Gives a role to the tokens in which `claim` is `value`, or a list that has it. A claim that
    /// starts with a slash is a JSON Pointer. Of several mappings, the first that fits counts.
    pub fn with_role(mut self, claim: &str, value: &str, access: Access) -> Self {
        self.roles.push(RoleMapping {
            claim: claim.into(),
            value: value.into(),
            access,
        });
        self
    }

    /// The token's algorithm, if it is one that a provider signs with.
    pub(super) fn algorithm_of(jwt: &Jwt) -> Option<Algorithm> {
        use Algorithm::{ES256, EdDSA, RS256};
        jwt.algorithm()
            .filter(|named| matches!(named, RS256 | ES256 | EdDSA))
    }

    pub(super) async fn identify(
        &self,
        jwt: &Jwt<'_>,
        algorithm: Algorithm,
    ) -> Result<Identity, Rejection> {
        let keys = self.keys.find(algorithm, jwt.key_id()).await;
        let keys = keys.map_err(|cause| Rejection::soon(Code::Unavailable, &cause))?;

        let identity = check_signature(jwt, algorithm, &keys).and_then(|()| self.identity_in(jwt));
        Ok(identity.map_err(|reason| Refusal::new(Code::Unauthenticated, reason))?)
    }

    fn identity_in(&self, jwt: &Jwt) -> Result<Identity, String> {
        let claims = jwt.claims()?;
        claims.check_parties(&self.issuer, &self.audience)?;
        let expires = claims.check_times(wall_clock(), CLOCK_SKEW)?;

        let mapped = self
            .roles
            .iter()
            .find(|role| claims.has(&role.claim, &role.value));
        Ok(Identity {
            actor: claims.actor(ACTOR_PREFIX)?,
            access: mapped.map_or(Access::Visitor, |role| role.access),
            room: None,
            expires: Some(expires),
        })
    }
}

fn check_signature(jwt: &Jwt, algorithm: Algorithm, keys: &[Arc<Key>]) -> Result<(), String> {
    if keys.is_empty() {
        let id = excerpt(jwt.key_id().unwrap_or_default());
        return Err(format!(
            "the token's key is unknown: the JWKS has no {algorithm:?} key with the `kid` {id}"
        ));
    }
    let has_signed = |key: &Arc<Key>| jwt.is_signed_by(&key.key, key.algorithm);
    if !keys.iter().any(has_signed) {
        return Err(
            "the token's signature is wrong: it was altered, or signed with another key".into(),
        );
    }
    Ok(())
}

impl fmt::Debug for Provider {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Provider {}", self.issuer)
    }
}
