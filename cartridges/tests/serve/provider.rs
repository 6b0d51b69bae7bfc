//! A provider's tokens, with keys that the tests make. `ci/browser` has a real provider's.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use ring::signature::{Ed25519KeyPair, KeyPair};
use roomlog::serde_json::{Value, json};

use crate::support::*;

const PARTIES: &str = "--issuer https://id.example.com --audience game";

pub struct Key {
    id: &'static str,
    private: Vec<u8>,
}

impl Key {
    pub fn new(id: &'static str) -> Self {
        let pair = Ed25519KeyPair::generate_pkcs8(&ring::rand::SystemRandom::new()).unwrap();
        Self {
            id,
            private: pair.as_ref().into(),
        }
    }

    fn jwks(&self) -> String {
        let pair = Ed25519KeyPair::from_pkcs8(&self.private).unwrap();
        let x = URL_SAFE_NO_PAD.encode(pair.public_key());
        let own = json!({ "kty": "OKP", "crv": "Ed25519", "kid": self.id, "x": x });
        json!({ "keys": [{ "kty": "oct", "k": "" }, own] }).to_string()
    }

    /// A token of Ann's, with these claims changed.
    pub fn sign(&self, changes: &Value) -> String {
        let mut claims =
            json!({ "iss": "https://id.example.com", "aud": "game", "sub": "ann", "exp": 9e9 });
        json_patch::merge(&mut claims, changes);
        let header = Header {
            kid: Some(self.id.into()),
            ..Header::new(Algorithm::EdDSA)
        };
        jsonwebtoken::encode(&header, &claims, &EncodingKey::from_ed_der(&self.private)).unwrap()
    }

    /// Those of a host that reads it from a file, saved as Windows might.
    pub fn flags(&self, database: &TestDatabase) -> String {
        let file = database.scratch().join("jwks.json");
        std::fs::write(&file, format!("\u{feff}{}\r\n", self.jwks())).unwrap();
        format!("--jwks {} {PARTIES}", file.display())
    }
}

/// Serves whatever it is given, and counts how often.
#[derive(Clone, Default)]
struct KeyServer {
    /// A status and a body.
    answer: Arc<Mutex<(u16, String)>>,
    asked: Arc<AtomicUsize>,
}

impl KeyServer {
    /// Returns the flags of a host that uses it.
    fn start(&self) -> String {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let flags = format!(
            "--jwks http://{}/keys {PARTIES}",
            listener.local_addr().unwrap()
        );
        let server = self.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                BufReader::new(&stream)
                    .lines()
                    .map_while(Result::ok)
                    .find(String::is_empty);
                server.asked.fetch_add(1, Ordering::SeqCst);
                let (status, body) = server.answer.lock().unwrap().clone();
                let _ = write!(
                    stream,
                    "HTTP/1.1 {status} X\r\nConnection: close\r\n\r\n{body}"
                );
            }
        });
        flags
    }

    fn answers(&self, status: u16, body: impl Into<String>) {
        *self.answer.lock().unwrap() = (status, body.into());
    }
}

fn welcome(host: &Served, token: &str) -> Value {
    fields(&host.live("r", token).expect("welcome"), ["actor", "role"])
}

#[track_caller]
fn refuses(host: &Served, token: &str, status: u16, cause: &str) {
    let reply = host.get("/v1/rooms/r/view", token);
    assert!(
        reply.status == status && reply.text.contains(cause),
        "{}",
        reply.text
    );
}

#[test]
fn a_token_must_be_for_this_host_and_its_claims_grant_only_what_is_mapped() {
    let database = TestDatabase::sqlite();
    let key = Key::new("one");
    let mapping = "--role-claim /realm/groups --map-role game-masters=gm";
    let (host, gm) = hosting(
        database.location(),
        &format!("{} {mapping}", key.flags(&database)),
    );

    for (changes, cause) in [
        (json!({ "iss": "https://other.example.com" }), "`iss`"),
        (json!({ "aud": "another game" }), "`aud`"),
        (json!({ "aud": null }), "`aud`"),
        (json!({ "exp": 1 }), "expired"),
        (json!({ "nbf": 8e9 }), "`nbf`"),
        (json!({ "sub": "" }), "`sub`"),
    ] {
        refuses(&host, &key.sign(&changes), 401, cause);
    }
    refuses(&host, &Key::new("one").sign(&json!({})), 401, "signature");
    refuses(
        &host,
        &Key::new("two").sign(&json!({})),
        401,
        "key is unknown",
    );

    for subject in ["roomlog", "guest:1", "gm"] {
        let token =
            key.sign(&json!({ "sub": subject, "role": "gm", "realm": { "groups": ["gm"] } }));
        assert_eq!(
            welcome(&host, &token),
            json!([format!("user:{subject}"), "player"])
        );
        refuses(&host, &token, 404, "no such room");
    }
    let mapped = key.sign(&json!({ "realm": { "groups": ["staff", "game-masters"] } }));
    assert_eq!(welcome(&host, &mapped), json!(["user:ann", "gm"]));
    assert_eq!(welcome(&host, &gm), json!(["gm", "gm"]));
}

#[test]
fn a_table_admits_a_user_who_has_a_creature() {
    let database = TestDatabase::sqlite();
    let key = Key::new("one");
    let (host, gm) = hosting(database.location(), &key.flags(&database));
    host.create("table", "tabletop", &gm);
    let ann = key.sign(&json!({}));
    host.get("/v1/rooms/table/view", &ann)
        .problem(404, "NotFound");

    let rogue = json!({
        "type": "AddCreature", "creature": "rogue", "name": "Rogue", "side": "character",
        "player": "user:ann", "max_hp": 9, "armour": 9, "cell": { "x": 0, "y": 0 },
    });
    host.command("table", &gm, "c", &rogue).ok();
    host.get("/v1/rooms/table/view", &ann).ok();
}

#[test]
fn keys_are_fetched_seldom_outlast_an_outage_and_end_when_they_are_withdrawn() {
    let database = TestDatabase::sqlite();
    let keys = KeyServer::default();
    let (host, _, mut clock) = hosting_with_clock(database.location(), &keys.start());
    let [old, new] = [Key::new("old"), Key::new("new")];
    let [old_token, new_token] = [&old, &new].map(|key| key.sign(&json!({})));

    for (status, body, cause) in [
        (500, String::new(), "cannot be read"),
        (302, old.jwks(), "cannot be read"),
        (200, "<html>".into(), "malformed"),
        (200, r#"{"keys":[]}"#.into(), "no key for signing"),
        (200, " ".repeat(300_000), "more than 262144 bytes"),
    ] {
        keys.answers(status, body);
        refuses(&host, &old_token, 503, cause);
        clock.skip(6, &host);
    }

    keys.answers(200, old.jwks());
    welcome(&host, &old_token);
    let before = keys.asked.load(Ordering::SeqCst);
    for _ in 0..50 {
        refuses(&host, &new_token, 401, "key is unknown");
    }
    // One, unless this machine is so slow that pauses pass meanwhile.
    assert!(keys.asked.load(Ordering::SeqCst) - before < 10);

    keys.answers(500, "");
    clock.skip(301, &host);
    welcome(&host, &old_token);
    keys.answers(200, new.jwks());
    clock.skip(6, &host);
    welcome(&host, &new_token);
    refuses(&host, &old_token, 401, "key is unknown");

    keys.answers(500, "");
    clock.skip(3601, &host);
    refuses(&host, &new_token, 503, "cannot be read");
}

#[test]
fn flags_that_would_let_anyone_in_stop_the_host_from_starting() {
    let database = TestDatabase::sqlite();
    let roomlog = stock(database.location()).with("ROOMLOG_LISTEN", "127.0.0.1:0");
    for (flags, cause) in [
        (
            format!("--jwks http://id.example.com/keys {PARTIES}"),
            "https://",
        ),
        (format!("--jwks absent.json {PARTIES}"), "absent.json"),
        ("--jwks keys.json --issuer me".into(), "--audience"),
        ("--jwks keys.json --audience game".into(), "--issuer"),
        ("--allow-origin *".into(), "no wildcard"),
        ("--allow-origin https://example.com/game".into(), "no path"),
    ] {
        roomlog
            .run(&format!("serve {flags}"))
            .could_not_run(&[cause]);
    }
}
