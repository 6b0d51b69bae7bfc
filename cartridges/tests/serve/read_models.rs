//! Read models across rooms and subscriptions, as an operator and a player meet them.

use std::io::ErrorKind;
use std::net::TcpListener;

use roomlog::serde_json::{Value, json};
use roomlog_cartridges::route::{GRAPH, rounds};

use crate::support::*;

on_both_backends!(
    leaderboards_follow_undos_and_outlast_archiving,
    nothing_is_delivered_unless_asked_for_and_then_nothing_old,
    read_models_go_on_at_once_after_a_kill,
);

/// A race that starts on that day, and whose racers finish in this order.
fn race(room: &str, mode: &str, day: &str, finishes: &[(&str, u64)]) -> String {
    let round = &rounds()[0];
    let mut events = Vec::new();
    for (player, _) in finishes {
        events.push(("Joined", json!({ "player": player })));
    }
    let started_at = format!("{day}T00:00:05Z");
    let start = json!({ "mode": mode, "round": round, "started_at": started_at });
    events.push(("RoundStarted", start));
    for (player, _) in finishes {
        let entry = json!({ "player": player, "graph": GRAPH, "round": round.id });
        events.push(("Entered", entry));
    }
    for (player, after_ms) in finishes {
        events.push((
            "Finished",
            json!({ "player": player, "after_ms": after_ms }),
        ));
    }

    let line = |(kind, data): (&str, Value)| {
        let line =
            json!({ "room": room, "cartridge": "route", "type": kind, "data": data, "time": day });
        format!("{line}\n")
    };
    events.into_iter().map(line).collect()
}

async fn leaderboards_follow_undos_and_outlast_archiving(database: &TestDatabase) {
    let roomlog = stock(database.location());
    for history in [
        race(
            "one",
            "lobby",
            "2027-01-01",
            &[("ann", 9000), ("bob", 9500)],
        ),
        race(
            "two",
            "lobby",
            "2027-01-01",
            &[("ann", 7000), ("bob", 8000)],
        ),
        race(
            "three",
            "lobby",
            "2027-01-01",
            &[("bob", 9900), ("cy", 9990)],
        ),
        race("d1", "daily", "2027-01-01", &[("ann", 6000)]),
        race("d2", "daily", "2027-01-01", &[("bob", 5000)]),
        race("d3", "daily", "2027-01-02", &[("cy", 1000)]),
    ] {
        roomlog.import(&history);
    }
    let archive = database.scratch().join("one.archive");
    roomlog.get(&format!("archive create one --out {}", archive.display()));
    roomlog.get("projections run --until-idle");

    let host = Served::start(&roomlog, "");
    let bob = token(&roomlog, "bob", "player", "--room two");
    let look_up = |question: &str, field: &str| {
        let board = host
            .get(&format!("/v1/rooms/two/lookups/{question}"), &bob)
            .ok();
        let top = board["top"].as_array().unwrap().iter();
        let top: Vec<_> = top.map(|row| fields(row, ["player", field])).collect();
        json!([top, board["my_rank"]])
    };
    let by_wins = json!([[["ann", 2], ["bob", 1], ["cy", 0]], 2]);
    assert_eq!(look_up("leaderboard", "wins"), by_wins);
    let daily = |day| look_up(&format!("daily_leaderboard?day={day}"), "best_ms");
    assert_eq!(
        daily("2027-01-01"),
        json!([[["bob", 5000], ["ann", 6000]], 1])
    );
    assert_eq!(daily("2027-01-02"), json!([[["cy", 1000]], null]));

    roomlog.import(r#"{"room":"two","checkout":"1@5"}"#);
    let auditor = token(&roomlog, "ida", "auditor", "");
    let path = "/v1/projections/route_leaders?room=two&at=2@5&wait_ms=30000&key=ann";
    assert_eq!(
        host.get(path, &auditor).ok()["rows"],
        json!([{ "key": "ann", "player": "ann", "races": 2, "wins": 1, "best_ms": 6000 }])
    );
    let rank = "/v1/projections/route_leaders/rank?key=bob&index=wins&descending=true";
    assert_eq!(host.get(rank, &auditor).ok()["rank"], 1);

    let confined = token(&roomlog, "ida", "auditor", "--room two");
    for path in [rank, path, "/v1/projections/actors"] {
        host.get(path, &confined).problem(403, "Forbidden");
    }
}

async fn nothing_is_delivered_unless_asked_for_and_then_nothing_old(database: &TestDatabase) {
    // It never answers, so a delivery would park its room.
    let receiver = TcpListener::bind("127.0.0.1:0").unwrap();
    receiver.set_nonblocking(true).unwrap();
    let url = format!("http://{}/", receiver.local_addr().unwrap());
    let roomlog = stock(database.location())
        .with("ROOMLOG_WEBHOOK_URL", url)
        .with(
            "ROOMLOG_WEBHOOK_SECRET",
            format!("whsec_{}", "A".repeat(32)),
        );
    let was_called = || match receiver.accept() {
        Err(error) if error.kind() == ErrorKind::WouldBlock => false,
        called => called.is_ok(),
    };

    let misspelt = "projections run --until-idle --deliver --webhook-type roomlog.route.Finish";
    roomlog
        .run(misspelt)
        .could_not_run(&["no event has the type"]);

    roomlog.import(&race("old", "solo", "2021-01-01", &[("ann", 1)]));
    roomlog.get("projections run --until-idle --webhook-from-beginning");
    assert!(!was_called());
    roomlog.get("projections run --until-idle --deliver");
    assert!(!was_called());

    roomlog.import(&race("new", "solo", "2021-01-01", &[("ann", 1)]));
    roomlog.get("projections run --until-idle");
    assert!(!was_called());
    let _worker = roomlog.start("projections run --deliver");
    wait_until("the new room was delivered", was_called);
}

async fn read_models_go_on_at_once_after_a_kill(database: &TestDatabase) {
    let write_and_read = |key: &str| {
        let (host, gm) = hosting(database.location(), "--lease 1h");
        let at = host.command("r", &gm, key, &set("k", 1)).ok()["at"].take();
        let auditor = token(&stock(database.location()), "ida", "auditor", "");
        let at = at.as_str().unwrap();
        let path = format!("/v1/projections/actors?room=r&at={at}&wait_ms=30000");
        let events = host.get(&path, &auditor).ok()["rows"][0]["events"].take();
        host.process.signal("KILL");
        events
    };
    assert_eq!(write_and_read("first"), 1);
    assert_eq!(write_and_read("second"), 2);
}
