//! Sealing beside everything else.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use roomlog_core::{Span, Time};
use roomlog_event_store::{Appended, Detail, Store, StoreRoomData, delete_room_data};

use crate::support::*;

on_both_backends!(
    a_retry_that_races_two_sealers_is_never_stored_twice,
    a_read_goes_on_when_its_next_pages_are_sealed,
    a_room_that_is_archived_under_a_sealer_leaves_nothing_and_comes_back_whole,
);

/// Seals whatever there is until `done`, and returns how much that was.
async fn keep_sealing(store: &Store, done: &AtomicBool) -> u64 {
    let mut sealed = 0;
    loop {
        let is_last_round = done.load(SeqCst);
        for head in store.rooms().by_name("", 10).await.unwrap() {
            // The larger ones are packed again as they grow.
            let sealer = store
                .sealer()
                .with_segments_of([2, 20][sealed as usize / 20 % 2]);
            sealed += sealer.seal(&head, 50).await.unwrap();
        }
        if is_last_round {
            return sealed;
        }
    }
}

async fn a_retry_that_races_two_sealers_is_never_stored_twice(database: &TestDatabase) {
    const COMMANDS: u64 = 150;
    let store = open(database).await;
    let others = [open(database).await, open(database).await];
    let done = AtomicBool::new(false);

    let play = async {
        let mut head = take(&store, "r").await;
        for number in 0..COMMANDS {
            let id = format!("c{number}");
            let first = append(&head, &id, &notes([number]));
            head = first.head().clone();
            assert_eq!(store.appender().append(first).await, Ok(Appended::Stored));
            for _ in 0..2 {
                let again = store
                    .appender()
                    .append(append(&head, &id, &notes([number])));
                let again = again.await;
                assert!(matches!(again, Ok(Appended::Repeated(..))), "{again:?}");
            }
        }
        done.store(true, SeqCst);
    };
    let ((), one, other) = tokio::join!(
        play,
        keep_sealing(&others[0], &done),
        keep_sealing(&others[1], &done)
    );

    let rest = store.sealer().seal_all(&|_| {}).await.unwrap().sealed;
    assert_eq!(one + other + rest, COMMANDS);
    assert_eq!(replayed(&store, "r").await.notes, noted(0..COMMANDS));
}

async fn a_read_goes_on_when_its_next_pages_are_sealed(database: &TestDatabase) {
    const RECORDS: u64 = 14_000;
    let store = open(database).await;
    let mut room = writer(&store, "r").await;
    for commit in 0..RECORDS / 700 {
        let events = notes(commit * 700..(commit + 1) * 700);
        let id = format!("c{commit}");
        room.commit(&id, &ann(), &events).await.unwrap();
    }

    let span = Span {
        room: room.head().room.clone(),
        first: 1,
        last: RECORDS,
    };
    let mut pages = store.journal().pages(vec![span], Detail::Payload);
    let mut read = Vec::new();
    while let Some(page) = pages.next().await.unwrap() {
        let events = page.events().unwrap();
        read.extend(events.iter().map(|event| event.data.to_owned()));
        // It overtakes the reader.
        let sealer = store.sealer().with_segments_of(300);
        sealer.seal(room.head(), 9100).await.unwrap();
    }
    assert!(read == noted(0..RECORDS));
    assert_eq!(count(&store, "roomlog_records").await, 0);
}

async fn a_room_that_is_archived_under_a_sealer_leaves_nothing_and_comes_back_whole(
    database: &TestDatabase,
) {
    let store = open(database).await;
    let other = open(database).await;
    import(&store, line("r", 1, "").repeat(200)).await.unwrap();
    let records = journal(&store, "r").await;
    let before = export(&store).await;
    let done = AtomicBool::new(false);

    let archive_and_restore = async {
        let markers = store.markers();
        for _ in 0..15 {
            let head = store.head("r").await.unwrap();
            let marker = markers
                .archive(&head, &Default::default(), &[], || Ok(()))
                .await
                .unwrap();
            let deleted = delete_room_data(&store, &[&StoreRoomData], &marker).await;
            deleted.unwrap();
            for table in ["records", "segments", "sealed_commands", "sealed_actors"] {
                assert_eq!(count(&store, &format!("roomlog_{table}")).await, 0);
            }

            let marker = markers.take(&head, head.hash, None).await.unwrap().unwrap();
            markers
                .refill(&marker, &records, Time::now())
                .await
                .unwrap();
            markers.restore(&marker).await.unwrap();
            assert_eq!(export(&store).await, before);
        }
        done.store(true, SeqCst);
    };
    let ((), sealed) = tokio::join!(archive_and_restore, keep_sealing(&other, &done));
    assert!(sealed > 0);
}
