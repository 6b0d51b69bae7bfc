//! Reading in pages of bounded size.

use roomlog_core::{Error, Limits, Span};
use roomlog_event_store::Detail;

use crate::support::*;

sealed_too!(one_read_spans_rooms_in_the_order_asked);
on_both_backends!(
    a_missing_record_is_named_after_those_before_it,
    the_largest_payloads_come_in_order_in_pages_of_bounded_size,
);

async fn the_largest_payloads_come_in_order_in_pages_of_bounded_size(database: &TestDatabase) {
    let store = open(database).await;
    let payload = |number: usize| match number {
        100..110 | 250 => format!(
            "\"{number}{}\"",
            "x".repeat(Limits::default().payload_bytes - 5)
        ),
        _ => number.to_string(),
    };
    let payloads: Vec<_> = (0..300).map(payload).collect();
    let head = take(&store, "r").await;
    store
        .appender()
        .append(append(
            &head,
            "c1",
            &payloads.iter().map(note).collect::<Vec<_>>(),
        ))
        .await
        .unwrap();

    let mut pages = store.journal().pages(
        vec![Span {
            room: head.room,
            first: 1,
            last: 300,
        }],
        Detail::Payload,
    );
    let mut read = Vec::new();
    while let Some(page) = pages.next().await.unwrap() {
        let page: Vec<_> = page
            .events()
            .unwrap()
            .iter()
            .map(|event| event.data.to_owned())
            .collect();
        assert!(page.iter().map(String::len).sum::<usize>() <= 8 << 20);
        read.extend(page);
    }
    assert!(read == payloads);
    assert!(
        journal(&store, "r")
            .await
            .into_iter()
            .map(|record| record.data)
            .eq(payloads)
    );
}

async fn a_missing_record_is_named_after_those_before_it(database: &TestDatabase) {
    let store = open(database).await;
    let mut room = writer(&store, "r").await;
    room.commit("c1", &ann(), &notes(1..=100)).await.unwrap();
    for missing in [100, 37, 1] {
        run_sql(
            &store,
            format!("DELETE FROM roomlog_records WHERE position = {missing}"),
        )
        .await;
        let mut pages = store.journal().pages(
            vec![Span {
                room: room.head().room.clone(),
                first: 1,
                last: 100,
            }],
            Detail::Entry,
        );
        let mut positions = Vec::new();
        let error = loop {
            match pages.next().await {
                Ok(page) => positions.extend(
                    page.unwrap()
                        .entries()
                        .map(|entry| entry.unwrap().1.position),
                ),
                Err(error) => break error,
            }
        };
        assert_eq!(positions, Vec::from_iter(1..missing));
        assert!(matches!(error, Error::Unreadable { .. }));
        assert_says(
            &error,
            &format!("journal position {missing}: the record is missing"),
        );
        assert_eq!(
            store
                .journal()
                .state_at(room.head(), &board(), room.head().at)
                .await
                .unwrap_err(),
            error
        );
    }
}

async fn one_read_spans_rooms_in_the_order_asked(database: &TestDatabase) {
    let store = partitioned(database, 1).await;
    let (a, b) = (take(&store, "a").await, take(&store, "b").await);
    store
        .appender()
        .append(append(&a, "c1", &notes(1..=5000)))
        .await
        .unwrap();
    store
        .appender()
        .append(append(&b, "c1", &notes(1..=3)))
        .await
        .unwrap();
    let asked = [
        (&b, 2, 3),
        (&a, 10, 5000),
        (&b, 3, 2),
        (&b, 1, 2),
        (&a, 1, 1),
    ];
    let spans = asked.map(|(head, first, last)| Span {
        room: head.room.clone(),
        first,
        last,
    });

    let (mut pages, mut read) = (
        store.journal().pages(spans.to_vec(), Detail::Entry),
        Vec::new(),
    );
    while let Some(page) = pages.next().await.unwrap() {
        assert!(page.count() < 4991, "the long span is split");
        for (room, entry) in page.entries().map(Result::unwrap) {
            assert_eq!(
                (entry.actor, entry.time, entry.kind, entry.at.seq),
                ("ann", ann().time, "Note", entry.position)
            );
            read.push((room.name.clone(), entry.data.parse().unwrap()));
        }
    }
    let expected = spans
        .iter()
        .flat_map(|span| (span.first..=span.last).map(|note| (span.room.name.clone(), note)));
    assert_eq!(read, expected.collect::<Vec<_>>());
}
