use roomlog::serde_json::json;

use crate::provider::Key;
use crate::support::*;

const TABLE: &[&str] = &["visitor", "player", "gm"];
const ANYONE: &[&str] = &["visitor", "player", "gm", "auditor", "operator"];
const GM: &[&str] = &["gm"];
const AUDIT: &[&str] = &["auditor", "operator"];
const OPERATOR: &[&str] = &["operator"];

/// Routes under these paths refuse a token that is for one room.
const WHOLE_DATABASE: &[&str] = &[
    "/v1/projections?",
    "/v1/projections/activity/rank",
    "/v1/releases",
    "/v1/gate",
    "/v1/erasures",
    "/v1/deletions",
    "/v1/projections/activity/retry",
    "/v1/lobbies/",
];

/// Written out here, apart from the server's own table. None is a route that takes no token.
const RULES: &[(&str, &str, Option<&[&str]>)] = &[
    ("get", "/healthz", None),
    ("get", "/metrics", None),
    ("get", "/openapi.json", None),
    ("get", "/console", None),
    ("post", "/v1/guests", None),
    ("get", "/v1/lobbies/{cartridge}/rooms", Some(TABLE)),
    ("get", "/v1/lobbies/{cartridge}/mine", Some(TABLE)),
    ("post", "/v1/lobbies/{cartridge}/rooms", Some(TABLE)),
    ("post", "/v1/lobbies/{cartridge}/match", Some(TABLE)),
    ("post", "/v1/rooms/{room}/join", Some(TABLE)),
    ("post", "/v1/rooms/{room}/invitations", Some(TABLE)),
    ("get", "/v1/rooms/{room}/review", Some(TABLE)),
    ("get", "/v1/lookups/{name}", Some(TABLE)),
    ("put", "/v1/rooms/{room}/expelled/{actor}", Some(OPERATOR)),
    (
        "delete",
        "/v1/rooms/{room}/expelled/{actor}",
        Some(OPERATOR),
    ),
    ("get", "/assets/{file}", None),
    ("get", "/v1/rooms", Some(AUDIT)),
    ("get", "/v1/rooms/{room}/branches", Some(AUDIT)),
    ("get", "/v1/rooms/{room}/explain", Some(AUDIT)),
    ("get", "/v1/rooms/{room}/state", Some(AUDIT)),
    ("get", "/v1/rooms/{room}/diff", Some(AUDIT)),
    ("get", "/v1/history", Some(AUDIT)),
    ("get", "/v1/history.csv", Some(AUDIT)),
    ("get", "/v1/rooms/{room}/commit", Some(AUDIT)),
    ("get", "/v1/rooms/{room}/record", Some(AUDIT)),
    ("get", "/v1/rooms/{room}/diagnostics", Some(AUDIT)),
    ("get", "/v1/erasures", Some(AUDIT)),
    ("get", "/v1/deletions", Some(AUDIT)),
    ("get", "/v1/me", Some(ANYONE)),
    ("post", "/v1/projections/{name}/retry", Some(OPERATOR)),
    ("post", "/v1/verify", Some(AUDIT)),
    ("get", "/v1/verify", Some(AUDIT)),
    ("get", "/v1/projections", Some(AUDIT)),
    ("get", "/v1/releases", Some(AUDIT)),
    ("get", "/v1/gate", Some(AUDIT)),
    ("post", "/v1/releases/{release}/pause", Some(OPERATOR)),
    ("post", "/v1/releases/{release}/resume", Some(OPERATOR)),
    ("post", "/v1/releases/{release}/throttle", Some(OPERATOR)),
    ("post", "/v1/releases/{release}/cancel", Some(OPERATOR)),
    ("get", "/v1/projections/{name}", Some(AUDIT)),
    ("get", "/v1/projections/{name}/rank", Some(AUDIT)),
    ("get", "/v1/rooms/{room}/events", Some(AUDIT)),
    ("post", "/v1/rooms/{room}/events/sign-in", Some(AUDIT)),
    ("put", "/v1/rooms/{room}", Some(GM)),
    ("post", "/v1/rooms/{room}/checkouts", Some(GM)),
    (
        "post",
        "/v1/rooms/{room}/checkouts/{candidate}/commit",
        Some(GM),
    ),
    ("post", "/v1/rooms/{room}/commands", Some(TABLE)),
    ("get", "/v1/rooms/{room}/live", Some(TABLE)),
    ("get", "/v1/rooms/{room}/view", Some(TABLE)),
    ("get", "/v1/rooms/{room}/timeline", Some(GM)),
    ("get", "/v1/rooms/{room}/documents/{name}", Some(TABLE)),
    (
        "delete",
        "/v1/rooms/{room}/documents/{name}",
        Some(&["gm", "operator"]),
    ),
    ("post", "/v1/rooms/{room}/document-news", None),
    ("get", "/v1/rooms/{room}/lookups/{name}", Some(TABLE)),
];

#[test]
fn every_route_with_every_kind_of_token() {
    let database = TestDatabase::sqlite();
    let ((host, _), roomlog) = (hosting(database.location(), ""), stock(database.location()));
    let paths = host.get("/openapi.json", "").ok()["paths"].take();
    let routes = paths
        .as_object()
        .unwrap()
        .iter()
        .flat_map(|(path, methods)| {
            methods
                .as_object()
                .unwrap()
                .keys()
                .map(move |method| (&**method, &**path))
        });
    let ruled: std::collections::BTreeSet<_> = RULES
        .iter()
        .map(|(method, path, _)| (*method, *path))
        .collect();
    assert_eq!(
        routes.collect::<std::collections::BTreeSet<_>>(),
        ruled,
        "each route needs a rule here"
    );

    let stranger = roomlog.with("ROOMLOG_SECRET", "another secret, of another deployment");
    for role in ["visitor", "player", "gm", "auditor", "operator"] {
        let [anywhere, here, elsewhere, expired] = ["", "--room r", "--room other", "--ttl 0s"]
            .map(|rest| token(&roomlog, "ann", role, rest));
        let forged = token(&stranger, "ann", role, "");
        let unsigned = format!(
            "eyJhbGciOiJub25lIn0.{}.",
            anywhere.split('.').nth(1).unwrap()
        );
        for (method, path, allowed) in RULES {
            let path = format!(
                "{}?room=r",
                path.replace("{room}", "r")
                    .replace("{candidate}", "c")
                    .replace("{name}", "activity")
                    .replace("{release}", "next")
                    .replace("{file}", "dom.js")
            );
            // The rules of `r` let nobody review it.
            if path.contains("/review") && role != "visitor" && TABLE.contains(&role) {
                continue;
            }
            let denial = |token: &str| {
                Some(
                    host.send(&method.to_uppercase(), &path, token, &json!({}))
                        .status,
                )
                .filter(|status| [401, 403].contains(status))
            };
            let denials = [
                &anywhere, &here, &elsewhere, &expired, &forged, &unsigned, "",
            ]
            .map(denial);
            // It takes only another host's secret.
            if path.contains("/document-news") {
                assert_eq!(denials, [Some(401); 7]);
                continue;
            }
            let if_known = allowed.and_then(|allowed| (!allowed.contains(&role)).then_some(403));
            let [confined, unknown] = [403, 401].map(|status| allowed.map(|_| status));
            let has_anchor = *method == "post" && path.starts_with("/v1/verify");
            let in_room =
                if has_anchor || WHOLE_DATABASE.iter().any(|start| path.starts_with(start)) {
                    confined
                } else {
                    if_known
                };
            // A public lookup is of no room. It reads only the one that a token names.
            let of_another_room = if path.starts_with("/v1/lookups/") || path.starts_with("/v1/me")
            {
                if_known
            } else {
                confined
            };
            assert_eq!(
                denials,
                [
                    if_known,
                    in_room,
                    of_another_room,
                    unknown,
                    unknown,
                    unknown,
                    unknown
                ],
                "{role}: {method} {path}"
            );
        }
    }
}

#[test]
fn every_route_with_a_guests_token_and_a_providers() {
    let database = TestDatabase::sqlite();
    let key = Key::new("one");
    let (host, _) = hosting(
        database.location(),
        &format!("--guests {}", key.flags(&database)),
    );
    let guest = host.send("POST", "/v1/guests", "", &json!({})).ok();
    let user = key.sign(&json!({ "role": "operator", "room": "r" }));

    for token in [guest["token"].as_str().unwrap(), &user] {
        for (method, path, allowed) in RULES {
            let Some(allowed) = allowed else { continue };
            let body = if path.ends_with("/invitations") {
                json!({})
            } else {
                json!({ "command": set("a", 1) })
            };
            let ask = |room| {
                let path = path
                    .replace("{room}", room)
                    .replace("{name}", "leaderboard");
                let path = path
                    .replace("{cartridge}", "document")
                    .replace(['{', '}'], "");
                let reply =
                    host.try_send(&method.to_uppercase(), &path, token, "c", &body.to_string());
                reply.map(|reply| (reply.status, reply.text)).unwrap()
            };

            // No rules admit them, and `document` has no lobby.
            let expected = match path.rsplit('/').next() {
                _ if !allowed.contains(&"visitor") => 403,
                // It is a public one.
                _ if path.contains("/lookups/") => 200,
                _ if path.contains("/documents/") => 400,
                Some("me") => 200,
                Some("join") => 409,
                Some("live") => 400,
                _ => 404,
            };
            assert_eq!(ask("r").0, expected, "{method} {path}");
            assert_eq!(ask("r"), ask("none"), "{method} {path}");
        }
    }
}

#[test]
fn a_token_for_one_room_sees_no_other_and_unknown_parameters_are_refused() {
    let database = TestDatabase::sqlite();
    let ((host, gm), roomlog) = (hosting(database.location(), ""), stock(database.location()));
    host.create("s", "document", &gm);
    let [anywhere, here] = ["", "--room r"].map(|rest| token(&roomlog, "ann", "operator", rest));
    let page = |query: &str, token: &str| {
        let page = host.get(&format!("/v1/rooms{query}"), token).ok();
        json!([
            page["rooms"]
                .as_array()
                .unwrap()
                .iter()
                .map(|room| &room["room"])
                .collect::<Vec<_>>(),
            page["next"]
        ])
    };
    assert_eq!(page("?limit=1", &anywhere), json!([["r"], "r"]));
    assert_eq!(page("?limit=1&after=r", &anywhere), json!([["s"], null]));
    assert_eq!(page("", &here), json!([["r"], null]));
    assert_eq!(
        [&anywhere, &here].map(|token| host.get("/v1/verify", token).ok()["rooms"].take()),
        [2, 1]
    );

    for (method, path, _) in RULES
        .iter()
        .filter(|(.., allowed)| [Some(AUDIT), Some(OPERATOR)].contains(allowed))
    {
        let path = format!(
            "{}?misspelt=1",
            path.replace("{room}", "r").replace(['{', '}'], "")
        );
        let reply = host.send(&method.to_uppercase(), &path, &anywhere, &json!({}));
        assert!(
            reply.status == 400 && reply.text.contains("misspelt"),
            "{path}: {}",
            reply.text
        );
    }
    assert!(
        host.get("/console", "").headers["content-security-policy"]
            .to_str()
            .unwrap()
            .contains("default-src 'none'")
    );
    host.get("/assets/absent.js", "").problem(404, "NotFound");
}

#[test]
fn a_connection_ends_with_its_token() {
    let database = TestDatabase::sqlite();
    let (host, _, mut clock) = hosting_with_clock(database.location(), "");
    let mut client = host.live(
        "r",
        &token(&stock(database.location()), "ann", "player", "--ttl 80s"),
    );
    // A load that the skip overtook would miss its deadline, and that could close it first.
    client.expect("view");
    clock.skip(80, &host);
    assert_eq!(client.expect("closing")["code"], "Unauthenticated");
}

#[test]
fn one_actor_cannot_use_up_the_host() {
    let database = TestDatabase::sqlite();
    let (host, gm) = hosting(
        database.location(),
        "--requests-a-second 1 --max-clients-an-actor 1 --max-payload-bytes 100",
    );
    let ann = token(&stock(database.location()), "ann", "player", "");
    let mut only = host.live("r", &ann);
    host.get("/v1/rooms/r/live", &ann)
        .problem(429, "RateLimited");
    let limited = (0..1000)
        .map(|_| host.get("/v1/rooms/r/view", &ann))
        .find(|reply| reply.status != 200)
        .unwrap();
    assert_eq!(
        (limited.status, &limited.headers["retry-after"]),
        (429, &"1".parse().unwrap())
    );
    host.get("/v1/rooms/r/view", &gm).ok();
    only.expect("view");
    only.send(&json!("x".repeat(70_000)));
    assert_eq!(only.expect("closing")["code"], "TooLarge");
}

#[test]
fn with_no_secret_set_one_is_made_in_a_private_file() {
    use std::os::unix::fs::PermissionsExt;
    let database = TestDatabase::sqlite();
    let roomlog = Binary::new(env!("CARGO_BIN_EXE_roomlog"), database.location());
    let gm = token(&roomlog, "gm", "gm", "");
    Served::start(&roomlog, "").create("r", "document", &gm);
    assert_eq!(
        std::fs::metadata(format!("{}.secret", database.location()))
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o600
    );
    roomlog
        .with("ROOMLOG_SECRET", "short")
        .run("token --actor a --role gm")
        .could_not_run(&["ROOMLOG_SECRET", "32 bytes"]);
}

#[test]
fn the_openapi_document_describes_the_messages_and_has_no_dangling_reference() {
    let database = TestDatabase::sqlite();
    let reply = hosting(database.location(), "").0.get("/openapi.json", "");
    let document = reply.ok();
    for reference in reply
        .text
        .split("\"$ref\":\"#")
        .skip(1)
        .map(|rest| rest.split('"').next().unwrap())
    {
        assert!(document.pointer(reference).is_some(), "{reference}");
    }
    let client = document["components"]["schemas"]["ClientMessage"]["oneOf"]
        .as_array()
        .unwrap();
    assert_eq!(
        client
            .iter()
            .find(|message| message["properties"]["type"]["const"] == "checkout")
            .unwrap()["required"],
        json!(["to", "type"])
    );
    assert!(
        document["components"]["schemas"]["ServerMessage"]
            .to_string()
            .contains("update_required")
    );
}
