//! Commits: their envelope, their limits and their command ids.

use roomlog::Writer;
use roomlog_core::{Error, Hash, Limits, Origin, Record, RequestDigest, RoomState, Time};

use crate::support::*;

sealed_too!(
    a_record_keeps_its_whole_envelope,
    the_largest_commit_is_stored_whole_and_one_event_more_is_refused_whole,
    a_repeat_returns_the_first_result_even_where_the_rules_would_now_refuse,
    a_refused_command_stores_nothing_and_is_not_remembered,
    taking_a_room_fences_its_writer_for_good_and_creating_it_does_not,
    a_commit_is_placed_only_where_it_was_folded,
    rooms_are_listed_by_the_bytes_of_their_names,
);

async fn a_record_keeps_its_whole_envelope(database: &TestDatabase) {
    let store = open(database).await;
    let origin = Origin {
        cause: Some("timer:dawn".into()),
        ..Origin::new("zoë", Time::from_micros(-1))
    };
    let events = [
        put("b", 1),
        Event::CopyOf {
            name: "a".into(),
            source: "b".into(),
        },
    ];
    let receipt = writer(&store, "r")
        .await
        .commit("c1", &origin, &events)
        .await
        .unwrap();
    let expected = Record {
        in_actor_index: false,
        personal: Vec::new(),
        position: 2,
        at: at("1@2"),
        time: origin.time,
        actor: origin.actor,
        command: "c1".into(),
        request: receipt.request,
        cause: origin.cause,
        commit_index: 1,
        commit_size: 2,
        cartridge_version: "1.0.0".into(),
        kind: "CopyOf".into(),
        version: 1,
        entities: vec!["a".into(), "b".into()],
        data: r#"{"name":"a","source":"b"}"#.into(),
        hash: receipt.hash,
    };
    assert_eq!(journal(&store, "r").await[1], expected);

    let room = store.head("r").await.unwrap().room;
    let changes: [fn(&mut Record); _] = [
        |record| record.position += 1,
        |record| record.at.branch += 1,
        |record| record.at.seq += 1,
        |record| record.time = Time::default(),
        |record| record.actor = "bob".into(),
        |record| record.command = "c2".into(),
        |record| record.request = RequestDigest::default(),
        |record| record.cause = None,
        |record| record.commit_index += 1,
        |record| record.commit_size += 1,
        |record| record.cartridge_version = "1.0.1".into(),
        |record| record.kind = "Put".into(),
        |record| record.version += 1,
        |record| record.entities = vec!["ab".into(), "".into()],
        |record| record.data.push(' '),
    ];
    let hash = expected.expected_hash(&room, Hash::default());
    for change in changes {
        let mut changed = expected.clone();
        change(&mut changed);
        assert_ne!(
            changed.expected_hash(&room, Hash::default()),
            hash,
            "the hash misses {changed:?}"
        );
    }
    assert_ne!(
        expected.expected_hash(&store.room("s", "board").unwrap(), Hash::default()),
        hash
    );
    assert_ne!(expected.hash, hash, "the hash covers the previous one");
}

async fn the_largest_commit_is_stored_whole_and_one_event_more_is_refused_whole(
    database: &TestDatabase,
) {
    let store = open(database).await;
    let (mut room, most) = (
        writer(&store, "r").await,
        Limits::default().commit_events as u64,
    );
    assert_says(
        refusal(room.commit("c1", &ann(), &notes(0..=most)).await),
        "at most 10000 events",
    );
    let heavy = vec![
        note(format!(
            "{:?}",
            "x".repeat(Limits::default().payload_bytes - 2)
        ));
        33
    ];
    assert_says(
        refusal(room.commit("c1", &ann(), &heavy).await),
        "pass the limit",
    );
    assert_eq!(stored_records(&store).await, 0);

    assert_eq!(
        room.commit("c1", &ann(), &notes(0..most))
            .await
            .unwrap()
            .records,
        10_000
    );
    assert_eq!(replayed(&store, "r").await.notes, noted(0..most));
}

async fn a_repeat_returns_the_first_result_even_where_the_rules_would_now_refuse(
    database: &TestDatabase,
) {
    let store = open(database).await;
    let mut room = writer(&store, "r").await;
    room.commit("c1", &ann(), &[put("pawn", 1)]).await.unwrap();
    let removed = room.commit("c2", &ann(), &[remove("pawn")]).await.unwrap();
    let undone = room.checkout("c3", &ann(), at("1@0")).await.unwrap();

    let mut room = writer(&open(database).await, "r").await;
    let later = Origin::new("ann", Time::now());
    assert_eq!(
        room.commit("c2", &later, &[remove("pawn")]).await,
        Ok(removed)
    );
    assert_eq!(room.checkout("c3", &later, at("1@0")).await, Ok(undone));
    let bob = Origin::new("bob", ann().time);
    assert_eq!(
        refusal(room.commit("c2", &bob, &[remove("pawn")]).await).code,
        "CommandIdReused"
    );
    assert_eq!(
        refusal(room.commit("c2", &ann(), &[note(1)]).await).code,
        "CommandIdReused"
    );
    assert_eq!(
        refusal(room.checkout("c3", &ann(), at("1@1")).await).code,
        "CommandIdReused"
    );
    assert_eq!(
        (room.state(), journal(&store, "r").await.len()),
        (&Board::default(), 3)
    );

    let elsewhere = writer(&store, "s")
        .await
        .commit("c2", &ann(), &[note(1)])
        .await;
    assert_eq!(
        elsewhere.unwrap().at,
        at("1@1"),
        "each room has its own command ids"
    );
}

async fn a_refused_command_stores_nothing_and_is_not_remembered(database: &TestDatabase) {
    let store = open(database).await;
    let mut room = writer(&store, "r").await;
    assert_says(
        refusal(room.commit("c1", &ann(), &[note(1), remove("pawn")]).await),
        "no such piece",
    );
    assert_eq!(
        refusal(room.commit("c1", &ann(), &[note(2), Event::Panic]).await).code,
        "Panicked"
    );
    assert_says(
        refusal(room.commit("c1", &ann(), &[]).await),
        "at least one record",
    );
    assert_eq!(
        room.commit("c1", &ann(), &[note(3)]).await.unwrap().at,
        at("1@1")
    );
    assert_eq!(
        (&room.state().notes, &replayed(&store, "r").await.notes),
        (&noted([3]), &noted([3]))
    );
}

async fn taking_a_room_fences_its_writer_for_good_and_creating_it_does_not(
    database: &TestDatabase,
) {
    let store = open(database).await;
    let mut old = writer(&store, "r").await;
    assert_eq!(
        &store.rooms().create(&old.head().room).await.unwrap(),
        old.head()
    );
    assert_eq!(
        refusal(store.rooms().take(&store.room("r", "chess").unwrap()).await).code,
        "RoomExists"
    );
    old.commit("c1", &ann(), &[note(1)]).await.unwrap();

    let mut new = Writer::<Board>::open(&store, "r").await.unwrap();
    for number in [2, 3] {
        assert!(matches!(
            old.commit("late", &ann(), &[note(0)]).await,
            Err(Error::Fenced(_))
        ));
        new.commit(&format!("c{number}"), &ann(), &[note(number)])
            .await
            .unwrap();
    }
    assert_eq!(replayed(&store, "r").await.notes, noted(1..=3));
}

async fn a_commit_is_placed_only_where_it_was_folded(database: &TestDatabase) {
    let head = take(&open(database).await, "r").await;
    let (mut state, mut first, mut second) = (RoomState::new(&board()), commit("c1"), commit("c2"));
    first.event(&mut state, &ann(), &note(1)).unwrap();
    second.event(&mut state, &ann(), &note(2)).unwrap();
    assert_says(refusal(second.after(&head)), "not folded onto");
    // Stored, this would skip a seq, and the room would never load again.
    first.event(&mut state, &ann(), &note(3)).unwrap();
    assert_says(refusal(first.after(&head)), "not folded onto");
}

async fn rooms_are_listed_by_the_bytes_of_their_names(database: &TestDatabase) {
    let store = open(database).await;
    let rooms = ["é", "b", "10", "B", "9", "a b"].map(|name| store.room(name, "board").unwrap());
    assert_eq!(store.rooms().take_all(&rooms).await.unwrap().len(), 6);
    let names = async |after, limit| {
        store
            .rooms()
            .by_name(after, limit)
            .await
            .unwrap()
            .iter()
            .map(|head| head.room.name.to_string())
            .collect::<Vec<_>>()
    };
    assert_eq!(names("", 3).await, ["10", "9", "B"]);
    assert_eq!(names("B", usize::MAX).await, ["a b", "b", "é"]);
    assert!(matches!(store.head("A").await, Err(Error::NotFound(_))));
}
