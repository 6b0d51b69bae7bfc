use std::io::Read;
use std::path::Path;

use rand::RngExt;
use rand::rngs::ChaCha8Rng;
use roomlog::room_data::OWNERS;
use roomlog::serde_json::{Value, json};
use roomlog::{Error, Time};
use roomlog_audit::archive::{create, restore};
use roomlog_event_store::{Blob, Diagnostic};
use test_support::{TestDatabase, on_both_backends};

use super::cases::{Cases, assert_refused};
use super::mutate::{self, joined, pick, split};
use super::seeds::{self, Bench};
use crate::support::{digest, gzip};

on_both_backends!(
    an_archive_is_refused_whole_or_restores_a_sound_room,
    sound_hashes_do_not_excuse_an_unsound_room
);

/// Archives the store's one room and empties the store. Returns the file's lines, with a fixed
/// `created`.
async fn archived(bench: &Bench, path: &Path) -> Vec<String> {
    let room = bench
        .store
        .rooms()
        .by_name("", 1)
        .await
        .unwrap()
        .remove(0)
        .room;
    std::fs::remove_file(path).ok();
    let created = create(&bench.store, OWNERS, &room.name, path, true, &|_| {})
        .await
        .unwrap()
        .manifest
        .created;
    bench.empty().await;
    let mut text = String::new();
    flate2::read::GzDecoder::new(&std::fs::read(path).unwrap()[..])
        .read_to_string(&mut text)
        .unwrap();
    let mut lines = split(&text.replacen(&created.to_string(), "2022-01-01T00:00:00Z", 1));
    seal(&mut lines);
    lines
}

async fn archives(bench: &Bench, path: &Path) -> Vec<Vec<String>> {
    let mut archives = Vec::new();
    for history in seeds::histories() {
        bench.import(joined(&history)).await.unwrap();
        let head = bench.store.rooms().by_name("", 1).await.unwrap().remove(0);
        let blob = |key: &str| Blob {
            kind: "explored".into(),
            key: key.into(),
            bytes: vec![0, 255],
        };
        bench
            .store
            .blobs()
            .put(&head, &["ann", "bob"].map(blob))
            .await
            .unwrap();
        let note = |event: &str| {
            let (host, event, reason) = ("a host".into(), event.into(), "hydration".into());
            (
                head.room.key,
                Diagnostic {
                    time: Time::from_micros(1),
                    host,
                    event,
                    reason,
                },
            )
        };
        bench
            .store
            .diagnostics()
            .record(&["Active", "loaded"].map(note))
            .await
            .unwrap();
        archives.push(archived(bench, path).await);
    }
    archives
}

/// Makes the last line the digest of the others.
fn seal(lines: &mut [String]) {
    let (end, contents) = lines.split_last_mut().unwrap();
    *end = json!({ "end": digest(&joined(contents)) }).to_string();
}

/// Makes every hash and the manifest's head agree with the records.
fn rehash(lines: &mut [String]) {
    if let (Some(Value::Object(head)), Ok(Value::Object(mut manifest))) =
        (seeds::rehash(lines), lines[0].parse())
    {
        manifest.extend(head);
        lines[0] = Value::from(manifest).to_string();
    }
}

/// A file, the lines that it was made from, and whether its digest was made to fit.
fn mutant(
    random: &mut ChaCha8Rng,
    original: &[String],
    donors: &[String],
) -> (Vec<u8>, String, bool) {
    let depth = random.random_range(0..8);
    if depth == 0 {
        return (
            mutate::bytes(random, &gzip(joined(original))),
            joined(original),
            false,
        );
    }
    let mut lines = mutate::lines(random, original, donors);
    if depth > 2 {
        rehash(&mut lines);
    }
    if depth > 1 {
        seal(&mut lines);
    }
    (gzip(joined(&lines)), joined(&lines), depth > 1)
}

async fn an_archive_is_refused_whole_or_restores_a_sound_room(database: &TestDatabase) {
    let (bench, path) = (
        Bench::open(database).await,
        database.scratch().join("archive.gz"),
    );
    let files = archives(&bench, &path).await;
    let restored = async |file: Vec<u8>| -> Result<Vec<String>, Error> {
        std::fs::write(&path, file).unwrap();
        restore(&bench.store, OWNERS, &path, &|_| {}).await?;
        bench.assert_intact().await;
        Ok(archived(&bench, &path).await)
    };
    let (donors, mut cases) = (files.concat(), Cases::new(2));
    while let Some(random) = &mut cases.start() {
        let original = pick(random, &files);
        let (file, text, sealed) = mutant(random, original, &donors);
        cases.trying(text);
        match restored(file).await {
            Ok(lines) => {
                cases.accepted();
                assert!(sealed || lines == *original, "it restored {lines:#?}");
                assert_eq!(restored(gzip(joined(&lines))).await, Ok(lines));
            }
            Err(error) => {
                assert_refused(error);
                assert_eq!(
                    (
                        bench.store.rooms().marker_count().await,
                        bench.export().await
                    ),
                    (Ok(0), String::new())
                );
            }
        }
    }
    cases.finish();
}

/// What the mutants above find only now and then.
async fn sound_hashes_do_not_excuse_an_unsound_room(database: &TestDatabase) {
    let (bench, path) = (
        Bench::open(database).await,
        database.scratch().join("archive.gz"),
    );
    let text = archives(&bench, &path)
        .await
        .iter()
        .map(|lines| joined(lines))
        .find(|it| it.contains("timed"))
        .unwrap();
    let stray = format!(
        r#""personal":[{{"commitment":"{}","subject":"ann"}}],"cause""#,
        digest("")
    );
    let as_event = r#""type":"roomlog.Checkout","entities":[],"data":{ "to":"1@2" }"#;
    for (from, to, cause) in [
        (r#""at":"1@2""#, r#""at":"1@9""#, "out of order"),
        (
            r#""checkout":"1@2""#,
            r#""checkout":"1@1""#,
            "inside a commit",
        ),
        (
            r#""checkout":"1@2""#,
            r#""checkout":"7@2""#,
            "does not exist",
        ),
        (
            r#""checkout":"1@2","reason":"misclick""#,
            as_event,
            "unknown event type",
        ),
        (r#""commit_size":1"#, r#""commit_size":2"#, "cut short"),
        (r#""command":"c2""#, r#""command":"c1""#, "two commits"),
        (r#""version":1"#, r#""version":2147483648"#, "out of range"),
        (r#""cause""#, &stray, "personal text"),
        ("misclick", r"\u001b", "the reason"),
        ("bob", r"\u0000", "U+0000"),
        ("bob", &"x".repeat(3000), "the limit"),
        ("hydration", r"\u0000", "U+0000"),
    ] {
        let mut lines = split(&text.replacen(from, to, 1));
        rehash(&mut lines);
        seal(&mut lines);
        std::fs::write(&path, gzip(joined(&lines))).unwrap();
        let refusal = assert_refused(
            restore(&bench.store, OWNERS, &path, &|_| {})
                .await
                .unwrap_err(),
        );
        assert!(
            refusal.code == "DamagedArchive" && refusal.message.contains(cause),
            "{refusal:?}"
        );
    }
    std::fs::write(&path, gzip(text)).unwrap();
    assert!(
        restore(&bench.store, OWNERS, &path, &|_| {})
            .await
            .unwrap()
            .restored
    );
}
