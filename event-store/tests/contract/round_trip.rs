//! The shortest path through the whole store.

use roomlog_event_store::{Cursor, LeaseSet, WorkerOptions};

use crate::support::*;

sealed_too!(a_room_is_written_forked_followed_and_copied);

async fn a_room_is_written_forked_followed_and_copied(database: &TestDatabase) {
    let store = open(database).await;
    let mut room = writer(&store, "r").await;
    assert_eq!(
        room.commit("c1", &ann(), &[put("pawn", 1), note(1)])
            .await
            .unwrap()
            .at,
        at("1@2")
    );
    assert_eq!(
        room.commit("c2", &ann(), &[remove("pawn")])
            .await
            .unwrap()
            .at,
        at("1@3")
    );
    assert_eq!(
        room.checkout("c3", &ann(), at("1@2")).await.unwrap().at,
        at("2@2")
    );
    assert_eq!(
        room.commit("c4", &ann(), &[note(2)]).await.unwrap().at,
        at("2@3")
    );
    assert_eq!(
        room.commit("c2", &ann(), &[remove("pawn")])
            .await
            .unwrap()
            .at,
        at("1@3")
    );
    assert_eq!(room.state().pieces.get("pawn"), Some(&1));
    assert_eq!(&replayed(&store, "r").await, room.state());

    let key = store.key("r");
    let changes = store
        .feed()
        .changes(key.part, Cursor::default(), 100)
        .await
        .unwrap()
        .unwrap();
    assert_eq!(
        (changes.rooms, changes.next),
        (
            vec![key],
            store.feed().ends().await.unwrap()[key.part as usize]
        )
    );

    let mut lease_set = LeaseSet::new(store.leases(), "job", WorkerOptions::default());
    let leases = lease_set.share().await.unwrap();
    assert_eq!(leases.len(), 16);
    store
        .leases()
        .guarded(&leases[0])
        .await
        .unwrap()
        .commit()
        .await
        .unwrap();
    lease_set.leave().await.unwrap();

    let elsewhere = database.sibling().await;
    let copy = open(&elsewhere).await;
    assert_eq!(import(&copy, export(&store).await).await, imported(4, 1, 0));
    assert_eq!(journal(&copy, "r").await, journal(&store, "r").await);
}
