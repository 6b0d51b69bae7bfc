//! An export is a faithful copy, and an import notices one that is not.

use roomlog_core::{Error, Origin, Time};
use roomlog_event_store::Store;

use crate::support::*;

sealed_too!(
    a_copy_has_the_same_hashes_and_exports_the_same_bytes,
    an_altered_export_is_refused_whether_or_not_its_records_are_stored,
    a_commit_that_is_cut_short_is_refused,
    a_rooms_export_holds_that_room_and_reports_its_output_failing,
);

/// In the room `r`: a commit of two events, one of one, a checkout, and one more event.
async fn write_room(store: &Store) {
    let mut room = writer(store, "r").await;
    let origin = Origin {
        cause: Some("timer:dawn".into()),
        ..Origin::new("zoë", Time::from_micros(-1))
    };
    room.commit(
        "c1",
        &ann(),
        &[put("pawn", 1), note("{ \"b\":1.0,\t\"a\":\"\\u0000\" }")],
    )
    .await
    .unwrap();
    room.commit("c2", &origin, &[remove("pawn")]).await.unwrap();
    room.checkout("c3", &ann(), at("1@2")).await.unwrap();
    room.commit("c4", &Origin::new("ann", Time::now()), &[note("null")])
        .await
        .unwrap();
}

async fn a_copy_has_the_same_hashes_and_exports_the_same_bytes(database: &TestDatabase) {
    let (store, elsewhere) = (open(database).await, database.sibling().await);
    write_room(&store).await;
    // Longer than a chunk and a page, with a commit across the boundary.
    writer(&store, "long")
        .await
        .commit("c1", &ann(), &notes(0..4200))
        .await
        .unwrap();
    let undone =
        line("undone", 1, "") + r#"{"room":"undone","checkout":"1@0","reason":"\"why\" é"}"#;
    import(&store, undone).await.unwrap();
    let history = export(&store).await;

    let copy = partitioned(&elsewhere, 3).await;
    assert_eq!(import(&copy, &history).await, imported(4205, 2, 0));
    assert!(export(&copy).await == history);
    for room in ["r", "undone"] {
        assert_eq!(journal(&copy, room).await, journal(&store, room).await);
    }
    let repeated = writer(&copy, "r")
        .await
        .checkout("c3", &ann(), at("1@2"))
        .await;
    assert_eq!(
        repeated.unwrap().at,
        at("2@2"),
        "command ids are copied too"
    );
}

async fn an_altered_export_is_refused_whether_or_not_its_records_are_stored(
    database: &TestDatabase,
) {
    let (store, elsewhere) = (open(database).await, database.sibling().await);
    let copy = open(&elsewhere).await;
    write_room(&store).await;
    let (history, first) = (export(&store).await, journal(&store, "r").await.remove(0));
    for (from, to, cause) in [
        (r#""value":1"#, r#""value":2"#, "line 1: `hash` is"),
        (r#""b":1.0"#, r#""b":1.00"#, "line 2: `hash` is"),
        (r#""actor":"ann""#, r#""actor":"bob""#, "line 1: `hash` is"),
        ("07:18:21Z", "07:18:22Z", "line 1: `hash` is"),
        (r#"["pawn"]"#, "[]", "line 1: `hash` is"),
        (
            &first.hash.to_string(),
            &"0".repeat(64),
            "line 1: `hash` is",
        ),
        (
            r#""position":2"#,
            r#""position":3"#,
            "line 2: `position` is 3",
        ),
        (r#""at":"1@2""#, r#""at":"2@2""#, "line 2: `at` is 2@2"),
        (
            r#""commit_index":1"#,
            r#""commit_index":0"#,
            "line 2: `commit_index` is 0",
        ),
    ] {
        let altered = history.replacen(from, to, 1);
        assert_says(refusal(import(&copy, &altered).await), cause);
        assert_eq!(stored_records(&copy).await, 0);
        assert_says(refusal(import(&store, &altered).await), "line ");
    }
    let without_a_commit: String = history
        .split_inclusive('\n')
        .filter(|line| !line.contains(r#""c2""#))
        .collect();
    assert_says(
        refusal(import(&copy, without_a_commit).await),
        "line 3: `position` is 4",
    );
    assert_eq!(import(&copy, &history).await, imported(2, 1, 2));
}

async fn a_commit_that_is_cut_short_is_refused(database: &TestDatabase) {
    let (store, elsewhere) = (open(database).await, database.sibling().await);
    let copy = open(&elsewhere).await;
    write_room(&store).await;
    let history = export(&store).await;
    let lines: Vec<_> = history.split_inclusive('\n').collect();
    for short in [lines[0].to_owned(), [lines[0], lines[2]].concat()] {
        for store in [&store, &copy] {
            assert_says(
                refusal(import(store, &short).await),
                r#"line 1: the commit "c1" is cut short: it has 1 of its 2"#,
            );
        }
    }
    assert_eq!(stored_records(&copy).await, 0);
}

async fn a_rooms_export_holds_that_room_and_reports_its_output_failing(database: &TestDatabase) {
    let store = open(database).await;
    import(
        &store,
        line("b", 1, "") + &line("a", 2, "") + &line("b", 3, ""),
    )
    .await
    .unwrap();
    let one = async |room, output: &mut (dyn std::io::Write + Send)| {
        roomlog_event_store::export(&store, Some(room), output, &|_| {}).await
    };
    let mut output = Vec::new();
    for room in ["a", "b"] {
        one(room, &mut output).await.unwrap().unwrap();
    }
    assert_eq!(String::from_utf8(output).unwrap(), export(&store).await);
    assert!(matches!(
        one("c", &mut Vec::new()).await,
        Ok(Err(Error::NotFound(_)))
    ));
    assert_eq!(
        one("a", &mut &mut [0; 10][..]).await.unwrap_err().kind(),
        std::io::ErrorKind::WriteZero
    );
}
