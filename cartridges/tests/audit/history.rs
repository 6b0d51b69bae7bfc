use roomlog_event_store::db::sql;

use crate::support::*;

on_both_backends!(
    an_auditor_finds_who_killed_whom,
    abandoned_matches_are_counted_and_pages_lose_nothing,
    events_are_upcast_unless_raw,
    a_rare_actor_is_found_wherever_they_act,
    a_timer_leads_back_to_a_command,
    branches_are_drawn_and_compared,
    no_cell_is_a_formula,
    an_archive_answers_as_the_database_did,
    a_field_is_found_however_it_is_spelt,
    cloudevents_are_valid_and_exact,
    a_role_that_can_only_select_is_enough,
);

const AMBUSH: &str = include_str!("../../src/tabletop/fixture.jsonl");

fn holding(database: &TestDatabase, history: &str) -> Binary {
    let roomlog = stock(database);
    roomlog.import(history);
    roomlog
}

fn history(lines: impl IntoIterator<Item = Value>) -> String {
    lines.into_iter().map(|line| format!("{line}\n")).collect()
}

fn set(room: &str, actor: &str, value: impl Into<Value>) -> Value {
    json!({"room": room, "cartridge": "document", "actor": actor, "type": "Set", "data": {"key": "k", "value": value.into()}})
}

async fn an_auditor_finds_who_killed_whom(database: &TestDatabase) {
    let roomlog = holding(database, AMBUSH);
    let hidden = roomlog.run("audit events --type Died --entity wolf");
    assert!(
        hidden
            .stdout
            .contains("1 more match lies on abandoned branches"),
        "{hidden:?}"
    );
    let death =
        roomlog.get("audit events --type Died --entity wolf --where by=rogue --all-branches");
    assert_eq!(
        fields(&death, ["room", "at", "abandoned"]),
        json!(["ambush", "1@16", true])
    );
    let wolf = &roomlog.get("audit explain ambush 1@16")["entities"]["wolf"];
    assert_eq!(
        [&wolf["before"]["dead"], &wolf["after"]["dead"]],
        [false, true]
    );

    roomlog
        .run("audit events --room ambsuh")
        .could_not_run(&["no room named"]);
    roomlog
        .run("audit events --where by")
        .could_not_run(&["PATH=VALUE"]);
    roomlog
        .run("audit explain ambush 1@0")
        .could_not_run(&["before any event"]);
    roomlog
        .run("audit explain ambush 3@1")
        .could_not_run(&["no position 3@1"]);
}

async fn abandoned_matches_are_counted_and_pages_lose_nothing(database: &TestDatabase) {
    let mut lines = Vec::new();
    for room in ["a", "b", "c"] {
        lines.extend((0..1300).map(|n| set(room, ["ann", "bob"][n % 2], n % 10)));
        lines.push(json!({"room": room, "checkout": "1@1100"}));
        let mut late = set(room, "ann", 4);
        late["time"] = "2001-01-01T00:00:00Z".into();
        lines.push(late);
    }
    let roomlog = holding(database, &history(lines));
    for (filter, shown, hidden) in [
        ("", 3303, 600),
        ("--room b", 1101, 200),
        ("--actor ann", 1653, 300),
        ("--actor bob --room c --entity k --type Set", 550, 100),
        ("--where value=4.0", 333, 60),
        ("--where key=k", 3303, 600),
    ] {
        let ran = roomlog.run(&format!("audit events --json {filter}"));
        assert_eq!(ran.json(0).len(), shown, "{filter}");
        assert!(
            ran.stderr.starts_with(&format!("{hidden} more matches")),
            "{filter}: {}",
            ran.stderr
        );
        let mut all = roomlog.list(&format!("audit events --all-branches {filter}"));
        assert_eq!(all.len(), shown + hidden, "{filter}");
        all.retain(|event| event["abandoned"] == false);
        assert_eq!(all, ran.json(0), "{filter}");
    }
    for (filter, shown) in [
        ("--limit 150", 150),
        ("--type roomlog.Checkout", 3),
        ("--since 2001-01-01 --until 2001-01-02", 3),
        ("--until 2001-01-01", 0),
    ] {
        assert_eq!(
            roomlog.list(&format!("audit events {filter}")).len(),
            shown,
            "{filter}"
        );
    }
}

async fn events_are_upcast_unless_raw(database: &TestDatabase) {
    let roomlog = holding(database, AMBUSH);
    let (upcast, raw) = (
        roomlog.get("audit events --where to.x=2"),
        roomlog.get("audit events --raw --where x=2"),
    );
    assert_eq!(fields(&upcast, ["at", "version"]), json!(["1@4", 2]));
    assert_eq!(
        fields(&raw, ["at", "version", "data"]),
        json!(["1@4", 1, {"creature": "rogue", "x": 2, "y": 3}])
    );
    assert_eq!(
        roomlog.get("audit events --type Damaged --where kind=unspecified")["at"],
        "1@10"
    );
    assert!(
        roomlog
            .list("audit events --raw --where kind=unspecified")
            .is_empty()
    );
    roomlog.import(r#"{"room":"ambush","checkout":"1@0"}"#);
    assert!(
        roomlog
            .run("audit events --type Damaged")
            .stdout
            .contains("3 more matches")
    );
}

async fn a_timer_leads_back_to_a_command(database: &TestDatabase) {
    let timer = json!({"name": "t", "due": "2021-01-01T00:00:00Z", "command": {}});
    let event = |kind: &str, data: &Value, command: &str, cause: Option<&str>| json!({"room": "r", "cartridge": "document", "actor": "ann", "type": kind, "data": data, "command": command, "cause": cause});
    let (fired, entry) = (json!({"name": "t"}), json!({"key": "k", "value": 1}));
    let lines = [
        event("roomlog.TimerSet", &timer, "c1", None),
        event("roomlog.TimerFired", &fired, "c2", Some("timer:1@1")),
        event("roomlog.TimerSet", &timer, "c2", Some("timer:1@1")),
        event("roomlog.TimerFired", &fired, "c3", Some("timer:1@3")),
        event("Set", &entry, "c3", Some("timer:1@3")),
        event("roomlog.TimerSet", &timer, "c4", Some("timer:1@6")),
        event("Set", &entry, "c5", Some("effect:1@5")),
    ];
    let roomlog = holding(database, &history(lines));
    let explained = roomlog.get("audit explain r 1@5");
    let chain: Vec<_> = explained["causes"]
        .as_array()
        .unwrap()
        .iter()
        .map(|cause| &cause["event"]["at"])
        .collect();
    assert_eq!(chain, ["1@3", "1@1"]);
    assert_eq!(explained["commit"].as_array().unwrap().len(), 2);
    assert_eq!(
        explained["entities"],
        json!({"k": {"before": null, "after": 1}})
    );
    for (at, says) in [
        ("1@5", "ann's command c1"),
        ("1@6", "names no earlier"),
        ("1@7", "effect that ann began"),
    ] {
        assert!(
            roomlog
                .run(&format!("audit explain r {at}"))
                .stdout
                .contains(says),
            "{at}"
        );
    }
    roomlog
        .run("audit diff r 1@0 1@4")
        .could_not_run(&["inside a commit"]);
}

async fn branches_are_drawn_and_compared(database: &TestDatabase) {
    let checkout =
        |to: String| json!({"room": "r", "checkout": to, "actor": "gm", "reason": "oops"});
    let start = [
        set("r", "ann", 1),
        set("r", "ann", 2),
        checkout("1@1".into()),
        set("r", "ann", 3),
        checkout("1@1".into()),
    ];
    let roomlog = holding(
        database,
        &history(
            start
                .into_iter()
                .chain((3..2000).map(|n| checkout(format!("{n}@1")))),
        ),
    );
    let second = &roomlog.list("audit branches r")[1];
    assert_eq!(
        fields(second, ["branch", "parent", "head", "current", "reason"]),
        json!([2, "1@1", "2@2", false, "oops"])
    );
    let drawn = roomlog.run("audit branches r").stdout;
    let drawn: Vec<_> = drawn.lines().collect();
    assert!(
        drawn[1].starts_with("├─○ branch 2, head 2@2, from 1@1 by gm at "),
        "{}",
        drawn[1]
    );
    assert!(
        drawn[1999].starts_with("● branch 2000 (current)"),
        "{}",
        drawn[1999]
    );
    assert_eq!(
        roomlog.run("audit diff r 1@2 2@2").stdout,
        "~ /entries/k: 2 -> 3\n"
    );
    assert_eq!(roomlog.get("audit diff r 1@1 2000@1")["changes"], json!([]));
}

async fn no_cell_is_a_formula(database: &TestDatabase) {
    let actors = ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "'x"];
    let roomlog = holding(
        database,
        &history(actors.map(|actor| set("=r", actor, "\u{9b}"))),
    );
    let csv = roomlog.run("audit events --csv").stdout;
    assert_eq!(csv.lines().count(), 7);
    for (line, actor) in csv.lines().skip(1).zip(actors) {
        assert!(
            line.starts_with("\"'=r\",") && line.contains(&format!(",\"'{actor}\",")),
            "{line}"
        );
    }
    for command in ["events", "explain =r 1@1", "diff =r 1@0 1@1"] {
        let shown = roomlog.run(&format!("audit {command}")).stdout;
        assert!(
            shown.contains("\\u{9b}") && !shown.contains('\u{9b}'),
            "{shown}"
        );
    }
    roomlog
        .run("audit events --csv --json")
        .could_not_run(&["--csv"]);
}

const QUESTIONS: [&str; 4] = [
    "events --all-branches",
    "branches ambush",
    "explain ambush 1@15",
    "diff ambush 1@23 2@14",
];

async fn an_archive_answers_as_the_database_did(database: &TestDatabase) {
    let (roomlog, archive) = (holding(database, AMBUSH), file(database, "ambush.gz"));
    let answers = QUESTIONS.map(|question| roomlog.list(&format!("audit {question}")));
    roomlog.get(&format!("archive create ambush --out {archive}"));
    roomlog
        .run("audit events --room ambush")
        .could_not_run(&["archived"]);
    assert!(
        roomlog
            .run("audit events")
            .stdout
            .contains("Not searched: 1 archived room.")
    );
    assert_eq!(
        QUESTIONS.map(|question| roomlog.list(&format!("audit {question} --archive {archive}"))),
        answers
    );
}

async fn cloudevents_are_valid_and_exact(database: &TestDatabase) {
    let data = r#"{"key": "k",  "value": 1.50}"#;
    let lines = format!(
        r#"{{"room":"a b/é","cartridge":"document","type":"Set","data":{data},"actor":"x\uffff","time":"2021-05-19"}}
{{"room":"a b/é","checkout":"1@0"}}"#
    );
    let ran = holding(database, &lines).run("export --format cloudevents");
    let events = ran.json(0);
    assert!(ran.stdout.contains(data));
    assert_eq!(
        fields(
            &events[0],
            ["specversion", "source", "type", "time", "roomlogactor"]
        ),
        json!([
            "1.0",
            "/rooms/a%20b%2F%C3%A9",
            "roomlog.document.Set",
            "2021-05-19T00:00:00Z",
            "x\\u{ffff}"
        ])
    );
    assert_eq!(events[1]["type"], "roomlog.Checkout");
    assert_ne!(events[0]["id"].as_str().unwrap(), events[1]["id"]);
    for (name, value) in events
        .iter()
        .flat_map(|event| event.as_object().unwrap())
        .filter(|(name, _)| *name != "data")
    {
        assert!(
            name.len() <= 20 && name.bytes().all(|byte| byte.is_ascii_lowercase()),
            "{name}"
        );
        assert!(
            value.is_string() || i32::try_from(value.as_i64().unwrap()).is_ok(),
            "{name}"
        );
    }
}

async fn a_role_that_can_only_select_is_enough(database: &TestDatabase) {
    let roomlog = holding(database, AMBUSH);
    let answers = QUESTIONS.map(|question| roomlog.list(&format!("audit {question}")));
    let mut location = database.location().to_owned();
    if database.is_postgres() {
        location += if location.contains('?') { "&" } else { "?" };
        location += "options[role]=pg_read_all_data";
        let options = roomlog_event_store::StoreOptions {
            read_only: true,
            ..Default::default()
        };
        let store = roomlog::Store::open_with(&location, &options)
            .await
            .unwrap();
        let role = store
            .db()
            .read::<(String,)>(sql("SELECT CAST(current_user AS TEXT)"))
            .await
            .unwrap();
        assert_eq!(role[0].0, "pg_read_all_data");
    } else {
        let mut permissions = std::fs::metadata(&location).unwrap().permissions();
        permissions.set_readonly(true);
        std::fs::set_permissions(&location, permissions).unwrap();
    }
    let auditor = roomlog.with("ROOMLOG_DB", location);
    assert_eq!(
        QUESTIONS.map(|question| auditor.list(&format!("audit {question}"))),
        answers
    );
}

async fn a_field_is_found_however_it_is_spelt(database: &TestDatabase) {
    let payloads = [
        "40",
        "40.0",
        "4e1",
        "0.4E2",
        r#""40""#,
        r#""\u00340""#,
        "4",
        "140",
        "-40",
        "[40]",
        "true",
    ]
    .map(|value| format!(r#"{{"key":"k","value":{value}}}"#));
    let payloads = payloads
        .iter()
        .map(String::as_str)
        .chain([r#"{"key":"k","v\u0061lue":40}"#]);
    let lines = payloads.map(|data| {
        format!(r#"{{"room":"r","cartridge":"document","type":"Set","data":{data}}}"#) + "\n"
    });
    let roomlog = stock(database);
    roomlog.import(&(lines.collect::<String>() + &campaigns(1, 100)));
    let found = |condition: &str| -> Value {
        let matches = roomlog.list(&format!("audit events --room r --where {condition}"));
        matches
            .iter()
            .map(|event| event["position"].clone())
            .collect()
    };
    assert_eq!(found("value=40"), json!([1, 2, 3, 4, 5, 6, 12]));
    assert_eq!(found("value=4e1"), json!([1, 2, 3, 4, 12]));
    assert_eq!(
        ["value=-40", "value.0=40", "value=true"].map(found),
        [json!([9]), json!([10]), json!([11])]
    );
    let named = roomlog.list(r#"audit events --room campaign-1 --where name="Guest\u00202""#);
    assert_eq!(
        named
            .iter()
            .map(|event| &event["data"]["player"])
            .collect::<Vec<_>>(),
        ["player-2"],
        "personal text is searched"
    );
}

async fn a_rare_actor_is_found_wherever_they_act(database: &TestDatabase) {
    let rare = [1, 255, 256, 257, 300, 1023, 1600, 2048];
    let lines = (1..=2048).map(|position| {
        set(
            "r",
            if rare.contains(&position) {
                "cy"
            } else {
                "ann"
            },
            position,
        )
    });
    let roomlog = holding(database, &history(lines));
    let found = |filter: &str| {
        Vec::from_iter(
            roomlog
                .list(filter)
                .iter()
                .map(|event| event["data"]["value"].clone()),
        )
    };
    assert_eq!(found("audit events --actor cy"), rare);
    roomlog.import(&history([
        json!({"room": "r", "checkout": "1@256"}),
        set("r", "cy", 0),
    ]));
    assert_eq!(found("audit events --actor cy --room r"), [1, 255, 256, 0]);
}
