//! Queries by key and by index.

use roomlog_core::{Entry, Error, Refusal, Time};
use roomlog_projections::{Projection, Query, Rows};
use test_support::{TestDatabase, on_both_backends};

use crate::support::*;

on_both_backends!(pages_equal_a_naive_sort, a_malformed_query_is_refused);

/// Each index's values, in ascending order.
const INTEGERS: [i128; 6] = [i64::MIN as i128, -10, -2, 0, 9, u64::MAX as i128];
const NUMBERS: [f64; 6] = [-1e300, -0.5, 0.0, 1e-300, 2.5, 10.0];
const TEXTS: [&str; 6] = ["", "Z\"", "a", "é", "\u{ffee}", "🎲"];
const TIMES: [&str; 6] = [
    "1969-12-31T23:59:59.5Z",
    "1970-01-01T00:00:00Z",
    "2021-05-19T07:18:21Z",
    "2021-05-19T07:18:21.000001Z",
    "2021-05-19T07:18:21.5Z",
    "2021-05-19T07:18:22Z",
];

#[derive(Clone, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
pub struct Sample {
    integer: Option<i128>,
    number: Option<f64>,
    text: Option<String>,
    time: Option<Time>,
    even: bool,
    list: Vec<u64>,
}

/// An amount picks that rank of each kind of value, or past the last, nulls.
pub struct Samples;

impl Projection for Samples {
    const NAME: &str = "samples";
    const INDEXES: &[&str] = &["integer", "number", "text", "time"];
    type Source = Tally;
    type Row = Sample;

    fn project(event: Event, _: &Entry, rows: &mut Rows<Sample>) -> Result<(), Refusal> {
        let Event::Added(key, amount) = event else {
            return Ok(());
        };
        let rank = amount as usize;
        let sample = Sample {
            integer: INTEGERS.get(rank).copied(),
            number: NUMBERS.get(rank).copied(),
            text: TEXTS.get(rank).map(|text| (*text).into()),
            time: TIMES.get(rank).map(|time| time.parse()).transpose()?,
            even: amount.is_multiple_of(2),
            list: vec![amount],
        };
        rows.insert(&key, sample)
    }
}

fn spelled(index: Option<&str>, rank: usize) -> String {
    match index {
        Some("integer") => INTEGERS[rank].to_string(),
        Some("number") => NUMBERS[rank].to_string(),
        Some("time") => TIMES[rank].into(),
        _ => TEXTS[rank].into(),
    }
}

async fn all_pages(service: &Service, mut query: Query) -> Vec<(String, String)> {
    let mut rows = Vec::new();
    loop {
        let found = service.projections.rows::<Samples>(&query).await.unwrap();
        rows.extend(found.rows.into_iter().map(|row| (row.room, row.key)));
        let Some(next) = found.next else { return rows };
        query.after = Some(next);
    }
}

async fn pages_equal_a_naive_sort(database: &TestDatabase) {
    let (service, mut stored) = (Service::open::<Samples>(database).await, Vec::new());
    for (nth, room) in ["a", "B", "a-b", "ab"].into_iter().enumerate() {
        let rows: Vec<_> = (0..6).map(|key| (room, key, (key * 3 + nth) % 7)).collect();
        let events: Vec<_> = rows
            .iter()
            .map(|(_, key, rank)| added(TEXTS[*key], *rank as u64))
            .collect();
        commit(&mut service.writer(room).await, &events).await;
        stored.extend(rows);
    }
    service.catch_up().await;

    let bounds = [
        (None, None, None),
        (Some(2), None, None),
        (None, Some(1), Some(4)),
        (None, Some(3), None),
    ];
    for index in [None]
        .into_iter()
        .chain(Samples::INDEXES.iter().copied().map(Some))
    {
        match index {
            Some(_) => {
                stored.sort_by_key(|(room, key, rank)| (*rank, service.store.key(room).id, *key))
            }
            None => stored.sort_unstable(),
        }
        for (room, key) in [
            (None, None),
            (Some("a"), None),
            (None, Some(3)),
            (Some("B"), Some(0)),
        ] {
            for ((equals, from, to), descending) in
                bounds.into_iter().flat_map(|it| [(it, false), (it, true)])
            {
                let wanted = stored.iter().filter(|row| {
                    let rank = if index.is_some() { row.2 } else { row.1 };
                    (from.or(equals).unwrap_or(0)..=to.or(equals).unwrap_or(5)).contains(&rank)
                        && room.is_none_or(|room| room == row.0)
                        && key.is_none_or(|key| key == row.1)
                });
                let mut wanted: Vec<_> = wanted
                    .map(|row| (row.0.to_owned(), TEXTS[row.1].to_owned()))
                    .collect();
                if descending {
                    wanted.reverse();
                }
                let [equals, from, to] =
                    [equals, from, to].map(|rank| rank.map(|rank| spelled(index, rank)));
                let query = Query {
                    room: room.map(Into::into),
                    key: key.map(|key| TEXTS[key].into()),
                    index: index.map(Into::into),
                    equals,
                    from,
                    to,
                    descending: Some(descending),
                    limit: Some(if descending { 2 } else { 5 }),
                    after: None,
                    ..Query::default()
                };
                assert_eq!(
                    all_pages(&service, query.clone()).await,
                    wanted,
                    "{query:?}"
                );
            }
        }
    }
}

async fn a_malformed_query_is_refused(database: &TestDatabase) {
    let service = Service::open::<Samples>(database).await;
    assert_eq!(
        service
            .projections
            .query("samples", &Query::default())
            .await
            .unwrap()
            .version,
        None
    );
    service.catch_up().await;
    let ask = async |json| {
        service
            .projections
            .query("samples", &serde_json::from_str(json).unwrap())
            .await
    };
    for query in [
        r#"{"limit": 0}"#,
        r#"{"limit": 10001}"#,
        r#"{"index": "even"}"#,
        r#"{"index": "integer", "from": "1.5"}"#,
        r#"{"index": "number", "to": "NaN"}"#,
        r#"{"index": "time", "equals": "noon"}"#,
        r#"{"after": "00"}"#,
        r#"{"key": "\u0000"}"#,
    ] {
        assert_eq!(refusal(ask(query).await), "InvalidInput", "{query}");
    }
    assert!(matches!(
        ask(r#"{"room": "absent"}"#).await,
        Err(Error::NotFound(_))
    ));
    assert!(matches!(
        service.projections.query("absent", &Query::default()).await,
        Err(Error::NotFound(_))
    ));
}
