//! A script's rooms on a real host.

use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use roomlog::serde_json::{Value, json};
use test_support::{Served, TestDatabase, on_both_backends, token, wait_until};

use super::{AUCTION, Project, only, serve, view};

on_both_backends!(it_is_played_projected_audited_erased_and_archived);

async fn it_is_played_projected_audited_erased_and_archived(database: &TestDatabase) {
    let project = Project::new();
    let roomlog = only(
        project.on(database.location()),
        &project.write("game.js", AUCTION),
    );
    let (host, gm, ann) = serve(&roomlog, "auction", "--guests");
    let commands = [
        (&ann, json!({ "type": "Sit" })),
        (&ann, json!({ "type": "Say", "text": "my secret" })),
        (&gm, json!({ "type": "Open" })),
        (&ann, json!({ "type": "Bid", "amount": 4 })),
        (&gm, json!({ "type": "Close" })),
    ];
    for (nth, (sender, command)) in commands.iter().enumerate() {
        host.command("r", sender, &format!("k{nth}"), command).ok();
    }
    let before = view(&host, &ann);
    assert_eq!(before["bidders"]["ann"]["coins"], 6);
    assert_eq!(before["chat"], json!(["my secret"]));

    // The text is not in the digest, so this is the same command.
    host.command("r", &ann, "k1", &json!({ "type": "Say", "text": "other" }))
        .ok();
    let rounded = json!({ "type": "Grant", "actor": "ann", "amount": u64::MAX - 2 });
    host.command("r", &ann, "big", &rounded)
        .problem(400, "InvalidInput");

    let guest = host.send("POST", "/v1/guests", "", &json!({})).ok()["token"].clone();
    let guest = guest.as_str().unwrap();
    host.get("/v1/rooms/r/view", guest).problem(404, "NotFound");
    let leaders = json!([{ "key": "ann", "buyer": "ann", "spent": 4, "dearest": 4 }]);
    wait_until("the totals have the sale", || {
        host.get("/v1/lookups/spenders?index=spent&descending=true", guest)
            .ok()["rows"]
            == leaders
    });
    assert_eq!(
        host.get("/v1/lookups/spenders?index=spent&rank=ann", guest)
            .ok()["rank"],
        1
    );
    host.get("/v1/lookups/streaks", guest)
        .problem(404, "NotFound");
    wait_until("the fold has it too", || {
        !roomlog.list("projections query streaks").is_empty()
    });

    host.process.signal("TERM");
    assert_eq!(host.process.finish().status, Some(0));
    let loaded = roomlog.get("state r");
    assert_eq!(loaded["hydration"]["replayed"], 0);
    assert_eq!(loaded["state"], roomlog.get("state r --replay")["state"]);
    assert_eq!(roomlog.get("state r --as ann")["view"], before);
    assert_eq!(roomlog.get("snapshots verify")["intact"], true);

    let explained = roomlog.get("audit explain r 1@1");
    assert_eq!(explained["entities"]["ann"]["after"]["coins"], 10);
    roomlog.get("privacy erase --subject ann --actor officer");
    assert_eq!(roomlog.get("state r")["state"]["chat"], json!([null]));
    assert_eq!(roomlog.get("audit verify")["intact"], true);

    let archive = project.path("r.gz");
    let created = roomlog.get(&format!("archive create r --out {archive} --force"));
    assert_eq!(
        created["artefacts"]["script"],
        json!([crate::support::digest(AUCTION)])
    );
    assert_eq!(roomlog.list("projections query spenders")[0]["spent"], 4);
    roomlog.get(&format!("archive restore {archive}"));
    assert_eq!(roomlog.get("state r")["at"], loaded["at"]);
}

/// The marks of this game depend on other fields, and on who is connected.
#[test]
fn patches_lead_to_the_whole_view() {
    let project = Project::new();
    let roomlog = project.with_rules(AUCTION);
    let (host, gm, ann) = serve(&roomlog, "auction", "--no-workers");
    let bob = token(&roomlog, "bob", "player", "");
    let viewers = [&gm, &ann, &bob];
    let mut clients = viewers.map(|viewer| host.live("r", viewer));

    let mut dice = ChaCha8Rng::seed_from_u64(1);
    let mut is_open = false;
    for step in 0..60 {
        let actor = ["ann", "bob"].choose(&mut dice).unwrap();
        let (sender, command) = match (step, dice.random_range(0..5), is_open) {
            (0, ..) => (&ann, json!({ "type": "Sit" })),
            (1, ..) => (&bob, json!({ "type": "Sit" })),
            (_, 0, _) => (&gm, json!({ "type": "Deal" })),
            (_, 1, _) => {
                let amount = dice.random_range(-30..30);
                (
                    &gm,
                    json!({ "type": "Grant", "actor": actor, "amount": amount }),
                )
            }
            (_, _, false) => (&gm, json!({ "type": "Open" })),
            (_, 2, true) => (&gm, json!({ "type": "Close" })),
            _ => (
                viewers[1 + step % 2],
                json!({ "type": "Bid", "amount": step }),
            ),
        };
        is_open = command["type"] == "Open" || (is_open && command["type"] != "Close");
        host.command("r", sender, &format!("k{step}"), &command)
            .ok();

        for (client, actor) in clients.iter_mut().zip(["gm --role gm", "ann", "bob"]) {
            let mut expected = roomlog.get(&format!("state r --as {actor}"))["view"].clone();
            expected["online"] = json!(["ann", "bob", "gm"]);
            while client.view != expected {
                client.read();
            }
        }
    }
}

#[test]
fn a_site_is_served_beside_the_routes_and_never_with_the_database() {
    let project = Project::new();
    let roomlog = project.with_rules(AUCTION);
    project.write("site/index.html", "{\"page\":1}");
    project.write("site/.env", "SECRET=1");
    let host = Served::start(&roomlog, &format!("--site {}", project.path("site")));
    assert_eq!(host.get("/", "").ok(), json!({ "page": 1 }));
    assert_eq!(host.get("/healthz", "").status, 200);
    for path in [
        "/v1/nothing",
        "/../game.js",
        "/%2e%2e/roomlog.db",
        "/.env",
        "/%2eenv",
    ] {
        host.get(path, "").problem(404, "NotFound");
    }
    host.send("POST", "/v1/nothing", "", &Value::Null)
        .problem(404, "NotFound");

    let serve = |folder: &str| {
        roomlog.run(&format!(
            "serve --listen 127.0.0.1:0 --site {}",
            project.path(folder)
        ))
    };
    serve("").could_not_run(&["the database and its secret"]);
    serve("none").could_not_run(&["there is no folder"]);
}

#[test]
fn a_patch_follows_the_order_of_keys_in_a_small_collection_and_in_a_large_one() {
    for size in [3, 40] {
        let project = Project::new();
        let roomlog = project.with_rules(&format!(
            "const seats = Array.from({{ length: {size} }}, (_, nth) => [`p${{nth}}`, {{}}]);
             export default {{ name: 'turns', schemaVersion: 1,
               initial: {{ seats: Object.fromEntries(seats) }},
               commands: {{ Pass: () => ({{ type: 'Passed' }}) }},
               events: {{ Passed({{ seats }}) {{
                 const [[name, seat]] = Object.entries(seats);
                 delete seats[name];
                 seats[name] = seat;
               }} }},
               visible: {{ first: {{ compute: (state) => Object.keys(state.seats)[0] }} }},
             }};"
        ));
        let (host, _, ann) = serve(&roomlog, "turns", "--no-workers");
        let mut client = host.live("r", &ann);
        for first in ["p1", "p2"] {
            host.command("r", &ann, first, &json!({ "type": "Pass" }))
                .ok();
            while client.view != json!({ "first": first }) {
                client.read();
            }
        }
    }
}
