//! What says who a caller is, and lets them in.

use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use roomlog::fuzzing::{
    check_invitation, foreign_claims, is_signed_by_any, issue_invitation, own_claims,
};
use roomlog::server::{Access, Tokens};
use roomlog::{Store, Time};
use serde_json::json;

use crate::Target;
use crate::checks::accepted;
use crate::input::{block_on, seeds, text};

pub const TARGETS: &[Target] = &[
    Target {
        name: "token",
        seeds: || seeds([issued_token()]),
        run: token,
    },
    // A changed token stops at its signature.
    Target {
        name: "claims",
        seeds: || seeds(CLAIMS),
        run: claims,
    },
    Target {
        name: "key_set",
        seeds: || seeds([key_set_seed()]),
        run: key_set,
    },
    Target {
        name: "invitation",
        seeds: || seeds([issue_invitation(&STORE, "crypt", FAR_OFF)]),
        run: invitation,
    },
];

const CLAIMS: [&str; 2] = [
    r#"{"sub":"ann","role":"gm","room":"crypt","exp":1e10,"nbf":-1.5,"aud":"game"}"#,
    r#"{"sub":12,"iss":"issuer","aud":["game"],"exp":9,"groups":["a"],"realm":{"groups":"gm"}}"#,
];

const NOW: Time = Time::from_micros(1_000_000);

/// In the year 5138.
const FAR_OFF: Time = Time::from_micros(100_000_000_000_000_000);

fn tokens() -> Tokens {
    Tokens::new(&[7; 32]).unwrap().with_audience("game")
}

fn issued_token() -> String {
    let token = tokens().issue("ann", Access::Player, Some("crypt"), FAR_OFF);
    token.unwrap()
}

fn token(input: &[u8]) -> bool {
    let token = text(input);
    let is_accepted = accepted(tokens().check(&token, NOW)).is_some();
    assert_eq!(is_accepted, token == issued_token());
    is_accepted
}

fn claims(input: &[u8]) -> bool {
    let own = accepted(own_claims(input, "game", NOW));
    let foreign = accepted(foreign_claims(input, "issuer", "game"));
    own.is_some() || foreign.is_some()
}

fn key_set_seed() -> String {
    let number = |bytes| URL_SAFE_NO_PAD.encode(vec![0x91; bytes]);
    let keys = json!([
        { "kty": "RSA", "kid": "a", "use": "sig", "n": number(256), "e": "AQAB" },
        { "kty": "EC", "crv": "P-256", "alg": "ES256", "x": number(32), "y": number(32) },
        { "kty": "OKP", "crv": "Ed25519", "x": number(32) },
    ]);
    json!({ "keys": keys }).to_string()
}

/// A key's numbers are not looked at until it checks a signature.
fn key_set(input: &[u8]) -> bool {
    let key_set = text(input);
    for (algorithm, signature_bytes) in [("RS256", 256), ("ES256", 64), ("EdDSA", 64)] {
        let header = URL_SAFE_NO_PAD.encode(json!({ "alg": algorithm }).to_string());
        let signature = URL_SAFE_NO_PAD.encode(vec![1; signature_bytes]);
        let token = format!("{header}.e30.{signature}");
        let Some(is_signed) = accepted(is_signed_by_any(&key_set, &token)) else {
            return false;
        };
        assert!(!is_signed);
    }
    true
}

/// Only its key and its clock are used, so its files need not last.
static STORE: LazyLock<Store> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("roomlog.db");
    block_on(Store::open(path.to_str().unwrap())).unwrap()
});

fn invitation(input: &[u8]) -> bool {
    let invitation = text(input);
    let is_accepted = accepted(check_invitation(&STORE, "crypt", &invitation)).is_some();
    let issued = issue_invitation(&STORE, "crypt", FAR_OFF);
    assert_eq!(is_accepted, invitation == issued);
    is_accepted
}
