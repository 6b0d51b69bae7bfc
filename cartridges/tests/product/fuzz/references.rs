//! Addresses, times and cursors.

use std::fmt::{Debug, Display};
use std::str::FromStr;

use rand::RngExt;
use rand::rngs::ChaCha8Rng;
use roomlog::{At, Error, Query, Refusal, Time};
use roomlog_audit::history::{Search, search};
use roomlog_event_store::{Until, WorkerOptions};
use test_support::{TestDatabase, on_both_backends};

use super::cases::{Cases, assert_clear, assert_refused};
use super::mutate::{self, joined, pick};
use super::seeds::{self, Bench};

on_both_backends!(a_cursor_or_an_address_gives_an_answer_or_a_refusal);

/// Half of the time one run of digits changes, which keeps the syntax.
fn mutant(random: &mut ChaCha8Rng, input: &str) -> String {
    let digits: Vec<_> = input
        .match_indices(|it: char| it.is_ascii_digit())
        .map(|(index, _)| index)
        .collect();
    if digits.is_empty() || random.random() {
        return mutate::text(random, input);
    }
    let start = *pick(random, &digits);
    let end = (start..).find(|index| !digits.contains(index)).unwrap();
    let edges = [
        0,
        u32::MAX.into(),
        1 << 32,
        i64::MAX as u64,
        1 << 63,
        u64::MAX,
    ];
    let number = match random.random_range(0..4) {
        0 => pick(random, &edges).to_string(),
        1 => pick(random, &["0", "9"]).repeat(end - start),
        _ => (start..end)
            .map(|_| random.random_range('0'..='9'))
            .collect(),
    };
    [&input[..start], &number, &input[end..]].concat()
}

fn is_read_as_it_is_written<T: FromStr<Err = Refusal> + Display + Debug + PartialEq>(
    seeds: &[String],
) {
    let mut cases = Cases::new(100);
    while let Some(random) = &mut cases.start() {
        let seed = pick(random, seeds).clone();
        let text = (0..random.random_range(1..4)).fold(seed, |text, _| mutant(random, &text));
        cases.trying(&text);
        match text.parse::<T>() {
            Ok(read) => {
                cases.accepted();
                assert_eq!(read.to_string().parse(), Ok(read));
            }
            Err(refusal) => assert_clear(refusal),
        }
    }
    cases.finish();
}

#[test]
fn an_address_that_is_read_is_written_as_the_same_one() {
    let addresses = [
        At::START,
        At {
            branch: 12,
            seq: 345,
        },
        At {
            branch: u32::MAX,
            seq: u64::MAX,
        },
    ];
    is_read_as_it_is_written::<At>(&addresses.map(|at| at.to_string()));
}

#[test]
fn a_time_that_is_read_is_written_as_the_same_one() {
    let (time, ever) = (
        Time::from_micros(1_621_408_701_123_456),
        std::time::Duration::MAX,
    );
    let written =
        [time, Time::from_micros(-1), time + ever, time - ever].map(|time| time.to_string());
    let others = [
        "2021-05-19",
        "2021-05-19 07:18:21 UTC",
        "9999-12-30 23:59:60 +0545",
        "19 May 2021 09:18:21 -0700",
    ];
    is_read_as_it_is_written::<Time>(&[written, others.map(Into::into)].concat());
}

/// A read model's cursor is JSON in hexadecimal.
fn mutant_bookmark(random: &mut ChaCha8Rng, cursor: &str) -> String {
    if random.random_ratio(1, 5) {
        return mutate::text(random, cursor);
    }
    let json = String::from_utf8(hex::decode(cursor).unwrap()).unwrap();
    hex::encode(mutate::json(random, &json, &json))
}

async fn a_cursor_or_an_address_gives_an_answer_or_a_refusal(database: &TestDatabase) {
    let bench = Bench::open(database).await;
    let (store, cartridges) = (&bench.store, &bench.cartridges);
    for history in seeds::histories() {
        bench.import(joined(&history)).await.unwrap();
    }
    let (projections, options) = (
        roomlog_cartridges::app().read_models(store).unwrap(),
        WorkerOptions::default(),
    );
    let mut worker = roomlog_projections::Projector::new(&projections, &bench.cartridges, options);
    roomlog_event_store::run_worker(store.feed(), &mut worker, options, Until::Idle, &|_| {})
        .await
        .unwrap();

    let mut searches =
        [(None, None), (Some("notes"), None), (None, Some("import"))].map(|(room, actor)| Search {
            room: room.map(Into::into),
            actor: actor.map(Into::into),
            limit: Some(2),
            ..Search::default()
        });
    for first in &mut searches {
        first.after = search(store, cartridges, first).await.unwrap().next;
    }
    let mut queries = [None, Some("last_time")].map(|index| Query {
        index: index.map(Into::into),
        limit: Some(2),
        ..Query::default()
    });
    for first in &mut queries {
        first.after = projections.query("rooms", first).await.unwrap().next;
    }

    let (head, mut cases) = (store.head("notes").await.unwrap(), Cases::new(3));
    while let Some(random) = &mut cases.start() {
        let answer = match random.random_range(0..3) {
            0 => {
                let first = pick(random, &searches);
                let after = mutant(random, first.after.as_ref().unwrap());
                cases.trying(&after);
                search(
                    store,
                    cartridges,
                    &Search {
                        after: Some(after),
                        ..first.clone()
                    },
                )
                .await
                .map(drop)
            }
            1 => {
                let first = pick(random, &queries);
                let after = mutant_bookmark(random, first.after.as_ref().unwrap());
                cases.trying(&after);
                projections
                    .query(
                        "rooms",
                        &Query {
                            after: Some(after),
                            ..first.clone()
                        },
                    )
                    .await
                    .map(drop)
            }
            _ => {
                let text = mutant(random, &head.at.to_string());
                cases.trying(&text);
                match text.parse() {
                    Ok(at) => store
                        .journal()
                        .state_at(&head, cartridges.of(&head.room).unwrap(), at)
                        .await
                        .map(drop),
                    Err(refusal) => Err(Error::Refused(refusal)),
                }
            }
        };
        answer.map_or_else(|error| drop(assert_refused(error)), |()| cases.accepted());
    }
    cases.finish();
}
