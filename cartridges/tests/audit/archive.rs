use std::collections::BTreeSet;
use std::io::{Read, Write};
use std::path::Path;

use roomlog::room_data::OWNERS;
use roomlog_event_store::db::sql;
use roomlog_event_store::{ARTEFACT, ArchivePolicy, Blob};

use crate::support::*;

on_both_backends!(
    every_table_with_a_room_has_an_archive_policy,
    a_room_goes_to_a_file_and_comes_back_the_same,
    archiving_while_a_projection_lags_leaves_what_a_rebuild_would,
    being_cut_short_at_any_step_loses_nothing,
    a_later_archive_is_restored_over_an_earlier_copy_of_its_room,
    a_room_in_play_is_archived_only_by_force,
);

async fn every_table_with_a_room_has_an_archive_policy(database: &TestDatabase) {
    let store = roomlog::Store::open(database.location()).await.unwrap();
    let catalogue = "{postgres: SELECT CAST(table_name AS TEXT) FROM information_schema.columns WHERE column_name = 'room'
            AND table_name IN (SELECT tablename FROM pg_tables WHERE schemaname = current_schema())}
        {sqlite: SELECT t.name FROM sqlite_schema t, pragma_table_info(t.name) c WHERE t.type = 'table' AND c.name = 'room'}";
    let tables: BTreeSet<_> = store
        .db()
        .read::<(String,)>(sql(catalogue))
        .await
        .unwrap()
        .into_iter()
        .map(|(name,)| name)
        .collect();
    assert_eq!(
        tables,
        OWNERS
            .iter()
            .flat_map(|owner| owner.tables())
            .map(|(table, _)| (*table).to_owned())
            .collect()
    );
}

async fn a_room_goes_to_a_file_and_comes_back_the_same(database: &TestDatabase) {
    let (roomlog, archive) = (stock(database), file(database, "one.gz"));
    roomlog.import(&campaigns(2, 300));
    roomlog.import(r#"{"room":"campaign-1","checkout":"1@0","reason":"again"}"#);
    for command in [
        "projections run --until-idle",
        "snapshots schedule --release r --all",
        "snapshots work --until-idle",
    ] {
        roomlog.get(command);
    }
    let store = roomlog::Store::open(database.location()).await.unwrap();
    let head = store.head("campaign-1").await.unwrap();
    let blobs = [Blob {
        kind: ARTEFACT.into(),
        key: "maps 3".into(),
        bytes: vec![0, 255],
    }];
    store.blobs().put(&head, &blobs).await.unwrap();
    let (before, state) = (
        roomlog.run("export").stdout,
        roomlog.get("state campaign-1 --at 1@3"),
    );

    let created = roomlog.get(&format!("archive create campaign-1 --out {archive}"));
    assert_eq!(
        (
            &created["artefacts"]["cartridge"],
            &created["artefacts"]["maps"]
        ),
        (&json!(["1.0.0"]), &json!(["3"]))
    );
    for (table, _) in OWNERS
        .iter()
        .flat_map(|owner| owner.tables())
        .filter(|(_, policy)| *policy != ArchivePolicy::Kept)
    {
        // Read models keep the room's rows under negative builds.
        let is_not_kept = match *table {
            "roomlog_rows" | "roomlog_checkpoints" => "build > 0",
            _ => "true",
        };
        let left = format!("SELECT count(*) FROM {table} WHERE room = $1 AND {is_not_kept}");
        let left = sql(left).bind(head.room.key.id);
        assert_eq!(
            store.db().read::<(i64,)>(left).await.unwrap(),
            [(0,)],
            "{table}"
        );
    }
    roomlog
        .run("state campaign-1")
        .could_not_run(&["is archived"]);
    roomlog
        .pipe("import -", &campaigns(1, 5))
        .could_not_run(&["is archived"]);
    roomlog
        .run(&format!("archive create campaign-2 --out {archive}"))
        .could_not_run(&["exists"]);
    assert_eq!(roomlog.get("snapshots gate --all")["rooms"], 1);

    let offline = roomlog
        .with("ROOMLOG_DB", file(database, "none.db"))
        .run(&format!(
            "state campaign-1 --at 1@3 --archive {archive} --json"
        ));
    assert_eq!(offline.object(0), state);
    assert!(
        offline.stderr.contains("\"maps\"") && !offline.stderr.contains("\"cartridge\""),
        "{}",
        offline.stderr
    );

    let elsewhere = database.sibling().await;
    for (target, expected) in [
        (&roomlog, true),
        (&roomlog, false),
        (&stock(&elsewhere), true),
    ] {
        assert_eq!(
            target.get(&format!("archive restore {archive}"))["restored"],
            expected
        );
    }
    assert_eq!(roomlog.run("export").stdout, before);
    assert_eq!(
        stock(&elsewhere).run("export").stdout,
        roomlog.run("export --room campaign-1").stdout
    );
    assert_eq!(
        store
            .blobs()
            .of_rooms(&[head.room.key], None)
            .await
            .unwrap()[0],
        blobs
    );
    let restored = store.head("campaign-1").await.unwrap();
    assert!(
        restored.epoch > head.epoch && (restored.at, &restored.types) == (head.at, &head.types)
    );
}

async fn archiving_while_a_projection_lags_leaves_what_a_rebuild_would(database: &TestDatabase) {
    let (roomlog, archive) = (stock(database), file(database, "one.gz"));
    roomlog.import(&campaigns(2, 100));
    roomlog.get("projections run --until-idle");
    roomlog.import(r#"{"room":"campaign-1","type":"FightEnded","data":{}}"#);
    for (command, rooms) in [
        (format!("archive create campaign-1 --out {archive}"), 1),
        (format!("archive restore {archive}"), 2),
    ] {
        roomlog.get(&command);
        roomlog.get("projections run --until-idle");
        let live = roomlog.list("projections query activity");
        assert_eq!(
            live.iter()
                .map(|row| row["room"].as_str())
                .collect::<BTreeSet<_>>()
                .len(),
            rooms
        );
        assert!(
            roomlog
                .list("projections status")
                .iter()
                .all(|status| fields(status, ["lag", "parked"]) == json!([0, 0]))
        );
        roomlog.get("projections rebuild activity");
        assert_eq!(roomlog.list("projections query activity"), live);
    }
}

/// A trigger fails each write in turn, which leaves what a kill just before it would. Real kills
/// follow.
async fn being_cut_short_at_any_step_loses_nothing(database: &TestDatabase) {
    let (roomlog, archive) = (stock(database), file(database, "one.gz"));
    import_as_rows(database, campaigns(1, 5000)).await;
    seal(database, 1024, 3000).await;
    let before = roomlog.run("export").stdout;
    let (create, restore) = (
        format!("archive create campaign-1 --out {archive}"),
        format!("archive restore {archive}"),
    );
    let is_whole_somewhere = || {
        let live = roomlog.run("export --room campaign-1");
        let whole = if live.status == Some(0) {
            live.stdout == before
        } else {
            roomlog
                .run(&format!("state campaign-1 --archive {archive}"))
                .status
                == Some(0)
        };
        assert!(whole, "{}", live.stderr);
    };
    let fail = "{postgres: CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''cut''; END'}{sqlite: SELECT 1}";
    run_sql(database, fail).await;
    for (command, step, table, when) in [
        (&create, "UPDATE", "rooms", "true"),
        (&create, "DELETE", "records", "true"),
        (&create, "DELETE", "segments", "true"),
        (&create, "DELETE", "personal", "true"),
        (&restore, "INSERT", "segments", "new.last > 4500"),
        (&restore, "INSERT", "feed", "true"),
    ] {
        let action =
            "{postgres: EXECUTE FUNCTION fail()}{sqlite: BEGIN SELECT RAISE(ABORT, 'cut'); END}";
        run_sql(
            database,
            &format!("CREATE TRIGGER cut BEFORE {step} ON roomlog_{table} FOR EACH ROW WHEN ({when}) {action}"),
        )
        .await;
        roomlog.run(command).could_not_run(&["cut"]);
        run_sql(
            database,
            &format!("DROP TRIGGER cut {{postgres: ON roomlog_{table}}}"),
        )
        .await;
        is_whole_somewhere();
    }
    for (round, command) in (1..5).flat_map(|round| [(round, &restore), (round, &create)]) {
        let killed = roomlog.start(command);
        tokio::time::sleep(std::time::Duration::from_millis(round * round * 60)).await;
        drop(killed);
        roomlog.get(command);
    }
    roomlog.get(&restore);
    assert_eq!(roomlog.run("export").stdout, before);
}

#[test]
fn a_damaged_archive_is_refused_and_changes_nothing() {
    let database = TestDatabase::sqlite();
    let (roomlog, archive, bad) = (
        stock(&database),
        file(&database, "one.gz"),
        file(&database, "bad.gz"),
    );
    roomlog.import(&campaigns(1, 100));
    roomlog.get(&format!("archive create campaign-1 --out {archive}"));
    let (packed, mut text) = (std::fs::read(&archive).unwrap(), String::new());
    flate2::read::GzDecoder::new(&packed[..])
        .read_to_string(&mut text)
        .unwrap();
    let pack = |text: &str| {
        let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        packer
            .write_all(text.as_bytes())
            .and_then(|()| packer.finish())
            .unwrap()
    };
    for (bytes, cause) in [
        (packed[..packed.len() - 9].to_vec(), "archive of room"),
        (b"not gzip".to_vec(), "cannot be read as an archive"),
        (
            pack(&text.replacen("\"actor\":\"gm\"", "\"actor\":\"me\"", 1)),
            "journal position 1",
        ),
        (pack(&text.replacen("Guest", "Ghost", 1)), "personal text"),
        (
            pack(&text.replacen("\"next_due\":null", "\"next_due\":\"2030-01-01\"", 1)),
            "digest",
        ),
        (
            pack(&text.replacen("\"format_version\":1", "\"format_version\":3", 1)),
            "newer binary",
        ),
        (pack(&" ".repeat(1 << 20)).repeat(2000), "too long"),
    ] {
        std::fs::write(&bad, bytes).unwrap();
        roomlog
            .run(&format!("archive restore {bad}"))
            .could_not_run(&[cause]);
    }
    roomlog
        .run("state campaign-1")
        .could_not_run(&["is archived"]);
}

async fn a_later_archive_is_restored_over_an_earlier_copy_of_its_room(database: &TestDatabase) {
    let set = |value: u32| {
        format!(
            r#"{{"room":"r","cartridge":"document","type":"Set","data":{{"key":"k","value":{value}}}}}"#
        )
    };
    let (backup, sibling) = (stock(database), database.sibling().await);
    let (later, [first, second, forked]) = (
        stock(&sibling),
        ["1.gz", "2.gz", "3.gz"].map(|name| file(database, name)),
    );
    later.import(&set(1));
    backup.import(&later.run("export").stdout);
    later.import(&set(2));
    let history = later.run("export").stdout;
    later.get(&format!("archive create r --out {second}"));

    backup
        .run(&format!("archive restore {second}"))
        .could_not_run(&["archive it, and restore this again"]);
    backup.get(&format!("archive create r --out {first}"));
    let elsewhere = TestDatabase::sqlite();
    stock(&elsewhere).import(&[set(3), set(4)].join("\n"));
    stock(&elsewhere).get(&format!("archive create r --out {forked}"));
    backup
        .run(&format!("archive restore {forked}"))
        .could_not_run(&["another history"]);
    assert_eq!(
        backup.get(&format!("archive restore {second}"))["restored"],
        true
    );
    assert_eq!(
        (
            backup.run("export").stdout,
            &backup.get("audit verify")["intact"]
        ),
        (history, &json!(true))
    );
    later
        .run(&format!("archive restore {first}"))
        .could_not_run(&["another history"]);
}

async fn a_room_in_play_is_archived_only_by_force(database: &TestDatabase) {
    let (roomlog, archive) = (stock(database), file(database, "one.gz"));
    let timer = json!({ "name": "turn", "due": "2999-01-01T00:00:00Z", "command": { "type": "Remove", "key": "k" } });
    let set = json!({ "room": "timed", "cartridge": "document", "type": "roomlog.TimerSet", "data": timer });
    roomlog.import(&set.to_string());
    let create = |room: &str| format!("archive create {room} --out {archive}");
    roomlog
        .run(&create("timed"))
        .could_not_run(&["in play", "timer", "--force"]);

    let (host, gm) = (Served::start(&roomlog, ""), token(&roomlog, "gm", "gm", ""));
    host.create("loaded", "document", &gm);
    host.command(
        "loaded",
        &gm,
        "first",
        &json!({ "type": "Set", "key": "k", "value": 1 }),
    )
    .ok();
    roomlog
        .run(&create("loaded"))
        .could_not_run(&["in play", "host", "--force"]);
    assert!(!Path::new(&archive).exists());
    host.command(
        "loaded",
        &gm,
        "second",
        &json!({ "type": "Set", "key": "k", "value": 2 }),
    )
    .ok();
    assert_eq!(roomlog.get(&(create("loaded") + " --force"))["position"], 2);
}
