//! Signing as the Standard Webhooks specification says, with a shared secret.

use std::ops::RangeInclusive;
use std::str::FromStr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ring::hmac;

const PREFIX: &str = "whsec_";

/// What the specification allows.
const SECRET_BYTES: RangeInclusive<usize> = 24..=64;

pub(crate) struct Secret(hmac::Key);

impl FromStr for Secret {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        match STANDARD.decode(text.strip_prefix(PREFIX).unwrap_or(text)) {
            Ok(bytes) if SECRET_BYTES.contains(&bytes.len()) => {
                Ok(Self(hmac::Key::new(hmac::HMAC_SHA256, &bytes)))
            }
            _ => Err(
                "a webhook's secret is whsec_ and then 24 to 64 bytes in base64, as from \
                 `echo whsec_$(openssl rand -base64 32)`",
            ),
        }
    }
}

/// The value of the header `webhook-signature`.
pub(super) fn sign(secrets: &[Secret], id: &str, seconds: i64, body: &str) -> String {
    let content = format!("{id}.{seconds}.{body}");
    let signature = |Secret(key): &Secret| {
        let tag = hmac::sign(key, content.as_bytes());
        format!("v1,{}", STANDARD.encode(tag))
    };
    let signatures: Vec<_> = secrets.iter().map(signature).collect();
    signatures.join(" ")
}
