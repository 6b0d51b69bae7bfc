//! `state --as`, and the changes in `audit explain`.

use roomlog::serde_json::value::to_raw_value;
use roomlog::serde_json::{Value, json};
use roomlog::server::ServerOptions;
use roomlog::{App, Caller, Context, Fold, Refusal, Rules, Snapshot, Store, Viewer};
use roomlog_audit::history;
use roomlog_core::Cartridges;

use super::table::*;
use crate::support::*;

on_both_backends!(an_auditor_sees_what_a_player_saw);

/// The map's squares, row after row.
fn squares(view: &Value) -> String {
    let rows = view["map"]["rows"].as_array().expect("there is a map");
    rows.iter().map(text).collect()
}

async fn an_auditor_sees_what_a_player_saw(database: &TestDatabase) {
    let table = Table::with_rooms(database, &["r"]);
    let map = json!({ "width": 60, "height": 3, "daylight": true, "walls": [], "lights": [] });
    table.gm_does("r", &json!({ "type": "DrawMap", "map": map }));
    table.gm_does("r", &hidden_monster("spider"));
    table.gm_does("r", &note("the butler"));
    table
        .host
        .command("r", &table.ann, "hello", &say("Hello."))
        .ok();
    let at_first = table.anns_view("r");
    let moved = table.gm_does("r", &step("hero", 58));
    table.gm_does("r", &note("the cook"));
    let at_last = table.anns_view("r")["view"].take();
    assert!(
        squares(&at_last).contains(','),
        "she remembers where she was"
    );
    let gms = table.host.get("/v1/rooms/r/view", &table.gm).ok();

    // What she has explored is stored by now.
    let table = table.restarted();
    let roomlog = &table.roomlog;
    let shown = roomlog.get("state r --as ann");
    assert_eq!(shown["view"], at_last);
    assert_eq!(shown["view"]["log"][0]["said"]["text"], "Hello.");
    assert_eq!(shown.get("state"), None);
    let printed = roomlog.run("state r --as ann").stdout;
    assert!(
        printed.contains("Hello.") && !printed.contains("spider"),
        "{printed}"
    );
    assert_eq!(
        roomlog.get("state r --as gm --role gm")["view"],
        gms["view"]
    );

    let view_at = |at: &str| roomlog.get(&format!("state r --as ann --at {at}"))["view"].take();
    assert_eq!(view_at(&text(&at_first["at"])), at_first["view"]);
    assert_eq!(
        squares(&view_at(&moved)),
        squares(&at_last).replace(',', " ")
    );

    let auditor = token(roomlog, "audrey", "auditor", "");
    let path = format!("/v1/rooms/r/state?at={}", text(&gms["at"]));
    let get = |rest: &str| table.host.get(&format!("{path}&{rest}"), &auditor);
    assert_eq!(get("as=ann").ok(), at_last);
    assert_eq!(get("as=gm&role=gm").ok(), gms["view"]);
    for wrong in ["role=gm", "as=", "as=ann&role=auditor"] {
        get(wrong).problem(400, "InvalidInput");
    }
    roomlog.run("state r --role gm").could_not_run(&["--as"]);

    let archive = database.scratch().join("r.archive");
    let archive = archive.display();
    roomlog.get(&format!("archive create r --out {archive} --force"));
    let archived = roomlog.get(&format!("state r --as ann --archive {archive}"));
    assert_eq!(archived["view"], at_last);
}

#[test]
fn explain_and_diff_name_the_same_paths() {
    let database = TestDatabase::sqlite();
    let table = Table::with_rooms(&database, &["r"]);
    let Table { roomlog, host, .. } = &table;
    table.gm_does("r", &step("ogre", 5));
    table.gm_does("r", &say("Hello."));
    table.gm_does(
        "r",
        &json!({ "type": "RemoveCreature", "creature": "ogre" }),
    );
    let auditor = token(roomlog, "audrey", "auditor", "");

    let changes = |seq: u64| {
        let explained = roomlog.get(&format!("audit explain r 1@{seq}"))["changes"].take();
        let diff = roomlog.get(&format!("audit diff r 1@{} 1@{seq}", seq - 1));
        assert_eq!(explained, diff["changes"]);
        let path = format!("/v1/rooms/r/explain?at=1@{seq}");
        assert_eq!(host.get(&path, &auditor).ok()["changes"], explained);
        explained
    };
    let moved = json!({ "op": "replace", "path": "/creatures/ogre/cell/x", "was": 1, "value": 5 });
    assert_eq!(changes(3), json!([moved]));
    assert_eq!(changes(4)[0]["value"]["said"]["text"], "Hello.");
    assert_eq!(changes(5)[0]["op"], "remove");
    let printed = roomlog.run("audit explain r 1@3").stdout;
    assert!(
        printed.contains("~ /creatures/ogre/cell/x: 1 -> 5"),
        "{printed}"
    );
}

#[roomlog::state]
#[derive(Default)]
struct Score {
    points: u32,
}

#[roomlog::data]
enum Event {
    Scored { points: u32 },
}

impl Fold for Score {
    const NAME: &str = "score";
    type Event = Event;

    fn apply(&mut self, Event::Scored { points }: Event) -> Result<(), Refusal> {
        self.points += points;
        Ok(())
    }
}

impl Snapshot for Score {
    const SCHEMA_VERSION: u32 = 1;
}

impl Rules for Score {
    type Command = Event;
    type View = ();

    fn decide(&self, command: Event, _: &mut Context<Self>) -> Result<Vec<Event>, Refusal> {
        Ok(vec![command])
    }

    fn view(&self, _: &Viewer) {}
}

#[tokio::test(flavor = "multi_thread")]
async fn explain_names_a_plain_field_too() {
    let database = TestDatabase::sqlite();
    let store = Store::open(database.location()).await.unwrap();
    let options = ServerOptions::at("http://127.0.0.1:1");
    let server = App::new()
        .cartridge::<Score>()
        .start(&store, options)
        .unwrap();
    server.host().create("r", "score").await.unwrap();
    let command = to_raw_value(&json!({ "type": "Scored", "points": 3 })).unwrap();
    let at = server
        .host()
        .command("r", &Caller::player("ann"), "k", command)
        .await
        .unwrap();
    server.drain().await;

    let score = roomlog_sdk::cartridge::<Score>().unwrap();
    let cartridges = Cartridges::default().with(score).unwrap();
    let explained = history::explain(&store, &cartridges, "r", at)
        .await
        .unwrap();
    assert!(explained.entities.is_empty());
    assert_eq!(
        json!(explained.changes),
        json!([{ "op": "replace", "path": "/points", "was": 0, "value": 3 }])
    );
}
