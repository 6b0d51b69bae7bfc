//! Names that stand in a URL, and the keys that name commands.

use roomlog::serde_json::{Value, json};
use roomlog::server::ServerOptions;
use roomlog::{App, Caller, Error, Projections, Store, Writer};
use roomlog_cartridges::document::Document;

use crate::raw::{self, bearer};
use crate::support::*;

on_both_backends!(
    a_name_that_no_url_reaches_is_refused_when_new,
    a_stored_room_keeps_a_name_that_no_url_reaches,
    a_quoted_and_a_bare_key_are_one,
    a_command_that_was_stored_with_its_quotes_gets_its_first_answer,
);

const UNREACHABLE: &str = "cannot be reached by a URL";

fn line(room: &str) -> String {
    json!({ "room": room, "cartridge": "document", "type": "Set", "data": { "key": "a", "value": 1 } }).to_string()
}

async fn a_name_that_no_url_reaches_is_refused_when_new(database: &TestDatabase) {
    let roomlog = stock(database.location());
    let (host, gm) = hosting(database.location(), "");
    let store = Store::open(database.location()).await.unwrap();
    for name in [".", "..", "../../../a", "a/.."] {
        let path = format!("/v1/rooms/{}", name.replace('.', "%2E").replace('/', "%2F"));
        let refusal = host
            .send("PUT", &path, &gm, &json!({ "cartridge": "document" }))
            .problem(400, "InvalidInput");
        assert!(refusal.to_string().contains(UNREACHABLE));
        roomlog
            .pipe("import -", &line(name))
            .could_not_run(&["line 1", UNREACHABLE]);
        roomlog
            .run(&format!("snapshots schedule --all --release {name}"))
            .could_not_run(&[UNREACHABLE]);
        assert!(
            Writer::<Document>::open(&store, name)
                .await
                .unwrap_err()
                .to_string()
                .contains(UNREACHABLE)
        );
    }
    assert_eq!(store.rooms().by_name("", 10).await.unwrap().len(), 1);
    for name in ["...", ".a", "a/b", "a..b"] {
        roomlog.import(&line(name));
    }
}

#[tokio::test]
async fn a_lookup_or_an_asset_that_no_url_reaches_stops_the_start() {
    #[roomlog::data]
    struct Asked {}

    async fn nothing(_: Projections, _: Caller, _: Asked) -> Result<Value, Error> {
        Ok(Value::Null)
    }

    let database = TestDatabase::sqlite();
    let store = Store::open(database.location()).await.unwrap();
    for (app, cause) in [
        (App::new().lookup(".", nothing), UNREACHABLE),
        (App::new().lookup("", nothing), "is empty"),
        (App::new().assets(&[("..", "")]), UNREACHABLE),
        (App::new().assets(&[("client.js", "")]), "already"),
        (App::new().assets(&[("a.js", ""), ("a.js", "")]), "already"),
    ] {
        let refusal = app
            .start(&store, ServerOptions::at("http://127.0.0.1"))
            .unwrap_err();
        assert!(refusal.message.contains(cause), "{refusal}");
    }
}

async fn a_stored_room_keeps_a_name_that_no_url_reaches(database: &TestDatabase) {
    let roomlog = stock(database.location());
    let store = Store::open(database.location()).await.unwrap();
    store
        .rooms()
        .take_all(&[store.room(".", "document").unwrap()])
        .await
        .unwrap();

    roomlog.import(&line("."));
    Writer::<Document>::open(&store, ".").await.unwrap();
    let host = Served::start(&roomlog, "");
    let gm = token(&roomlog, "gm", "gm", "--room .");
    host.create("%2E", "document", &gm);
    assert_eq!(
        host.command("%2E", &gm, "k", &set("b", 2)).ok()["at"],
        "1@2"
    );
    drop(host);

    let export = roomlog.run("export").stdout;
    let archive = database.scratch().join("dot.gz").display().to_string();
    roomlog.get(&format!("archive create . --force --out {archive}"));
    let (by_export, by_archive) = (database.sibling().await, database.sibling().await);
    stock(by_export.location()).import(&export);
    stock(by_archive.location()).get(&format!("archive restore {archive}"));
    for copy in [by_export, by_archive] {
        assert_eq!(stock(copy.location()).run("export").stdout, export);
    }
}

async fn a_quoted_and_a_bare_key_are_one(database: &TestDatabase) {
    let (host, gm) = hosting(database.location(), "");
    let at = |key: &str| host.command("r", &gm, key, &set("a", 1)).ok()["at"].take();
    assert_eq!(
        [r#""k1""#, "k1", r#""k1""#, r#""k1";unknown=1"#].map(at),
        ["1@1"; 4]
    );
    assert_eq!([r#"a"b\"#, r#""a\"b\\""#].map(at), ["1@2"; 2]);
    let longest = "k".repeat(255);
    assert_eq!(
        [&format!("\"{longest}\""), &longest].map(|key| at(key)),
        ["1@3"; 2]
    );
    host.command("r", &gm, r#""k1""#, &set("a", 2))
        .problem(422, "CommandIdReused");
    for malformed in [r#""k2"#, r#""""#, r#""k2", "k3""#, r#""roomlog:k""#] {
        host.command("r", &gm, malformed, &set("a", 1))
            .problem(400, "InvalidInput");
    }

    let body = json!({ "command": set("a", 1) }).to_string();
    let headers = [
        &bearer(&gm),
        "Idempotency-Key: k4",
        "Idempotency-Key: k5",
        &format!("Content-Length: {}", body.len()),
    ];
    let mut twice = raw::ask(&host.url, "POST /v1/rooms/r/commands", &headers);
    std::io::Write::write_all(&mut twice, body.as_bytes()).unwrap();
    assert_eq!(raw::status(&mut twice), 400);
}

async fn a_command_that_was_stored_with_its_quotes_gets_its_first_answer(database: &TestDatabase) {
    let (host, gm) = hosting(database.location(), "");
    // A WebSocket's ids are stored as they are, as 0.1.0 stored the header.
    let mut player = host.live("r", &gm);
    player.send(&json!({ "type": "command", "id": r#""k1""#, "command": set("a", 1) }));
    assert_eq!(player.expect("ack")["at"], "1@1");
    host.command("r", &gm, "k2", &set("a", 2)).ok();
    assert_eq!(
        host.command("r", &gm, r#""k1""#, &set("a", 1)).ok()["at"],
        "1@1"
    );
    assert_eq!(host.get("/v1/rooms/r/view", &gm).ok()["at"], "1@2");
}
