use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use roomlog::serde_json::json;

use crate::support::*;

on_both_backends!(
    joining_while_others_write_and_moving_host_leaves_no_gap_and_no_repeat,
    two_hundred_clients_share_one_load_of_a_cold_long_room_while_a_short_one_is_served,
);

/// Each command appends a letter, so a view shows exactly which commands it has had.
async fn joining_while_others_write_and_moving_host_leaves_no_gap_and_no_repeat(
    database: &TestDatabase,
) {
    // The writer goes as fast as it can, and shares its rate with the clients.
    let (first, gm) = hosting(database.location(), "--requests-a-second 100000");
    let (second, _) = hosting(database.location(), "--requests-a-second 100000");
    first
        .command("r", &gm, "padding", &set("padding", "x".repeat(2000)))
        .ok();
    let writing = AtomicBool::new(true);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for number in (0..20_000).take_while(|_| writing.load(Ordering::Relaxed)) {
                let (key, add) = (
                    format!("k{number}"),
                    json!({ "type": "Splice", "key": "text", "at": number, "delete": 0, "insert": "x" }),
                );
                let mut tries = [&first, &second]
                    .into_iter()
                    .cycle()
                    .take(10_000)
                    .filter_map(|host| host.try_command("r", &gm, &key, &add));
                assert!(tries.any(|reply| reply.status == 200));
            }
        });
        let mut last = 0;
        for host in [&first, &first, &second] {
            if host.url == second.url {
                first.process.signal("TERM");
                wait_until("the room moved", || {
                    second.get("/v1/rooms/r/view", &gm).status == 200
                });
            }
            let mut client = host.live("r", &gm);
            client.expect("view");
            for _ in 0..8 {
                client.read();
                let seq: usize = client
                    .at
                    .as_str()
                    .unwrap()
                    .strip_prefix("1@")
                    .unwrap()
                    .parse()
                    .unwrap();
                assert_eq!(
                    client.view["entries"]["text"].as_str().unwrap().len(),
                    seq - 1
                );
                assert!(std::mem::replace(&mut last, seq) < seq);
            }
            assert!(
                client
                    .received
                    .iter()
                    .any(|message| message["type"] == "patch")
            );
        }
        writing.store(false, Ordering::Relaxed);
    });
}

#[test]
fn a_client_that_stops_reading_costs_no_memory_holds_up_nobody_and_catches_up() {
    let database = TestDatabase::sqlite();
    let (host, gm) = hosting(database.location(), "--snapshot-every 50000");
    let (mut stalled, mut busy) = (host.live("r", &gm), host.live("r", &gm));
    let mut at = json!("1@0");
    let mut stalled_since = Instant::now();
    // 100,000 events, and between them views that outgrow any socket's buffers.
    for round in 0..400 {
        let value = |number| {
            if number == 0 {
                format!("{round:04}").repeat(25_000)
            } else {
                round.to_string()
            }
        };
        let intent = |number| json!({ "id": format!("{round}-{number}"), "command": set(&format!("k{}", usize::min(number, 9)), value(number)) });
        busy.send(&json!({ "type": "intents", "at": at, "intents": (0..250).map(intent).collect::<Vec<_>>() }));
        at = busy.expect("intents")["results"][249]["at"].take();
        busy.received.clear();

        // A slow machine would else take so long that the host gave the client up as gone.
        if stalled_since.elapsed() > Duration::from_secs(60) {
            stalled.send(&json!({ "type": "ping" }));
            stalled.catch_up(&at);
            stalled_since = Instant::now();
        }
    }
    assert_eq!(at, "1@100000");
    assert!(
        host.process.peak_memory() < 200_000_000,
        "{}",
        host.process.peak_memory()
    );
    stalled.catch_up(&at);
    assert_eq!(stalled.view, host.get("/v1/rooms/r/view", &gm).ok()["view"]);
    assert!(
        (stalled.received.len() as f64) < host.metric("ticks_total"),
        "it never fell behind"
    );
}

async fn two_hundred_clients_share_one_load_of_a_cold_long_room_while_a_short_one_is_served(
    database: &TestDatabase,
) {
    // Both are many pages. A million on each would double the longest test.
    let events = if database.is_postgres() {
        100_000
    } else {
        1_000_000
    };
    let roomlog = stock(database.location());
    let line = |number| {
        format!(
            r#"{{"room":"long","cartridge":"document","type":"Set","data":{{"key":"k{}","value":{number}}},"command":"c{:04}"}}"#,
            number % 50,
            number / 5000
        ) + "\n"
    };
    roomlog.import(&(0..events).map(line).collect::<String>());
    // Its projection would compete for the cores, and says nothing about loading.
    roomlog.get("projections run --until-idle");
    let (host, gm) = hosting(database.location(), "--hydration-concurrency 1");

    let mut clients: Vec<_> = (0..200).map(|_| host.live("long", &gm)).collect();
    host.command("r", &gm, "k", &set("a", 1)).ok();
    for client in &mut clients {
        assert_eq!(
            fields(&client.expect("view"), ["at"]),
            json!([format!("1@{events}")])
        );
    }
    assert_eq!(
        host.metric("hydration_replayed_events_sum"),
        f64::from(events)
    );
    assert!(
        host.process.peak_memory() < 200_000_000,
        "{}",
        host.process.peak_memory()
    );
}
