//! Checkouts, and what each branch can see.

use roomlog_core::{At, Error, RoomState};

use crate::support::*;

sealed_too!(
    each_branch_sees_only_its_ancestry,
    a_checkout_needs_the_end_of_a_commit,
    a_tree_stays_as_it_was_at_its_head,
);
on_both_backends!(a_damaged_checkout_stops_its_room_alone);

async fn each_branch_sees_only_its_ancestry(database: &TestDatabase) {
    let store = open(database).await;
    let mut room = writer(&store, "r").await;
    for tens in 0..10 {
        room.commit(
            &format!("c{tens}"),
            &ann(),
            &notes(tens * 10 + 1..=tens * 10 + 10),
        )
        .await
        .unwrap();
    }
    for (to, first) in [("1@50", 201), ("2@30", 301), ("1@100", 401), ("2@55", 501)] {
        room.checkout(&format!("to {to}"), &ann(), at(to))
            .await
            .unwrap();
        room.commit(&format!("after {to}"), &ann(), &notes(first..first + 5))
            .await
            .unwrap();
    }
    store.close().await;

    let store = open(database).await;
    for (tip, ranges) in [
        ("1@100", vec![1..=100]),
        ("2@55", vec![1..=50, 201..=205]),
        ("3@35", vec![1..=30, 301..=305]),
        ("4@105", vec![1..=100, 401..=405]),
        ("5@60", vec![1..=50, 201..=205, 501..=505]),
        ("5@20", vec![1..=20]),
    ] {
        assert_eq!(
            replayed_at(&store, "r", at(tip)).await.notes,
            noted(ranges.into_iter().flatten()),
            "at {tip}"
        );
    }
    assert_eq!(
        journal(&store, "r").await.len(),
        100 + 4 * 6,
        "a checkout copies nothing"
    );

    // What a snapshot of an ancestor may serve.
    let tree = store
        .journal()
        .tree(&store.head("r").await.unwrap())
        .await
        .unwrap();
    let serves = |snapshot| {
        ["1@100", "2@55", "3@35", "4@105"].map(|tip| tree.leads_to(at(snapshot), at(tip)))
    };
    assert_eq!(serves("1@80"), [true, false, false, true]);
    assert_eq!(serves("1@50"), [true, true, false, true]);
    assert_eq!(serves("1@30"), [true; 4]);
    assert_eq!(serves("2@55"), [false, true, false, false]);
    assert_eq!(
        ["5@20", "5@55", "3@0"].map(|event| tree.original(at(event))),
        ["1@20", "2@55", "1@0"].map(at)
    );
}

async fn a_checkout_needs_the_end_of_a_commit(database: &TestDatabase) {
    let store = open(database).await;
    let mut room = writer(&store, "r").await;
    room.commit("c1", &ann(), &notes(1..=3)).await.unwrap();
    room.checkout("c2", &ann(), at("1@3")).await.unwrap();
    for (to, cause) in [
        (
            at("1@2"),
            "inside a commit, which ends at 1@3; the point before it is 1@0",
        ),
        (
            at("2@1"),
            "inside a commit, which ends at 2@3; the point before it is 2@0",
        ),
        (at("1@4"), "past the branch's head, 1@3"),
        (at("1@18446744073709551615"), "past the branch's head"),
        (at("3@0"), "its last branch is 2"),
        (At { branch: 0, seq: 0 }, "has no position"),
    ] {
        assert_says(refusal(room.checkout("c3", &ann(), to).await), cause);
        assert_says(
            refusal(store.journal().state_at(room.head(), &board(), to).await),
            cause,
        );
    }
    assert_eq!(store.head("r").await.unwrap().at, at("2@3"));
}

async fn a_tree_stays_as_it_was_at_its_head(database: &TestDatabase) {
    let store = open(database).await;
    let mut room = writer(&store, "r").await;
    room.checkout("c1", &ann(), At::START).await.unwrap();
    room.commit("c2", &ann(), &[note(1)]).await.unwrap();
    let earlier = room.head().clone();
    room.commit("c3", &ann(), &[note(2)]).await.unwrap();
    room.checkout("c4", &ann(), At::START).await.unwrap();

    let (tree, mut state) = (
        store.journal().tree(&earlier).await.unwrap(),
        RoomState::new(&board()),
    );
    store
        .journal()
        .replay(&tree, &mut state, tree.head(), &|_| {})
        .await
        .unwrap();
    assert_eq!(
        (
            tree.head(),
            &roomlog_sdk::game_of::<Board>(&state).unwrap().notes
        ),
        (at("2@1"), &noted([1]))
    );
}

async fn a_damaged_checkout_stops_its_room_alone(database: &TestDatabase) {
    let store = partitioned(database, 1).await;
    let history = ["a", "b"].map(|room| line(room, 1, "") + &checkout_line(room, "1@0"));
    import(&store, history.concat()).await.unwrap();
    let heads = store.rooms().by_name("", 2).await.unwrap();
    for damage in [
        "replace(data, '1@0', '1@2')",
        "replace(data, '1@2', '2@0')",
        "'junk'",
    ] {
        let room = heads[0].room.key.id;
        run_sql(
            &store,
            format!(
                "UPDATE roomlog_records SET data = {damage} WHERE room = {room} AND position = 2"
            ),
        )
        .await;
        let trees = store.journal().trees(&heads).await.unwrap();
        assert!(
            matches!(trees[..], [Err(Error::Unreadable { .. }), Ok(_)]),
            "{trees:?}"
        );
    }
}

#[test]
fn an_address_is_a_branch_from_one_and_a_seq() {
    assert_eq!(
        (at("3@0"), at("12@34").to_string()),
        (At { branch: 3, seq: 0 }, "12@34".into())
    );
    for text in ["", "1", "0@1", "1@", "@1", "1@-1", "1@2@3", "4294967296@1"] {
        assert_says(refusal(text.parse::<At>()), "write branch@seq");
    }
}
