//! Tokens as another issuer makes them (RFC 7519).

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jsonwebtoken::{Algorithm, EncodingKey};
use roomlog::Time;
use roomlog::serde_json::{Value, json};
use roomlog::server::Tokens;

use crate::support::*;

/// In the year 2096.
const LATER: i64 = 4_000_000_000;

fn sign(header: &str, claims: &str) -> String {
    let signed = format!(
        "{}.{}",
        URL_SAFE_NO_PAD.encode(header),
        URL_SAFE_NO_PAD.encode(claims)
    );
    let key = EncodingKey::from_secret(SECRET.as_bytes());
    format!(
        "{signed}.{}",
        jsonwebtoken::crypto::sign(signed.as_bytes(), &key, Algorithm::HS256).unwrap()
    )
}

/// A player's token, with some claims changed.
fn issued(changes: Value) -> String {
    let mut claims = json!({ "sub": "ann", "role": "player", "exp": LATER });
    claims
        .as_object_mut()
        .unwrap()
        .extend(changes.as_object().unwrap().clone());
    sign(r#"{"alg":"HS256"}"#, &claims.to_string())
}

#[track_caller]
fn assert_refused(host: &Served, token: &str, cause: &str) {
    let detail = host
        .get("/v1/rooms/r/view", token)
        .problem(401, "Unauthenticated")["detail"]
        .to_string();
    assert!(detail.contains(cause), "{detail} does not say {cause}");
}

#[test]
fn a_token_that_is_not_valid_yet_or_is_the_hosts_own_is_refused() {
    let database = TestDatabase::sqlite();
    let (host, _) = hosting(database.location(), "");
    assert_refused(
        &host,
        &issued(json!({ "nbf": LATER - 1 })),
        "`nbf` is 2096-10-02T07:06:39Z",
    );
    assert_refused(
        &host,
        &issued(json!({ "sub": "roomlog" })),
        "reserved for the host",
    );
    stock(database.location())
        .run("token --actor roomlog --role gm")
        .could_not_run(&["reserved for the host"]);
}

#[test]
fn what_the_standard_allows_is_accepted() {
    let database = TestDatabase::sqlite();
    let (host, _) = hosting(database.location(), "");
    host.create(
        "7",
        "document",
        &token(&stock(database.location()), "gm", "gm", ""),
    );
    for changes in [
        json!({ "exp": 4_000_000_000.5 }),
        json!({ "exp": 1e300 }),
        json!({ "nbf": 1.5, "iat": 1.5, "iss": "elsewhere", "jti": "j", "unknown": [{}] }),
        json!({ "nbf": -1, "room": null }),
        json!({ "room": 7 }),
    ] {
        host.get("/v1/rooms/7/view", &issued(changes)).ok();
    }
    for id in ["42", "123456789012345678901234567890"] {
        let token = sign(
            r#"{"alg":"HS256"}"#,
            &format!(r#"{{"sub": {id} ,"role":"player","exp":{LATER}}}"#),
        );
        assert_eq!(host.live("r", &token).expect("welcome")["actor"], id);
    }
}

#[test]
fn each_refusal_names_its_cause() {
    let database = TestDatabase::sqlite();
    let (host, _) = hosting(database.location(), "");
    for (changes, cause) in [
        (json!({ "exp": 1 }), "has expired"),
        (json!({ "exp": -1 }), "has expired"),
        (json!({ "exp": null }), "no `exp`"),
        (json!({ "exp": "4000000000" }), "`exp` must be a number"),
        (json!({ "nbf": "soon" }), "`nbf` must be a number"),
        (json!({ "sub": null }), "no `sub`"),
        (
            json!({ "sub": 1.5 }),
            "`sub` must be a string or a whole number",
        ),
        (json!({ "sub": "" }), "is empty"),
        (json!({ "sub": "a\nb" }), "control character"),
        (json!({ "sub": "a".repeat(256) }), "longer than 255 bytes"),
        (json!({ "role": null }), "no `role`"),
        (
            json!({ "role": "admin" }),
            "`role` must be visitor, player, gm, auditor or operator",
        ),
        (json!({ "room": "" }), "`room` cannot be used"),
        (json!({ "room": ["r"] }), "`room` must be"),
        (json!({ "aud": "game" }), "no --audience"),
        (json!({ "aud": 1 }), "`aud` must be"),
    ] {
        assert_refused(&host, &issued(changes), cause);
    }
    let claims = format!(r#"{{"sub":"ann","role":"player","exp":{LATER}}}"#);
    assert_refused(
        &host,
        &sign(r#"{"alg":"HS256","crit":["x"],"x":1}"#, &claims),
        "`crit`",
    );
    assert_refused(
        &host,
        &sign(r#"{"alg":"none"}"#, &claims),
        "`alg` must be HS256",
    );
    assert_refused(
        &host,
        &sign("[]", &claims),
        "its header is not a JSON object",
    );
    assert_refused(
        &host,
        &sign(r#"{"alg":"HS256"}"#, "[]"),
        "claims are not a JSON object",
    );
    assert_refused(&host, &(issued(json!({})) + "A"), "signature");
    assert_refused(&host, "a.b", "three parts");
}

#[test]
fn a_token_with_an_audience_is_good_only_where_that_is_the_audience() {
    let database = TestDatabase::sqlite();
    let roomlog = stock(database.location());
    let (host, _) = hosting(database.location(), "--audience game");
    host.get("/v1/rooms/r/view", &issued(json!({ "aud": "game" })))
        .ok();
    host.get(
        "/v1/rooms/r/view",
        &issued(json!({ "aud": ["shop", "game"] })),
    )
    .ok();
    host.get(
        "/v1/rooms/r/view",
        &token(&roomlog, "ann", "player", "--audience game"),
    )
    .ok();
    for audience in [json!("Game"), json!(["shop"]), json!([])] {
        assert_refused(
            &host,
            &issued(json!({ "aud": audience })),
            "`aud` does not name",
        );
    }
    assert_refused(
        &host,
        &token(
            &roomlog.with("ROOMLOG_AUDIENCE", "shop"),
            "ann",
            "player",
            "",
        ),
        "`aud` does not name",
    );
}

#[test]
fn a_token_is_good_from_its_nbf_and_up_to_but_not_at_its_exp() {
    let tokens = Tokens::new(SECRET.as_bytes()).unwrap();
    let token = issued(json!({ "nbf": 2_000_000_000.25, "exp": 2_000_000_000.75 }));
    let is_good = |micros: i64| {
        tokens
            .check(&token, Time::from_micros(2_000_000_000_000_000 + micros))
            .is_ok()
    };
    assert_eq!(
        [249_999, 250_000, 749_999, 750_000].map(is_good),
        [false, true, true, false]
    );
}
