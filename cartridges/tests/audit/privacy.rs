use roomlog::room_data::OWNERS;
use roomlog_event_store::db::sql;

use crate::support::*;

on_both_backends!(
    an_erased_text_is_nowhere_and_never_comes_back,
    an_archive_with_other_texts_does_not_stand_for_the_room
);

const SECRETS: [&str; 2] = ["my address is 12 Elm Row", "Annabel Quill"];

fn has_secret(text: &str) -> bool {
    SECRETS.iter().any(|secret| text.contains(secret))
}

/// Every table as text, or on SQLite the very bytes of its files.
async fn everything_stored(database: &TestDatabase) -> String {
    if !database.is_postgres() {
        let files = ["", "-wal"]
            .map(|end| std::fs::read(format!("{}{end}", database.location())).unwrap_or_default());
        return String::from_utf8_lossy(&files.concat()).into();
    }
    let (store, mut all) = (
        roomlog::Store::open(database.location()).await.unwrap(),
        String::new(),
    );
    let tables = OWNERS
        .iter()
        .flat_map(|owner| owner.tables())
        .map(|(table, _)| format!("SELECT CAST(t AS TEXT) FROM {table} t"));
    store
        .db()
        .execute(sql("ANALYZE roomlog_personal"))
        .await
        .unwrap();
    let statistics = "SELECT concat(most_common_vals, histogram_bounds) FROM pg_stats WHERE tablename = 'roomlog_personal'";
    for query in tables.chain(
        [
            "SELECT encode(bytes, 'escape') FROM roomlog_snapshots",
            statistics,
        ]
        .map(Into::into),
    ) {
        all.extend(
            store
                .db()
                .read::<(String,)>(sql(query))
                .await
                .unwrap()
                .into_iter()
                .map(|(row,)| row),
        );
    }
    all
}

async fn an_erased_text_is_nowhere_and_never_comes_back(database: &TestDatabase) {
    let roomlog = stock(database);
    let host = Served::start(&roomlog, "--recheck-interval-ms 50 --snapshot-every 1");
    let (gm, ann) = (
        token(&roomlog, "gm", "gm", ""),
        token(&roomlog, "ann", "player", ""),
    );
    for room in ["live", "old"] {
        host.create(room, "tabletop", &gm);
        host.command(
            room,
            &ann,
            "name",
            &json!({ "type": "SetName", "name": SECRETS[1] }),
        )
        .ok();
        host.command(
            room,
            &ann,
            "chat",
            &json!({ "type": "Say", "text": SECRETS[0] }),
        )
        .ok();
        host.command(
            room,
            &gm,
            "reply",
            &json!({ "type": "Say", "text": "Noted." }),
        )
        .ok();
    }
    let other_words = host.command(
        "live",
        &ann,
        "chat",
        &json!({ "type": "Say", "text": "other words" }),
    );
    let state = format!(
        "state live --at {}",
        other_words.ok()["at"].as_str().unwrap()
    );
    assert_eq!(
        roomlog.get(&state)["at"],
        "1@2",
        "the stored digest says nothing of the text"
    );
    let mut watcher = host.live("live", &gm);
    assert_eq!(watcher.expect("view")["view"]["names"]["ann"], SECRETS[1]);

    let (archive, anchor, export) = (
        file(database, "old.gz"),
        file(database, "anchor"),
        roomlog.run("export").stdout,
    );
    roomlog.get(&format!("audit anchor --out {anchor}"));
    roomlog.get(&format!("archive create old --out {archive} --force"));
    let texts: Vec<_> = roomlog
        .list("privacy export --subject ann")
        .iter()
        .map(|text| fields(text, ["room", "at", "value"]))
        .collect();
    assert_eq!(
        texts,
        [
            json!(["live", "1@1", SECRETS[1]]),
            json!(["live", "1@2", SECRETS[0]])
        ]
    );
    assert!(
        roomlog
            .run("privacy export --subject ann")
            .stderr
            .contains("leaves out 1 archived room")
    );
    assert!(
        roomlog
            .run("export")
            .stderr
            .contains("leaves out 1 archived room")
    );
    assert_eq!(
        roomlog.list(&format!("privacy export --subject ann --archive {archive}"))[1]["value"],
        SECRETS[0]
    );
    let dry = roomlog.get("privacy erase --subject ann --dry-run");
    assert_eq!(
        fields(&dry, ["erased", "texts", "rooms", "archived_rooms"]),
        json!([false, 2, ["live"], ["old"]])
    );
    assert!(has_secret(&export) && has_secret(&everything_stored(database).await));

    let erased = roomlog.get("privacy erase --subject ann --actor officer");
    assert_eq!(
        fields(&erased["history"][0], ["actor", "texts"]),
        json!(["officer", 2])
    );
    let view = watcher.expect("view")["view"].take();
    assert_eq!(
        (&view["names"], &view["log"][1]["said"]["text"]),
        (&json!({ "ann": null }), &json!("Noted."))
    );

    let preview = host
        .send(
            "POST",
            "/v1/rooms/live/checkouts",
            &gm,
            &json!({ "to": "1@2" }),
        )
        .ok();
    host.send(
        "POST",
        &format!(
            "/v1/rooms/live/checkouts/{}/commit",
            preview["candidate"].as_str().unwrap()
        ),
        &gm,
        &json!({}),
    )
    .ok();
    roomlog.get(&format!("archive restore {archive}"));
    roomlog.import(&export);
    roomlog.get("projections rebuild activity");
    let shown = [
        "export",
        "state live",
        "state old",
        "audit events --all-branches --json",
        "privacy export --subject ann",
    ];
    let shown = shown.map(|command| roomlog.run(command).stdout).concat()
        + &host.get("/v1/rooms/live/view", &gm).text;
    assert!(shown.contains("Noted.") && !has_secret(&shown), "{shown}");
    assert!(!has_secret(&everything_stored(database).await));
    assert_eq!(
        roomlog.get(&format!("audit verify --anchor {anchor}"))["intact"],
        true
    );

    let fresh = database.sibling().await;
    stock(&fresh).import(&roomlog.run("export --room live").stdout);
    stock(&fresh).get("privacy erase --subject ann");
    stock(&fresh).import(&export);
    assert!(
        !has_secret(&stock(&fresh).run("export").stdout),
        "an import honours the marker"
    );

    host.command(
        "live",
        &ann,
        "back",
        &json!({ "type": "Say", "text": "I am back." }),
    )
    .ok();
    assert!(roomlog.run("state live").stdout.contains("I am back."));
}

async fn an_archive_with_other_texts_does_not_stand_for_the_room(database: &TestDatabase) {
    let (roomlog, archive) = (stock(database), file(database, "room.gz"));
    let (create, restore) = (
        format!("archive create campaign-1 --out {archive}"),
        format!("archive restore {archive}"),
    );
    roomlog.import(&campaigns(1, 100));
    for command in [&create, &restore, &create, &restore] {
        roomlog.get(command);
    }
    assert_ne!(roomlog.get("privacy erase --subject player-2")["texts"], 0);
    roomlog
        .run(&create)
        .could_not_run(&["is not an archive of"]);
    roomlog.get("state campaign-1");
}
