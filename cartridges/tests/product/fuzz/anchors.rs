use rand::RngExt;
use roomlog::serde_json::Value;
use roomlog_audit::proof::{AnchorOptions, SigningKey, VerifyOptions, anchor, verify};
use test_support::{TestDatabase, on_both_backends};

use super::cases::{Cases, assert_clear, assert_refused};
use super::mutate::{self, joined, pick, split};
use super::seeds::{self, Bench};
use crate::support::digest;

on_both_backends!(an_anchor_is_trusted_only_as_it_was_signed);

/// Makes the trailer agree with the lines before it, and drops its signature unless told to keep
/// it.
fn seal(lines: &mut [String], keep_signature: bool) {
    let (last, contents) = lines.split_last_mut().unwrap();
    if let Ok(Value::Object(mut trailer)) = last.parse() {
        trailer.retain(|_, _| keep_signature);
        trailer.insert("rooms".into(), contents.len().saturating_sub(1).into());
        trailer.insert("digest".into(), digest(&joined(contents)).into());
        *last = Value::from(trailer).to_string();
    }
}

/// The lines that a signature covers, less what editors add.
fn signed_part(file: &[u8]) -> Vec<String> {
    let text = String::from_utf8_lossy(file);
    let lines = text
        .lines()
        .map(|line| line.trim_start_matches('\u{feff}').trim_ascii().to_owned());
    let mut lines: Vec<_> = lines.filter(|line| !line.is_empty()).collect();
    lines.pop();
    lines
}

async fn an_anchor_is_trusted_only_as_it_was_signed(database: &TestDatabase) {
    let (bench, path) = (
        Bench::open(database).await,
        database.scratch().join("anchor"),
    );
    for history in seeds::histories() {
        bench.import(joined(&history[..2])).await.unwrap();
    }
    let key = SigningKey::generate(&database.scratch().join("key")).unwrap();
    anchor(
        &bench.store,
        &path,
        &AnchorOptions {
            key: Some(&key),
            ..Default::default()
        },
        &|_| {},
    )
    .await
    .unwrap();
    let original = std::fs::read_to_string(&path).unwrap();
    let (lines, mut cases) = (split(&original), Cases::new(3));
    while let Some(random) = &mut cases.start() {
        let (mut mutant, signed) = (mutate::lines(random, &lines, &lines), random.random());
        if random.random() {
            seal(&mut mutant, signed);
        }
        let file = match pick(random, &[true, false, false]) {
            true => mutate::bytes(random, original.as_bytes()),
            false => joined(&mutant).into(),
        };
        cases.trying(&file);
        std::fs::write(&path, &file).unwrap();
        let options = VerifyOptions {
            anchor: Some(path.clone()),
            public_key: signed.then(|| key.public()),
            ..Default::default()
        };
        match verify(&bench.store, &options, &|_| {}).await {
            Ok(found) if found.anchored => {
                cases.accepted();
                assert!(
                    !signed
                        || found.intact && signed_part(&file) == signed_part(original.as_bytes())
                );
                found
                    .problems
                    .iter()
                    .for_each(|problem| assert_clear(&problem.cause));
            }
            Ok(found) => {
                assert!(!found.intact);
                assert_clear(&found.problems[0].cause);
            }
            Err(error) => drop(assert_refused(error)),
        }
    }
    cases.finish();
}
