//! What a token says (RFC 7519, section 4). Each refusal names the claim at fault.

use std::collections::BTreeMap;
use std::time::Duration;

use roomlog_core::{Time, check_name};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;
use smol_str::{SmolStr, format_smolstr};

use super::identity::{Identity, check_actor};

/// Of a claim that is given twice, the last counts. One that is null counts as absent.
pub(super) struct Claims(BTreeMap<String, Box<RawValue>>);

#[derive(Deserialize)]
#[serde(untagged)]
enum Audience {
    One(String),
    Several(Vec<String>),
}

impl Claims {
    pub fn parse(json: &[u8]) -> Result<Self, String> {
        serde_json::from_slice(json)
            .map(Self)
            .map_err(|_| "the token's claims are not a JSON object".into())
    }

    /// For one of roomlog's own tokens, which name a role.
    pub fn identity(&self, audience: Option<&str>, now: Time) -> Result<Identity, String> {
        let expires = self.check_times(now, Duration::ZERO)?;
        self.check_audience(audience)?;
        let actor = self.actor("")?;

        let access = self
            .get("role", "visitor, player, gm, auditor or operator")?
            .ok_or_else(|| missing("role"))?;

        let room = self.name("room")?;
        if let Some(room) = &room {
            check_name("room name", room)
                .map_err(|fault| format!("the token's `room` cannot be used: {fault}"))?;
        }

        Ok(Identity {
            actor,
            access,
            room,
            expires: Some(expires),
        })
    }

    /// Returns when it expires. `skew` is how far its issuer's clock may be ahead.
    pub fn check_times(&self, now: Time, skew: Duration) -> Result<Time, String> {
        let expires = self.time("exp")?.ok_or_else(|| missing("exp"))?;
        if now >= expires {
            return Err("the token has expired".into());
        }
        if let Some(starts) = self.time("nbf")?
            && now + skew < starts
        {
            return Err(format!("the token is not valid yet: its `nbf` is {starts}"));
        }
        Ok(expires)
    }

    /// The token's subject, with this prefix in front.
    pub fn actor(&self, prefix: &str) -> Result<SmolStr, String> {
        let subject = self.name("sub")?.ok_or_else(|| missing("sub"))?;
        let actor = format_smolstr!("{prefix}{subject}");
        check_name("actor", &subject)
            .and_then(|()| check_actor(&actor))
            .map_err(|fault| format!("the token's `sub` cannot be used: {fault}"))?;
        Ok(actor)
    }

    /// A sign-in service issues tokens for others too, so a token must name issuer and audience.
    pub fn check_parties(&self, issuer: &str, audience: &str) -> Result<(), String> {
        let named: String = self.get("iss", "a string")?.ok_or_else(|| missing("iss"))?;
        if named != issuer {
            return Err(format!(
                "the token's `iss` is not this host's issuer, {issuer:?}"
            ));
        }
        if self.get::<Value>("aud", "JSON")?.is_none() {
            return Err(missing("aud"));
        }
        self.check_audience(Some(audience))
    }

    /// Whether a claim is this string, or a list that has it. A name that starts with a slash is a
    /// JSON Pointer.
    pub fn has(&self, claim: &str, wanted: &str) -> bool {
        let all = serde_json::to_value(&self.0).unwrap_or_default();
        let found = if claim.starts_with('/') {
            all.pointer(claim)
        } else {
            all.get(claim)
        };
        match found {
            Some(Value::Array(values)) => values.iter().any(|value| value == wanted),
            Some(value) => value == wanted,
            None => false,
        }
    }

    fn check_audience(&self, own: Option<&str>) -> Result<(), String> {
        let named = match self.get("aud", "a string or a list of strings")? {
            None => return Ok(()),
            Some(Audience::One(name)) => vec![name],
            Some(Audience::Several(names)) => names,
        };
        match own {
            Some(own) if named.iter().any(|name| name == own) => Ok(()),
            Some(own) => Err(format!(
                "the token's `aud` does not name this host's audience, {own:?}"
            )),
            None => {
                Err("the token has an `aud`, and this host was started with no --audience".into())
            }
        }
    }

    fn time(&self, claim: &str) -> Result<Option<Time>, String> {
        let seconds: Option<f64> = self.get(claim, "a number of seconds since 1970")?;
        Ok(seconds.map(|seconds| Time::from_micros((seconds * 1e6).round() as i64)))
    }

    /// A string, or a whole number as it is written: many issuers put a row's id here.
    fn name(&self, claim: &str) -> Result<Option<SmolStr>, String> {
        if let Some(json) = self.0.get(claim)
            && is_integer(json.get())
        {
            return Ok(Some(json.get().into()));
        }
        self.get(claim, "a string or a whole number")
    }

    fn get<T: DeserializeOwned>(&self, claim: &str, expected: &str) -> Result<Option<T>, String> {
        let Some(json) = self.0.get(claim) else {
            return Ok(None);
        };
        serde_json::from_str(json.get())
            .map_err(|_| format!("the token's `{claim}` must be {expected}"))
    }
}

fn is_integer(json: &str) -> bool {
    let digits = json.trim_start_matches('-');
    digits.bytes().all(|byte| byte.is_ascii_digit())
}

fn missing(claim: &str) -> String {
    format!("the token has no `{claim}`")
}
