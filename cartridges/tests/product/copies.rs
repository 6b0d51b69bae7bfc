//! A history is the same whichever tool wrote its file, and wherever it is copied.

use roomlog::Personal;
use roomlog::serde_json::json;
use test_support::{TestDatabase, fields, on_both_backends};

use crate::support::*;

on_both_backends!(
    files_from_other_tools_import_like_a_clean_one,
    texts_that_payloads_mention_again_are_copied
);

async fn files_from_other_tools_import_like_a_clean_one(database: &TestDatabase) {
    let history = |time: &str| {
        let line = |command| {
            set(
                "r",
                "k",
                "\"é\"",
                &format!(r#","time":"{time}","command":"{command}""#),
            )
        };
        ["c1", "c1", "c2"].map(line).concat()
    };
    let export_of = async |text: &str| {
        let (empty, file) = (
            database.sibling().await,
            database.scratch().join("history.jsonl"),
        );
        std::fs::write(&file, text).unwrap();
        assert_eq!(
            stock(empty.location()).get(&format!("import {}", file.display()))["events"],
            3
        );
        stock(empty.location()).run("export").stdout
    };
    let clean = export_of(&history("2021-05-19T00:00:00Z")).await;
    for other in [
        format!("\u{feff}{}", history("2021-05-19").replace('\n', "\r\n")),
        history("2021-05-19 05:45:00.000+05:45").replace('\n', "\n\n \t\n"),
        history("Tue, 18 May 2021 17:00:00 -0700").trim_end().into(),
        format!(
            "\u{feff}\r\n{}",
            history("2021-05-19 00:00:00 UTC")
                .replace('\n', "\r\n\r\n")
                .trim_end()
        ),
    ] {
        assert_eq!(export_of(&other).await, clean, "{other:?}");
    }
}

/// Together the texts are more than one event may bring.
async fn texts_that_payloads_mention_again_are_copied(database: &TestDatabase) {
    let sealed = ["x", "y", "z"]
        .map(|it| Personal::seal("ann", &it.repeat(400_000), Default::default()).unwrap());
    let bring = |(marker, text): &(_, _)| {
        set(
            "r",
            "k",
            &json!([marker, marker, marker]).to_string(),
            &format!(r#","personal":{}"#, json!([text])),
        )
    };
    let mention_all = set(
        "r",
        "k",
        &json!(sealed.each_ref().map(|(marker, _)| marker)).to_string(),
        "",
    );
    let (roomlog, copy) = (stock(database.location()), database.sibling().await);
    roomlog.import(&(sealed.iter().map(bring).collect::<String>() + &mention_all));
    let (export, copy) = (roomlog.run("export").stdout, stock(copy.location()));
    copy.import(&export);
    assert!(copy.run("export").stdout == export);
    assert_eq!(copy.list("privacy export --subject ann").len(), 3);
}

#[tokio::test]
async fn a_history_verifies_against_its_first_anchor_across_backends_and_time_zones() {
    let databases = [
        TestDatabase::sqlite(),
        TestDatabase::postgres().await,
        TestDatabase::sqlite(),
    ];
    let (anchor, mut history) = (databases[0].scratch().join("anchor"), String::new());
    // These spellings need no time zone database.
    for (copies, (database, zone)) in databases
        .iter()
        .zip(["NPT-5:45", "HST10", "LINT-14"])
        .enumerate()
    {
        let roomlog = stock(database.location()).with("TZ", zone);
        roomlog.import(&history);
        roomlog.import(&set("r", zone, "1", ""));
        if copies == 0 {
            roomlog.get(&format!("audit anchor --out {}", anchor.display()));
        }
        let found = roomlog.get(&format!("audit verify --anchor {}", anchor.display()));
        assert_eq!(
            fields(&found, ["intact", "anchored", "records"]),
            json!([true, true, copies + 1])
        );
        history = roomlog.run("export").stdout;
    }
}
