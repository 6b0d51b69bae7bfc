//! Personal texts that are changed, removed or put back, and the record of erasures.

use super::*;

on_both_backends!(
    a_text_that_was_set_to_null_by_hand_is_caught,
    an_anchor_holds_texts_to_what_they_were,
    erasures_since_an_anchor_are_listed_and_earlier_ones_kept,
    an_erasure_verifies_through_archives_and_later_anchors,
    a_text_that_is_put_back_after_its_erasure_is_caught,
    texts_under_a_marker_are_not_served,
);

async fn a_text_that_was_set_to_null_by_hand_is_caught(database: &TestDatabase) {
    let roomlog = stock(database);
    roomlog.import(&chat("erased"));
    roomlog.get("privacy erase --subject ann");
    roomlog.import(&said(
        "back",
        "ann",
        "I am back",
        Some(&now(database).await),
    ));
    let moved = database.sibling().await;
    stock(&moved).import(&roomlog.run("export").stdout);
    assert_eq!(
        stock(&moved).get("audit verify")["intact"],
        true,
        "texts may arrive erased"
    );
    assert_eq!(roomlog.get("audit verify")["intact"], true);

    for (room, subject, position) in [("erased", "bob", 3), ("back", "ann", 1)] {
        let null = format!(
            "UPDATE roomlog_personal SET salt = NULL, value = NULL WHERE ROOM AND subject = '{subject}'"
        );
        tamper(database, room, &[&null]).await;
        let found = roomlog.refused(&format!("audit verify --room {room}"));
        assert_only_problem(&found, room, "no recorded erasure covers it");
        assert_eq!(found["problems"][0]["position"], position);
    }
}

async fn now(database: &TestDatabase) -> String {
    Store::open(database.location())
        .await
        .unwrap()
        .now()
        .to_string()
}

/// The room, what is done to its texts, and words of its problem. `cy` has been erased, and has a
/// text since.
#[rustfmt::skip]
const TAMPERED_TEXTS: &[(&str, &str, &str)] = &[
    ("nulled", "UPDATE roomlog_personal SET salt = NULL, value = NULL, first_erasure = 0 WHERE ROOM AND position = 1", "no recorded erasure"),
    ("nulled-under-an-old-erasure", "UPDATE roomlog_personal SET salt = NULL, value = NULL, first_erasure = 1 WHERE ROOM AND position = 5", "no recorded erasure"),
    ("nulled-as-anothers", "UPDATE roomlog_personal SET salt = NULL, value = NULL, subject = 'cy', first_erasure = 1 WHERE ROOM AND position = 1", "subjects"),
    ("erased-text-reassigned", "UPDATE roomlog_personal SET subject = 'dee' WHERE ROOM AND position = 4", "subjects"),
    ("deleted", "DELETE FROM roomlog_personal WHERE ROOM AND position = 2", "is gone"),
    ("all-deleted", "DELETE FROM roomlog_personal WHERE ROOM", "is gone"),
    ("moved-out", "UPDATE roomlog_personal SET part = 999 WHERE ROOM AND position = 1", "is gone"),
    ("reassigned", "UPDATE roomlog_personal SET subject = 'bob' WHERE ROOM AND position = 1", "its commitment"),
    ("swapped", "UPDATE roomlog_personal SET value = '\"two in swapped\"' WHERE ROOM AND position = 1", "its commitment"),
    ("value-nulled", "UPDATE roomlog_personal SET value = NULL WHERE ROOM AND position = 1", "its commitment"),
    ("put-back", "UPDATE roomlog_personal SET salt = {sqlite: zeroblob(16)}{postgres: decode(repeat('00', 16), 'hex')}, value = '\"gone\"' WHERE ROOM AND position = 4", "is back"),
];

async fn an_anchor_holds_texts_to_what_they_were(database: &TestDatabase) {
    let roomlog = stock(database);
    let rooms = || {
        TAMPERED_TEXTS
            .iter()
            .map(|(room, ..)| *room)
            .chain(["good"])
    };
    roomlog.import(
        &rooms()
            .map(|room| chat(room) + &said(room, "cy", "gone", LONG_AGO))
            .collect::<String>(),
    );
    roomlog.get("privacy erase --subject cy");
    let time = now(database).await;
    roomlog.import(
        &rooms()
            .map(|room| said(room, "cy", "new", Some(&time)))
            .collect::<String>(),
    );
    let anchor = anchor(database, "anchor", None);

    for (room, statement, words) in TAMPERED_TEXTS {
        tamper(database, room, &[statement]).await;
        assert_only_problem(
            &roomlog.refused(&format!("audit verify --room {room} --anchor {anchor}")),
            *room,
            words,
        );
    }
    let verify = format!("audit verify --anchor {anchor}");
    assert_eq!(
        roomlog.refused(&verify)["problem_count"],
        TAMPERED_TEXTS.len()
    );

    // Archiving does not make it honest.
    let archive = file(database, "nulled.gz");
    roomlog.get(&format!("archive create nulled --out {archive}"));
    for roomlog in [
        roomlog.with("ROOMLOG_DB", file(database, "none.db")),
        roomlog,
    ] {
        let found = roomlog.refused(&format!("{verify} --room nulled --archive {archive}"));
        assert_only_problem(&found, "nulled", "no recorded erasure");
    }
}

async fn erasures_since_an_anchor_are_listed_and_earlier_ones_kept(database: &TestDatabase) {
    let roomlog = stock(database);
    roomlog.import(&chat("r"));
    roomlog.get("privacy erase --subject cy --actor first");
    let anchor = anchor(database, "anchor", None);
    let verify = format!("audit verify --anchor {anchor}");
    assert_eq!(roomlog.get(&verify)["erasures"], json!([]));

    let honest = roomlog.get("privacy erase --subject ann --actor dpo");
    let backdated = [
        "INSERT INTO roomlog_erasures (subject, time, actor, texts) VALUES ('bob', 0, 'forger', 0)",
        "UPDATE roomlog_personal SET salt = NULL, value = NULL WHERE subject = 'bob'",
    ];
    tamper(database, "r", &backdated).await;
    for scope in ["", "--room r"] {
        let found = roomlog.get(&format!("{verify} {scope}"));
        assert_eq!(erasures(&found), json!([["bob", "forger"], ["ann", "dpo"]]));
        assert_eq!(found["erasures"][1]["time"], honest["history"][0]["time"]);
    }
    let said = roomlog.run(&verify).stdout;
    assert!(
        said.contains(r#"subject "bob", by "forger", at 1970-01-01T00:00:00Z"#),
        "{said}"
    );

    for change in ["actor = 'someone'", "time = time - 1"] {
        tamper(
            database,
            "r",
            &[&format!(
                "UPDATE roomlog_erasures SET {change} WHERE subject = 'cy'"
            )],
        )
        .await;
        assert_only_problem(&roomlog.refused(&verify), Value::Null, "gone or altered");
    }
    tamper(
        database,
        "r",
        &["DELETE FROM roomlog_erasures WHERE subject = 'cy'"],
    )
    .await;
    assert_only_problem(
        &roomlog.refused(&format!("{verify} --room r")),
        Value::Null,
        "gone or altered",
    );
    tamper(
        database,
        "r",
        &["UPDATE roomlog_erasures SET time = 9000000000000000000 WHERE subject = 'bob'"],
    )
    .await;
    assert_only_problem(&roomlog.refused("audit verify"), Value::Null, "malformed");
    tamper(database, "r", &["DELETE FROM roomlog_erasures"]).await;
    assert_only_problem(&roomlog.refused("audit verify"), "r", "no recorded erasure");
}

async fn an_erasure_verifies_through_archives_and_later_anchors(database: &TestDatabase) {
    let (roomlog, folder) = (stock(database), folder(database));
    roomlog.import(&(chat("before") + &chat("after")));
    let first = anchor(database, "first", None);
    roomlog.get(&format!("archive create before --out {folder}/before"));
    roomlog.get("privacy erase --subject ann --actor dpo");
    let second = anchor(database, "second", Some(&first));
    roomlog.get(&format!("archive create after --out {folder}/after"));

    let offline = roomlog.with("ROOMLOG_DB", file(database, "none.db"));
    let holds = || {
        for (anchor, new_erasures) in [(&first, json!([["ann", "dpo"]])), (&second, json!([]))] {
            let verify = format!("audit verify --anchor {anchor} --archives {folder}");
            assert_eq!(erasures(&offline.get(&verify)), new_erasures);

            // Every null text is accounted for, but the erasure has not reached the older file.
            let with_database = roomlog.refused(&verify);
            assert_eq!(erasures(&with_database), new_erasures);
            assert_only_problem(&with_database, "before", "still holds their text");
        }
    };
    holds();
    for room in ["before", "after"] {
        roomlog.get(&format!("archive restore {folder}/{room}"));
    }
    holds();
    roomlog.get(&format!("audit verify --anchor {second}"));
}

async fn a_text_that_is_put_back_after_its_erasure_is_caught(database: &TestDatabase) {
    let roomlog = stock(database);
    roomlog.import(&chat("r"));
    let earlier = anchor(database, "anchor", None);
    let store = Store::open(database.location()).await.unwrap();
    let first = sql("SELECT salt, value FROM roomlog_personal WHERE position = 1");
    let (salt, value): (Vec<u8>, String) = store.db().read_first(first).await.unwrap().unwrap();
    roomlog.get("privacy erase --subject ann");

    let put_back = sql("UPDATE roomlog_personal SET salt = $1, value = $2 WHERE position = 1");
    store
        .db()
        .execute(put_back.bind(&salt[..]).bind(value.as_str()))
        .await
        .unwrap();
    for command in [
        "audit verify".to_owned(),
        format!("audit verify --anchor {earlier}"),
    ] {
        assert_only_problem(&roomlog.refused(&command), "r", "is back");
    }
}

async fn texts_under_a_marker_are_not_served(database: &TestDatabase) {
    let roomlog = stock(database);
    roomlog.import(&(chat("flagged") + &chat("live")));
    tamper(
        database,
        "flagged",
        &["UPDATE roomlog_rooms SET archived = 1 WHERE ROOM"],
    )
    .await;
    let texts = roomlog.list("privacy export --subject bob");
    assert_eq!(
        texts.iter().map(|text| &text["room"]).collect::<Vec<_>>(),
        ["live"]
    );
}
