//! No reader can tell a sealed record from a row.

use roomlog_core::{Error, Hasher, Head, Limits, Receipt, Span};
use roomlog_event_store::{Appended, Detail, Follow, Store};

use crate::support::*;

on_both_backends!(
    every_record_mark_and_branch_is_the_same_wherever_segments_end,
    only_whole_commits_are_sealed,
    records_that_are_sealed_one_by_one_still_share_segments,
    a_sealed_command_is_repeated_and_harms_no_other_append_of_its_group,
    each_of_many_sealed_commands_is_found,
    a_command_with_a_sealed_ones_fingerprint_is_still_new,
    a_follower_goes_on_across_sealing,
    large_sealed_payloads_come_in_pages_of_bounded_size,
    a_long_import_writes_segments_and_still_knows_its_commands,
    damaged_rows_are_not_sealed_and_other_rooms_are,
    a_damaged_segment_is_named_after_the_records_before_it,
);

async fn seal(store: &Store, room: &str, segment: u64, most: u64) -> u64 {
    let head = store.head(room).await.unwrap();
    let sealer = store.sealer().with_segments_of(segment);
    sealer.seal(&head, most).await.unwrap()
}

async fn commit_one(store: &Store, head: &Head, command: &str) -> Head {
    let append = append(head, command, &notes([head.position]));
    let next = append.head().clone();
    assert_eq!(store.appender().append(append).await, Ok(Appended::Stored));
    next
}

/// All that can be asked about a room, as text.
async fn everything(store: &Store, room: &str) -> String {
    let head = store.head(room).await.unwrap();
    let reader = store.journal();
    let records = journal(store, room).await;
    for record in &records {
        let alone = reader.record(&head.room, record.position).await.unwrap();
        assert_eq!(alone, *record);
    }

    let positions: Vec<_> = (0..head.position + 2).map(|n| (head.room.key, n)).collect();
    let marks = reader.marks(&positions).await.unwrap();
    let tree = reader.tree(&head).await.unwrap();
    let mut states = Vec::new();
    for branch in 1..=head.at.branch {
        states.push(replayed_at(store, room, tree.tip(branch)).await.notes);
    }
    let mut receipts = Vec::new();
    for record in &records {
        receipts.push(reader.receipt(head.room.key, &record.command).await);
    }
    format!("{records:#?} {marks:#?} {tree:#?} {states:#?} {receipts:#?}")
}

async fn every_record_mark_and_branch_is_the_same_wherever_segments_end(database: &TestDatabase) {
    let store = open(database).await;
    // The longest segment has whole hashes inside it too.
    for segment in [1, 2, 3, 5, 1024] {
        let room = &format!("in segments of {segment}");
        let mut playing = writer(&store, room).await;
        for (round, (events, to)) in [(3, "1@3"), (34, "1@1"), (2, "2@3")].iter().enumerate() {
            let mut next = async |name: &str, events| {
                let id = format!("{name} {round}");
                playing.commit(&id, &ann(), &notes(events)).await.unwrap();
            };
            next("one", 0..1).await;
            next("more", 1..*events).await;
            let id = format!("undo {round}");
            playing.checkout(&id, &ann(), at(to)).await.unwrap();
        }

        let before = everything(&store, room).await;
        for most in [4, 1000] {
            assert!(seal(&store, room, segment, most).await > 0);
            assert_eq!(everything(&store, room).await, before);
        }
        assert_eq!(count(&store, "roomlog_records").await, 0);

        // A head from before the later checkouts has none of them.
        let old = playing.head().clone();
        playing.checkout("last", &ann(), at("1@0")).await.unwrap();
        seal(&store, room, segment, 1).await;
        assert_eq!(store.journal().tree(&old).await.unwrap().head(), old.at);
    }
}

async fn only_whole_commits_are_sealed(database: &TestDatabase) {
    let store = open(database).await;
    let mut room = writer(&store, "r").await;
    for (id, size) in [("a", 2), ("b", 3), ("c", 7), ("d", 1)] {
        room.commit(id, &ann(), &notes(0..size)).await.unwrap();
    }
    let mut sealed = Vec::new();
    for _ in 0..5 {
        sealed.push(seal(&store, "r", 3, 4).await);
    }
    assert_eq!(sealed, [2, 3, 7, 1, 0]);
    assert_eq!(count(&store, "roomlog_segments").await, 6);
}

async fn records_that_are_sealed_one_by_one_still_share_segments(database: &TestDatabase) {
    let store = open(database).await;
    let mut head = take(&store, "r").await;
    for number in 0..25 {
        head = commit_one(&store, &head, &format!("c{number}")).await;
        assert_eq!(seal(&store, "r", 40, 40).await, 1);
    }
    // A segment grows until it is a quarter full.
    assert_eq!(count(&store, "roomlog_segments").await, 3);
    for record in journal(&store, "r").await {
        let found = store
            .journal()
            .receipt(head.room.key, &record.command)
            .await;
        assert_eq!(found, Ok(Some(Receipt::of(&record))));
    }
}

async fn a_sealed_command_is_repeated_and_harms_no_other_append_of_its_group(
    database: &TestDatabase,
) {
    let store = partitioned(database, 1).await;
    let mut heads = Vec::new();
    for room in ["sealed", "a row", "new"] {
        heads.push(commit_one(&store, &take(&store, room).await, "first").await);
    }
    seal(&store, "sealed", 1, 1).await;
    seal(&store, "new", 1, 1).await;

    let appends = heads.iter().zip(["first", "first", "second"]);
    let sent = appends.map(|(head, id)| store.appender().append(append(head, id, &notes([1]))));
    let outcomes = futures_util::future::join_all(sent).await;
    for (outcome, room) in outcomes.iter().zip(["sealed", "a row"]) {
        let records = journal(&store, room).await;
        let first = Appended::Repeated("first".into(), Receipt::of(&records[0]));
        assert_eq!((outcome, records.len()), (&Ok(first), 1));
    }
    assert_eq!(outcomes[2], Ok(Appended::Stored));
}

async fn each_of_many_sealed_commands_is_found(database: &TestDatabase) {
    const COMMANDS: u64 = 3000;
    let store = open(database).await;
    let ids: Vec<_> = (1..=COMMANDS).map(|number| format!("c{number}")).collect();
    let lines: String = ids.iter().map(|id| line_of(id, "r", 0)).collect();
    let input = std::io::Cursor::new(lines);
    let imported = roomlog_event_store::import_as_rows(&store, &cartridges(), input).await;
    imported.unwrap();

    // Large batches read the whole index, and small ones look their buckets up.
    for most in [700, 1000, 3, 10, 1200, 20, 20, 20, 20, 20] {
        seal(&store, "r", 1024, most).await;
    }
    assert_eq!(count(&store, "roomlog_records").await, 0);
    assert!(count(&store, "roomlog_sealed_commands").await > 15);

    let key = store.key("r");
    let asked = ids.iter().map(String::as_str).chain(["c0"]);
    let found = store
        .journal()
        .receipts(asked.map(|id| (key, id)).collect());
    let found = found.await.unwrap();
    assert_eq!(found.len() as u64, COMMANDS);
    for stored in found {
        assert_eq!(stored.id, format!("c{}", stored.receipt.position));
    }

    let head = store.head("r").await.unwrap();
    for id in ids.iter().step_by(97) {
        let again = store.appender().append(append(&head, id, &notes([1])));
        assert_eq!(refusal(again.await).code, "CommandIdReused");
    }
}

async fn a_command_with_a_sealed_ones_fingerprint_is_still_new(database: &TestDatabase) {
    let store = open(database).await;
    let twins = ["c642547", "c1251909"];
    let [one, other] = twins.map(|id| Hasher::default().integer(store.key("r").id).text(id).hash());
    assert_eq!(one.0[..5], other.0[..5]);

    let mut head = take(&store, "r").await;
    for id in twins {
        assert_eq!(store.journal().receipt(head.room.key, id).await, Ok(None));
        head = commit_one(&store, &head, id).await;
        seal(&store, "r", 1, 1).await;
    }
    for (id, position) in twins.into_iter().zip(1..) {
        let again = store.appender().append(append(&head, id, &notes([1])));
        let Ok(Appended::Repeated(_, receipt)) = again.await else {
            panic!("{id} was not repeated")
        };
        assert_eq!(receipt.position, position);
    }
}

async fn a_follower_goes_on_across_sealing(database: &TestDatabase) {
    let store = open(database).await;
    let mut room = writer(&store, "r").await;
    room.commit("a", &ann(), &notes(1..=30)).await.unwrap();
    let mut early = Follow::start(&store, "r", 0, PATIENCE).await.unwrap();
    let mut seen = early.next().await.unwrap();
    seal(&store, "r", 7, 30).await;
    room.commit("b", &ann(), &notes(31..=35)).await.unwrap();

    while seen.len() < 35 {
        seen.extend(early.next().await.unwrap());
    }
    let payloads: Vec<_> = seen.into_iter().map(|record| record.data).collect();
    assert_eq!(payloads, noted(1..=35));

    let mut late = Follow::start(&store, "r", 17, PATIENCE).await.unwrap();
    assert_eq!(late.next().await.unwrap()[0].data, "18");
}

async fn large_sealed_payloads_come_in_pages_of_bounded_size(database: &TestDatabase) {
    let store = open(database).await;
    let size = Limits::default().payload_bytes;
    let payload = |number| format!("\"{number:02}{}\"", "x".repeat(size - 4));
    let events: Vec<_> = (0..20).map(payload).map(note).collect();
    let head = take(&store, "r").await;
    let stored = store.appender().append(append(&head, "c", &events)).await;
    stored.unwrap();
    assert_eq!(seal(&store, "r", 1024, 1024).await, 20);

    let span = Span {
        room: head.room,
        first: 1,
        last: 20,
    };
    let mut pages = store.journal().pages(vec![span], Detail::Payload);
    let mut read = 0;
    while let Some(page) = pages.next().await.unwrap() {
        assert!(page.count() <= 8);
        for event in page.events().unwrap() {
            assert!(event.data == payload(read));
            read += 1;
        }
    }
    assert_eq!(read, 20);
}

async fn a_long_import_writes_segments_and_still_knows_its_commands(database: &TestDatabase) {
    let store = open(database).await;
    let lines = |numbers: std::ops::Range<u64>| -> String {
        let line = |number| line_of(&format!("c{number}"), "r", number);
        numbers.map(line).collect()
    };
    assert_eq!(import(&store, lines(0..5)).await, imported(5, 0, 0));
    assert_eq!(count(&store, "roomlog_segments").await, 0);
    assert_eq!(import(&store, lines(0..900)).await, imported(895, 0, 5));
    assert_eq!(count(&store, "roomlog_records").await, 0);
    assert_eq!(replayed(&store, "r").await.notes, noted(0..900));

    // A repeat that is chunks away from its first, in a room that was new.
    let long = (lines(0..9000) + &lines(3..4)).replace("\"r\"", "\"new\"");
    assert_eq!(import(&store, &long).await, imported(9000, 0, 1));
    assert_eq!(import(&store, &long).await, imported(0, 0, 9001));
    assert_eq!(journal(&store, "new").await.len(), 9000);
}

async fn damaged_rows_are_not_sealed_and_other_rooms_are(database: &TestDatabase) {
    let store = open(database).await;
    let damages = [
        ("changed", "UPDATE roomlog_records SET data = '9'"),
        ("cut", "DELETE FROM roomlog_records"),
    ];
    import(&store, line("sound", 1, "")).await.unwrap();
    for (room, damage) in damages {
        import(&store, line(room, 1, "").repeat(3)).await.unwrap();
        let id = store.key(room).id;
        run_sql(
            &store,
            format!("{damage} WHERE room = {id} AND position = 2"),
        )
        .await;
    }

    let compacted = store.sealer().seal_all(&|_| {}).await.unwrap();
    assert_eq!((compacted.sealed, compacted.damaged.len()), (1, 2));
    for error in compacted.damaged {
        assert_says(error, "journal position 2");
    }
    assert_eq!(count(&store, "roomlog_records").await, 5);
}

async fn a_damaged_segment_is_named_after_the_records_before_it(database: &TestDatabase) {
    let store = partitioned(database, 1).await;
    for room in ["r", "other"] {
        let lines = (1..=9).map(|number| line_of(&format!("c{number}"), room, number));
        import(&store, lines.collect::<String>()).await.unwrap();
        seal(&store, room, 3, 9).await;
    }
    let head = store.head("r").await.unwrap();
    let key = head.room.key;
    let cut = "UPDATE roomlog_segments SET payloads = substr(payloads, 1, 20) WHERE last = 6";
    run_sql(&store, format!("{cut} AND room = {}", key.id)).await;

    let mut records = store.journal().records(&head);
    assert_eq!(records.next().await.unwrap().unwrap().len(), 3);
    let error = records.next().await.unwrap_err();
    assert_says(
        &error,
        "room \"r\" cannot be read at journal position 4: the segment of positions 4 to 6",
    );

    // Its commands are not taken for new ones.
    let again = store.appender().append(append(&head, "c5", &notes([5])));
    assert!(matches!(again.await, Err(Error::Unreadable { .. })));
    let places = [(key, 5), (store.key("other"), 5)];
    let marks = store.journal().marks(&places).await.unwrap();
    assert!(matches!(marks[..], [Err(_), Ok(Some(_))]), "{marks:?}");
    assert_eq!(replayed(&store, "other").await.notes, noted(1..=9));
}
