//! Bad lines stop an import, name their number and cause, and leave nothing half stored.

use roomlog_core::Limits;

use crate::support::*;

sealed_too!(
    a_bad_line_is_named_and_the_open_commits_are_discarded,
    a_bad_first_line_creates_no_room,
    a_checkout_inside_a_commit_is_refused,
    a_command_id_with_other_contents_is_refused,
);

async fn a_bad_line_is_named_and_the_open_commits_are_discarded(database: &TestDatabase) {
    let store = open(database).await;
    let good = [
        line("r", 1, ""),
        line_of("open", "r", 2),
        "\n".into(),
        line_of("open", "s", 3),
    ]
    .concat();
    let event = |fields: &str| format!(r#"{{"room":"r","command":"open",{fields}}}"#);
    let noting = |data: &str| line_of("open", "r", data);
    let with = |field: &str| event(&format!(r#""type":"Note","data":1,{field}"#));
    let bad = [
        ("nonsense".into(), "one JSON object"),
        ("[1]".into(), "one JSON object"),
        (
            r#"{"room":"r","type":"Note","data":{"#.into(),
            "malformed JSON",
        ),
        (noting("1").trim().repeat(2), "trailing characters"),
        (r#"{"type":"Note","data":1}"#.into(), "missing field `room`"),
        (event(r#""type":"Note""#), "needs either `type` and `data`"),
        (with(r#""checkout":"1@0""#), "a checkout has no type"),
        (with(r#""reason":"why""#), "only a checkout has a reason"),
        (with(r#""actr":"ann""#), "unknown field `actr`"),
        (with(r#""data":2"#), "duplicate field `data`"),
        (
            with(r#""cartridge":"chess""#),
            r#"is played with board, not "chess""#,
        ),
        (with(r#""version":2"#), "unknown version 2 of Note"),
        (with(r#""version":0"#), "unknown version 0 of Note"),
        (with(r#""time":"yesterday""#), "is not understood"),
        (with(r#""actor":"a\u0000""#), "control character"),
        (with(r#""actor":"\ud800""#), "lone surrogate"),
        (with(r#""cause":"""#), "is empty"),
        (with(r#""hash":"abc""#), "64 hexadecimal digits"),
        (line("a\\u0000", 1, ""), "the room name"),
        (line("\\udc00", 1, ""), "lone surrogate"),
        (
            event(r#""type":"Move","data":1"#),
            r#"unknown event type "Move""#,
        ),
        (
            event(r#""type":"roomlog.Checkout","data":{"to":"1@0"}"#),
            "unknown event type",
        ),
        (
            event(r#""type":"Put","data":{"name":"a"}"#),
            "does not fit Put: missing field `value`",
        ),
        (
            event(r#""type":"Remove","data":{"name":"a"}"#),
            "no such piece",
        ),
        (event(r#""type":"Panic","data":{}"#), "the rules are broken"),
        (
            event(r#""checkout":"1@0""#),
            "must be the first record of its commit",
        ),
        (event(r#""checkout":"one""#), "write branch@seq"),
        (noting(r#""\ud800""#), "lone surrogate"),
        (
            noting(&("[".repeat(100_000) + &"]".repeat(100_000))),
            "more than 64 levels",
        ),
        (
            noting(&format!(
                "{:?}",
                "x".repeat(Limits::default().payload_bytes)
            )),
            "the limit is 1048576",
        ),
        (
            noting(&"1".repeat(Limits::default().line_bytes())),
            "the line is longer than",
        ),
    ];
    let bad = bad.map(|(line, cause)| (line.into_bytes(), cause));
    for (bad, cause) in bad
        .into_iter()
        .chain([(b"{\"room\":\"\xff\"}".to_vec(), "not UTF-8")])
    {
        let message = refusal(
            import(
                &store,
                [good.as_bytes(), &bad, b"\n", line("t", 4, "").as_bytes()].concat(),
            )
            .await,
        )
        .message;
        assert!(
            message.starts_with("line 5: ") && message.contains(cause),
            "{message:?} does not say {cause:?}"
        );
        assert_eq!(
            (
                count(&store, "roomlog_rooms").await,
                replayed(&store, "r").await.notes
            ),
            (1, noted([1]))
        );
    }
    assert_eq!(import(&store, good).await, imported(2, 0, 1));
}

async fn a_bad_first_line_creates_no_room(database: &TestDatabase) {
    let store = open(database).await;
    for (bad, cause) in [
        (
            r#"{"room":"r","type":"Note","data":1}"#,
            "needs a `cartridge`",
        ),
        (
            r#"{"room":"r","cartridge":"chess","type":"Note","data":1}"#,
            r#"unknown cartridge "chess": this binary has board"#,
        ),
        (
            r#"{"room":"r","cartridge":"board","checkout":"1@1"}"#,
            "past the branch's head",
        ),
        (
            r#"{"room":"r","cartridge":"board","checkout":"2@0"}"#,
            "its last branch is 1",
        ),
    ] {
        let message = refusal(import(&store, bad).await).message;
        assert!(
            message.starts_with("line 1: ") && message.contains(cause),
            "{message}"
        );
    }
    assert_eq!(count(&store, "roomlog_rooms").await, 0);
}

async fn a_checkout_inside_a_commit_is_refused(database: &TestDatabase) {
    let store = open(database).await;
    let history = line_of("x", "r", 1) + &line_of("x", "r", 2) + &checkout_line("r", "1@1");
    assert_says(
        refusal(import(&store, history).await),
        r#"line 3: 1@1 of room "r" is inside a commit"#,
    );
    assert_eq!(store.head("r").await.unwrap().at, at("1@2"));
}

async fn a_command_id_with_other_contents_is_refused(database: &TestDatabase) {
    let store = open(database).await;
    let commit = |numbers: &[u64]| {
        numbers
            .iter()
            .map(|number| line_of("x", "r", number))
            .collect::<String>()
    };
    let twice = commit(&[1, 2]) + &line_of("y", "r", 3) + &commit(&[4]);
    for (history, number) in [
        (twice, 4),
        (commit(&[1]), 1),
        (commit(&[1, 9]), 1),
        (commit(&[1, 2, 3]), 3),
    ] {
        let refused = refusal(import(&store, history).await);
        assert_eq!(refused.code, "CommandIdReused");
        assert_says(
            refused,
            &format!(r#"line {number}: the command id "x" was used for something else, at 1@2"#),
        );
    }
    assert_eq!(replayed(&store, "r").await.notes, noted(1..=3));
}
