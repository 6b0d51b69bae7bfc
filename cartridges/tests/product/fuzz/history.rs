use rand::RngExt;
use test_support::{TestDatabase, on_both_backends};

use super::cases::{Cases, assert_refused};
use super::mutate::{self, joined, pick};
use super::seeds::{self, Bench};

on_both_backends!(whatever_an_import_stores_loads_verifies_and_copies);

async fn whatever_an_import_stores_loads_verifies_and_copies(database: &TestDatabase) {
    let bench = Bench::open(database).await;
    let files = [seeds::histories(), bench.exports().await].concat();
    let (donors, mut cases) = (files.concat(), Cases::new(1));
    while let Some(random) = &mut cases.start() {
        let file = pick(random, &files);
        let mut lines = mutate::lines(random, file, &donors);
        if random.random_ratio(3, 4) {
            seeds::rehash(&mut lines);
        }
        let mut input = joined(&lines).into_bytes();
        if random.random_ratio(1, 10) {
            input = mutate::bytes(random, &input);
        }
        cases.trying(&input);
        match bench.import(input.clone()).await {
            Ok(_) => {
                cases.accepted();
                let again = bench.import(input).await.unwrap();
                assert_eq!((again.events, again.checkouts), (0, 0));
            }
            Err(error) => assert!(assert_refused(error).message.starts_with("line ")),
        }

        // The commits before a bad line are stored too.
        for head in bench.store.rooms().by_name("", 100).await.unwrap() {
            let cartridge = &bench.cartridges.of(&head.room).unwrap();
            bench
                .store
                .journal()
                .state_at(&head, cartridge, head.at)
                .await
                .unwrap()
                .to_json()
                .unwrap();
        }
        bench.assert_intact().await;
        let export = bench.export().await;
        bench.empty().await;
        bench.import(export.clone()).await.unwrap();
        assert_eq!(bench.export().await, export);
        bench.empty().await;
    }
    cases.finish();
}

#[tokio::test]
async fn a_line_that_is_read_is_written_as_the_same_record() {
    let lines = Bench::open(&TestDatabase::sqlite())
        .await
        .exports()
        .await
        .concat();
    let mut cases = Cases::new(30);
    while let Some(random) = &mut cases.start() {
        let (line, donor) = (pick(random, &lines), pick(random, &lines));
        let line = mutate::json(random, line, donor);
        cases.trying(&line);
        match seeds::rewritten(&line) {
            Ok(written) => {
                cases.accepted();
                assert_eq!(
                    roomlog_event_store::exported_record(&written),
                    roomlog_event_store::exported_record(&line)
                );
            }
            Err(error) => drop(assert_refused(error)),
        }
    }
    cases.finish();
}
