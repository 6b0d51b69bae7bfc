use std::process::Command;

use rand::RngExt;
use rand::rngs::ChaCha8Rng;
use roomlog::{Error, Store};
use roomlog_core::{Head, Span};
use roomlog_event_store::Detail;
use roomlog_event_store::db::sql;
use test_support::TestDatabase;

use super::cases::{Cases, assert_clear};
use super::mutate::{self, joined, pick};
use super::seeds::{self, Bench};

const TEST: &str = "fuzz::segments::a_changed_segment_is_refused_within_a_memory_cap";

/// Set for the copy of this test that runs under the cap.
const CAPPED: &str = "ROOMLOG_FUZZ_CAPPED";
const CAP_KIBIBYTES: u32 = 256 << 10;

/// Frames of a few kilobytes that unpack to far more.
fn bombs() -> Vec<Vec<u8>> {
    let bomb = |size: u64| {
        let mut packer = zstd::Encoder::new(Vec::new(), 1).unwrap();
        packer.set_pledged_src_size(Some(size)).unwrap();
        let mut lines = std::io::Read::take(std::io::repeat(b'\n'), size);
        std::io::copy(&mut lines, &mut packer).unwrap();
        packer.finish().unwrap()
    };
    [9 << 20, 32 << 20, 300 << 20].map(bomb).into()
}

/// The bytes, and whether they were given a checksum of their own.
fn mutant(random: &mut ChaCha8Rng, original: &[u8], bombs: &[Vec<u8>]) -> (Vec<u8>, bool) {
    let text = zstd::decode_all(original).unwrap();
    let changed = match random.random_range(0..40) {
        0 => return (pick(random, bombs).clone(), true),
        1..10 => return (mutate::bytes(random, original), false),
        10..25 => mutate::bytes(random, &text),
        _ => {
            let cells = [
                "",
                "0",
                "-1",
                "[]",
                "4294967296",
                "9223372036854775807",
                "-9223372036854775808",
                "18446744073709551615",
            ];
            let mut lines = mutate::split(str::from_utf8(&text).unwrap());
            let line = random.random_range(0..lines.len());
            lines[line] = pick(random, &cells).to_string();
            joined(&lines).into()
        }
    };
    (zstd::bulk::compress(&changed, 1).unwrap(), true)
}

async fn read(store: &Store, head: &Head, first: u64, detail: Detail) -> Result<String, Error> {
    let span = Span {
        room: head.room.clone(),
        first,
        last: head.position,
    };
    let mut pages = store.journal().pages(vec![span], detail);
    let mut all = String::new();
    while let Some(page) = pages.next().await? {
        all += &match detail {
            Detail::Payload => format!("{:?} {:?}", page.events()?, page.versions()),
            Detail::Entry => format!("{:?}", page.entries().collect::<Result<Vec<_>, _>>()?),
            _ => format!("{:?}", page.records().collect::<Result<Vec<_>, _>>()?),
        };
    }
    Ok(all)
}

#[tokio::main(flavor = "current_thread")]
async fn run_cases() {
    let database = TestDatabase::sqlite();
    let bench = Bench::open(&database).await;
    let store = &bench.store;
    for history in seeds::histories() {
        bench.import(joined(&history)).await.unwrap();
    }
    store.sealer().seal_all(&|_| {}).await.unwrap();
    let heads = store.rooms().by_name("", 100).await.unwrap();
    let bombs = bombs();

    let mut cases = Cases::new(10);
    while let Some(random) = &mut cases.start() {
        let head = pick(random, &heads);
        let part = pick(random, &["payloads", "envelopes"]);
        let detail = *pick(random, &[Detail::Payload, Detail::Entry, Detail::Audited]);
        let first = random.random_range(1..=head.position);
        let expected = read(store, head, first, detail).await.unwrap();

        let own = format!("WHERE room = {}", head.room.key.id);
        let select = sql(format!("SELECT {part} FROM roomlog_segments {own}"));
        let (original,): (Vec<u8>,) = store.db().read_first(select).await.unwrap().unwrap();
        let put = async |bytes: &[u8]| {
            let update = sql(format!("UPDATE roomlog_segments SET {part} = $1 {own}"));
            store.db().execute(update.bind(bytes)).await.unwrap();
        };
        let (bytes, is_repacked) = mutant(random, &original, &bombs);
        cases.trying(format!("{part} of {}: {}", head.room, hex::encode(&bytes)));

        put(&bytes).await;
        match read(store, head, first, detail).await {
            Ok(found) => {
                // Only the hashes show a change that has its own checksum.
                assert!(found == expected || is_repacked && detail != Detail::Audited);
                cases.accepted();
            }
            Err(error @ Error::Unreadable { .. }) => assert_clear(error),
            Err(other) => panic!("it blames the database: {other}"),
        }
        put(&original).await;
    }
    cases.finish();
}

#[test]
fn a_changed_segment_is_refused_within_a_memory_cap() {
    if std::env::var_os(CAPPED).is_some() {
        return run_cases();
    }
    let script = format!(r#"ulimit -d {CAP_KIBIBYTES} && exec "$0" "$@""#);
    let capped = Command::new("sh")
        .args(["-c", &script])
        .arg(std::env::current_exe().unwrap())
        .args([TEST, "--exact", "--nocapture"])
        .env(CAPPED, "1")
        .output()
        .unwrap();
    let printed = String::from_utf8_lossy(&capped.stdout);
    println!("{printed}");
    assert!(
        capped.status.success(),
        "{}",
        String::from_utf8_lossy(&capped.stderr)
    );
    assert!(printed.contains("accepted"), "no case ran");
}
