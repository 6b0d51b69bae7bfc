use roomlog::serde_json::{Value, json};

use crate::support::*;

on_both_backends!(
    a_read_model_is_filtered_paged_and_confined,
    a_query_waits_for_the_callers_own_write,
    a_host_with_no_workers_leaves_read_models_to_another_process,
    the_stream_has_no_gap_or_repeat_under_writes_and_across_hosts,
    metrics_show_lag_holders_and_parked_rooms,
);

fn auditor(database: &TestDatabase, rest: &str) -> String {
    token(&stock(database.location()), "audit", "auditor", rest)
}

fn rooms_and_keys(page: &Value) -> Vec<String> {
    let name = |row: &Value| {
        format!(
            "{} {}",
            row["room"].as_str().unwrap(),
            row["key"].as_str().unwrap()
        )
    };
    page["rows"].as_array().unwrap().iter().map(name).collect()
}

fn rolled(room: &str, by: &str) -> String {
    let data =
        json!({ "by": by, "purpose": "luck", "roll": { "sides": 6, "faces": [6], "bonus": 0 } });
    format!(
        "{}\n",
        json!({ "room": room, "cartridge": "tabletop", "type": "Rolled", "data": data })
    )
}

async fn a_read_model_is_filtered_paged_and_confined(database: &TestDatabase) {
    let roomlog = stock(database.location());
    roomlog.import(
        &[
            rolled("a", "ann"),
            rolled("a", "cy"),
            rolled("b", "ann"),
            rolled("b", "bob"),
        ]
        .concat(),
    );
    roomlog.get("projections run --until-idle");
    let (host, anywhere, confined) = (
        Served::start(&roomlog, ""),
        auditor(database, ""),
        auditor(database, "--room b"),
    );
    let get =
        |query: &str, token: &str| host.get(&format!("/v1/projections/dice_stats?{query}"), token);
    let found = |query: &str| rooms_and_keys(&get(query, &anywhere).ok());

    let one = get("room=b&key=bob/d6", &anywhere).ok();
    assert_eq!(
        (rooms_and_keys(&one), fields(&one, ["version", "next"])),
        (vec!["b bob/d6".into()], json!([1, null]))
    );
    assert_eq!(
        fields(&one["rows"][0], ["actor", "rolls", "highest"]),
        json!(["bob", 1, 1])
    );
    // Rows with equal indexed values do not come by room name.
    let mut anns = found("index=actor&equals=ann");
    anns.sort();
    assert_eq!(anns, ["a ann/d6", "b ann/d6"]);
    assert_eq!(
        found("index=actor&from=b&to=d&descending=true"),
        ["a cy/d6", "b bob/d6"]
    );

    let first = get("limit=3", &anywhere).ok();
    assert_eq!(rooms_and_keys(&first), ["a ann/d6", "a cy/d6", "b ann/d6"]);
    let last = get(
        &format!("limit=3&after={}", first["next"].as_str().unwrap()),
        &anywhere,
    )
    .ok();
    assert_eq!(
        (rooms_and_keys(&last), &last["next"]),
        (vec!["b bob/d6".into()], &Value::Null)
    );

    for bad in [
        "rooom=a",
        "index=total",
        "after=nonsense",
        "limit=many",
        "at=1@1",
    ] {
        get(bad, &anywhere).problem(400, "InvalidInput");
    }
    host.get("/v1/projections/nothing", &anywhere)
        .problem(404, "NotFound");

    assert_eq!(
        rooms_and_keys(&get("", &confined).ok()),
        ["b ann/d6", "b bob/d6"]
    );
    assert_eq!(
        rooms_and_keys(&get("index=actor&equals=ann", &confined).ok()),
        ["b ann/d6"]
    );
    get("room=a", &confined).problem(403, "Forbidden");
}

async fn a_query_waits_for_the_callers_own_write(database: &TestDatabase) {
    let ((host, gm), auditor) = (hosting(database.location(), ""), auditor(database, ""));
    for count in 1..=10 {
        let stored = host
            .command("r", &gm, &format!("k{count}"), &set("a", count))
            .ok();
        let path = format!(
            "/v1/projections/activity?room=r&wait_ms=30000&at={}",
            stored["at"].as_str().unwrap()
        );
        assert_eq!(host.get(&path, &auditor).ok()["rows"][0]["events"], count);
    }
}

async fn the_stream_has_no_gap_or_repeat_under_writes_and_across_hosts(database: &TestDatabase) {
    const PATH: &str = "/v1/rooms/r/events";
    let ((first, gm), auditor) = (hosting(database.location(), ""), auditor(database, ""));
    let second = Served::start(&stock(database.location()), "");
    let write = |values: std::ops::RangeInclusive<u64>| {
        values.for_each(|value| {
            _ = first
                .command("r", &gm, &format!("k{value}"), &set("a", value))
                .ok()
        });
    };
    write(1..=10);
    let mut seen = Vec::new();
    std::thread::scope(|scope| {
        scope.spawn(|| write(11..=25));
        seen.extend(first.events(PATH, &auditor, None).take(20));
    });
    // The header overrides the parameter, which a browser repeats when it reconnects.
    let resumed = second.events(&format!("{PATH}?after=3"), &auditor, Some(20));
    write(26..=30);
    seen.extend(resumed.take(10));

    let seen: Vec<_> = seen
        .iter()
        .map(|(id, line)| (*id, line["data"]["value"].as_u64().unwrap()))
        .collect();
    assert_eq!(
        seen,
        (1..=30)
            .map(|position| (position, position))
            .collect::<Vec<_>>()
    );
    assert_eq!(
        second
            .events(&format!("{PATH}?after=3"), &auditor, None)
            .next()
            .unwrap()
            .0,
        4
    );
}

async fn metrics_show_lag_holders_and_parked_rooms(database: &TestDatabase) {
    let roomlog = stock(database.location());
    roomlog.import(&(rolled("sound", "ann") + &rolled("damaged", "bob")));
    run_sql(
        database.location(),
        "UPDATE roomlog_records SET data = '7' WHERE data LIKE '%bob%'",
    );
    let host = Served::start(&roomlog, "--upkeep-interval-ms 50");
    let auditor = auditor(database, "");
    let expected = [
        ("parked_rooms", "dice_stats", 1),
        ("lag_records", "dice_stats", 1),
        ("lease_holders", "dice_stats", 1),
        ("leased_partitions", "dice_stats", 16),
        ("parked_rooms", "activity", 0),
        ("lag_records", "activity", 0),
        ("lag_seconds", "activity", 0),
    ];
    let expected = expected.map(|(gauge, name, value)| {
        format!(r#"projection_{gauge}{{name="{name}",state="live",version="1"}} {value}"#) + "\n"
    });
    wait_until(
        "the metrics showed one room parked, by the read model that decodes it",
        || {
            // The workers of a sleeping host hold no leases. This keeps it awake for as long as the
            // query might have waited.
            let query = "/v1/projections/dice_stats?room=sound&at=1@1&wait_ms=30000";
            host.get(query, &auditor).ok();

            let text = host.get("/metrics", "").text;
            expected.iter().all(|line| text.contains(line))
        },
    );
}

async fn a_host_with_no_workers_leaves_read_models_to_another_process(database: &TestDatabase) {
    let (host, gm) = hosting(database.location(), "--no-workers");
    host.create("room", "document", &gm);
    host.command("room", &gm, "first", &set("k", 1)).ok();

    let auditor = auditor(database, "");
    let query = "/v1/projections/activity?room=room&at=1@1&wait_ms=500";
    assert!(host.get(query, &auditor).text.contains("NotCaughtUp"));

    stock(database.location()).get("projections run --until-idle");
    assert_eq!(rooms_and_keys(&host.get(query, &auditor).ok()).len(), 1);
}
