//! Hosts whose wall clocks are wrong, or are set while they run.

use roomlog::Time;
use roomlog::serde_json::{Value, json};
use test_support::WallClock;

use super::peer::Peer;
use crate::support::*;

on_both_backends!(frames_and_erasures_are_shown_after_the_wall_clock_is_set_back);

fn serve_by(clock: &WallClock, database: &TestDatabase) -> Served {
    Served::start(
        &clock.given_to(&stock(database.location())),
        "--recheck-interval-ms 100",
    )
}

async fn frames_and_erasures_are_shown_after_the_wall_clock_is_set_back(database: &TestDatabase) {
    let roomlog = stock(database.location());
    let gm = token(&roomlog, "gm", "gm", "");
    let clock = WallClock::off_by(0);
    let host = serve_by(&clock, database);
    host.create("r", "tabletop", &gm);
    let mut peer = Peer::join(&host.url, &gm);
    let say = |id: &str| {
        host.command("r", &gm, id, &json!({ "type": "Say", "text": "a secret" }))
            .ok()["at"]
            .take()
    };
    say("before");
    clock.set_off_by(-3600);
    let at = say("after");
    while peer.read()["at"] != at {}

    roomlog.get("privacy erase --subject gm --actor dpo");
    while peer.expect("view").to_string().contains("a secret") {}
}

#[tokio::test(flavor = "multi_thread")]
async fn a_host_whose_clock_is_ahead_fires_no_timer_early_and_stores_the_databases_time() {
    let database = TestDatabase::postgres().await;
    let roomlog = stock(database.location());
    let gm = token(&roomlog, "gm", "gm", "--ttl 1d");
    let first = Served::start(&roomlog, "");
    first.create("r", "tabletop", &gm);
    let ogre = json!({
        "type": "AddCreature", "creature": "ogre", "name": "Ogre", "side": "monster", "max_hp": 9, "armour": 5,
        "cell": { "x": 0, "y": 0 },
    });
    first.command("r", &gm, "ogre", &ogre).ok();
    let prone =
        json!({ "type": "AddCondition", "target": "ogre", "condition": "prone", "seconds": 1200 });
    first.command("r", &gm, "prone", &prone).ok();
    first.process.signal("TERM");
    first.process.finish();

    let clock = WallClock::off_by(3600);
    let ahead = serve_by(&clock, &database);
    // A timer that is due goes ahead of a command.
    ahead
        .command(
            "r",
            &gm,
            "say",
            &json!({ "type": "Say", "text": "still down?" }),
        )
        .ok();
    let view = ahead.get("/v1/rooms/r/view", &gm).ok();
    assert_eq!(
        view["view"]["creatures"]["ogre"]["conditions"],
        json!(["prone"])
    );

    let records = roomlog.list("export");
    let time = |stamped: &Value| stamped["time"].as_str().unwrap().parse::<Time>().unwrap();
    let frame = ahead.live("r", &gm).expect("view");
    let diagnostics = roomlog.list("room diagnose r");
    for stamped in [
        records.last().unwrap(),
        diagnostics.last().unwrap(),
        &view,
        &frame,
    ] {
        assert!(
            time(stamped).since(time(&records[0])).as_secs() < 1200,
            "{stamped}"
        );
    }
}
