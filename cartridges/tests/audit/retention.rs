use crate::support::*;

on_both_backends!(
    idle_rooms_are_deleted_as_the_dry_run_said,
    idle_rooms_are_archived_and_a_run_that_was_cut_short_is_finished,
    verify_finds_an_erased_text_that_is_left_in_an_archive,
    an_erasure_reaches_a_folder_of_archives_which_still_verify,
);

const COUNTS: [&str; 3] = ["rooms", "records", "in_play"];

/// Names that no file could have, or that differ only in case.
const IDLE: [&str; 4] = ["a/b", "A/B", ".hidden", "CON"];

async fn with_idle_rooms(database: &TestDatabase) -> Binary {
    let roomlog = stock(database);
    let idle = IDLE
        .iter()
        .chain(&["timed"])
        .map(|room| said(room, "ann", &format!("12 Elm Row, {room}"), LONG_AGO));
    roomlog.import(
        &(idle.collect::<String>()
            + &said("a/b", "bob", "bob's own", LONG_AGO)
            + &said("recent", "bob", "hello", None)),
    );
    run_sql(
        database,
        "UPDATE roomlog_rooms SET owner = 'http://host', claimed = epoch WHERE name = 'timed'",
    )
    .await;
    roomlog
}

fn rooms_left(roomlog: &Binary) -> Vec<Value> {
    roomlog
        .list("audit events --raw")
        .iter()
        .map(|event| event["room"].clone())
        .collect()
}

async fn idle_rooms_are_deleted_as_the_dry_run_said(database: &TestDatabase) {
    let roomlog = with_idle_rooms(database).await;
    let [anchor, receipts] = ["anchor", "receipts"].map(|name| file(database, name));
    roomlog.get(&format!("audit anchor --out {anchor}"));
    let run = format!("retention run --idle-for 365d --delete --receipt {receipts}");

    roomlog
        .run("retention run --idle-for 365d")
        .could_not_run(&["--archive-to", "--delete"]);
    roomlog
        .run(&format!("{run} --cartridge documnet"))
        .could_not_run(&["unknown cartridge"]);
    assert_eq!(
        roomlog.get(&format!("{run} --cartridge tabletop"))["rooms"],
        0
    );
    roomlog
        .run("retention run --idle-for 6m --delete")
        .could_not_run(&["minutes or months"]);
    let would = roomlog.get(&format!("{run} --dry-run"));
    assert_eq!(fields(&would, COUNTS), json!([4, 5, 1]));
    assert_eq!(rooms_left(&roomlog).len(), 7);

    let did = roomlog.get(&run);
    assert_eq!(
        (fields(&did, COUNTS), &did["names"]),
        (fields(&would, COUNTS), &would["names"])
    );
    assert_eq!(rooms_left(&roomlog), ["recent", "timed"]);
    roomlog.get(&format!(
        "audit verify --anchor {anchor} --receipt {receipts}"
    ));

    run_sql(
        database,
        "UPDATE roomlog_rooms SET purged = NULL WHERE name = 'CON'",
    )
    .await;
    assert_eq!(roomlog.get(&format!("{run} --dry-run"))["resumed"], 1);
    assert_eq!(
        fields(&roomlog.get(&run), ["rooms", "resumed"]),
        json!([0, 1])
    );
    assert_eq!(roomlog.get(&run)["resumed"], 0);
}

async fn idle_rooms_are_archived_and_a_run_that_was_cut_short_is_finished(database: &TestDatabase) {
    let roomlog = with_idle_rooms(database).await;
    let folder = file(database, "archives");
    let run = format!("retention run --idle-for 365d --archive-to {folder}");
    roomlog.get(&format!("{run} --dry-run"));
    assert!(!std::path::Path::new(&folder).exists());

    assert_eq!(fields(&roomlog.get(&run), COUNTS), json!([4, 5, 1]));
    let files: Vec<_> = std::fs::read_dir(&folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    assert_eq!(files.len(), 4);
    assert_eq!(
        roomlog.get(&format!("audit verify --archives {folder}"))["rooms"],
        6
    );

    // One has only its file, and one its marker too.
    let restored =
        [0, 1].map(|nth| roomlog.get(&format!("archive restore {}", files[nth].display())));
    let room = restored[0]["room"].as_str().unwrap();
    run_sql(
        database,
        &format!("UPDATE roomlog_rooms SET archived = 1 WHERE name = '{room}'"),
    )
    .await;
    assert_eq!(
        fields(&roomlog.get(&run), ["rooms", "resumed"]),
        json!([1, 1])
    );
    assert_eq!(
        fields(&roomlog.get(&run), ["rooms", "resumed"]),
        json!([0, 0])
    );
    assert_eq!(run_sql(database, "DELETE FROM roomlog_personal").await, 2);
}

async fn verify_finds_an_erased_text_that_is_left_in_an_archive(database: &TestDatabase) {
    let roomlog = with_idle_rooms(database).await;
    let folder = file(database, "archives");
    roomlog.get(&format!(
        "retention run --idle-for 365d --archive-to {folder}"
    ));
    let restored = std::fs::read_dir(&folder).unwrap().next().unwrap().unwrap();
    roomlog.get(&format!("archive restore {}", restored.path().display()));
    let verify = format!("audit verify --archives {folder}");
    roomlog.get(&verify);

    roomlog.get("privacy erase --subject ann");
    let problems = roomlog.refused(&verify)["problems"].take();
    let erased = roomlog.get(&format!("privacy erase --subject ann --archives {folder}"));
    let files = erased["files"].as_array().unwrap();
    assert_eq!(problems.as_array().unwrap().len(), files.len());
    assert!(problems.to_string().contains("still holds their text"));
    roomlog.get(&verify);
}

async fn an_erasure_reaches_a_folder_of_archives_which_still_verify(database: &TestDatabase) {
    let roomlog = with_idle_rooms(database).await;
    let [folder, anchor, later] = ["archives", "anchor", "later"].map(|name| file(database, name));
    roomlog.get(&format!("audit anchor --out {anchor}"));
    roomlog.get(&format!(
        "retention run --idle-for 365d --archive-to {folder}"
    ));
    let texts_in_files = || {
        let files = std::fs::read_dir(&folder)
            .unwrap()
            .map(|entry| entry.unwrap().path());
        files
            .map(|path| {
                roomlog
                    .run(&format!("audit events --archive {}", path.display()))
                    .stdout
            })
            .collect::<String>()
    };

    let erase = format!("privacy erase --subject ann --archives {folder}");
    let counts = ["texts", "archived_texts", "archived_rooms"];
    assert_eq!(
        fields(&roomlog.get(&format!("{erase} --dry-run")), counts),
        json!([1, 4, []])
    );
    assert!(texts_in_files().contains("Elm Row"));
    let partial = format!("{folder}/.roomlog-archive-killed");
    std::fs::write(&partial, "12 Elm Row").unwrap();
    assert_eq!(fields(&roomlog.get(&erase), counts), json!([1, 4, []]));
    assert!(!std::path::Path::new(&partial).exists());
    let left = texts_in_files();
    assert!(
        !left.contains("Elm Row") && left.contains("bob's own"),
        "{left}"
    );

    roomlog.get(&format!("audit anchor --out {later} --previous {anchor}"));
    for anchor in [&anchor, &later] {
        roomlog.get(&format!(
            "audit verify --anchor {anchor} --archives {folder}"
        ));
    }
    let offline = roomlog.with("ROOMLOG_DB", file(database, "none.db"));
    assert_eq!(
        offline.refused(&format!(
            "audit verify --anchor {anchor} --archives {folder}"
        ))["problem_count"],
        0
    );

    std::fs::write(format!("{folder}/damaged"), "not an archive").unwrap();
    roomlog
        .run(&erase)
        .could_not_run(&["damaged", "may still hold"]);
}
