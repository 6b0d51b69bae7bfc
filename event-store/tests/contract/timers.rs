//! Timers are events, so the engine's state and the room's row follow the journal.

use roomlog_core::{EngineEvent, Head, Paths, RoomState, Time, Timer};
use roomlog_event_store::Store;
use serde_json::value::to_raw_value;

use crate::support::*;

sealed_too!(timers_replay_and_the_head_knows_the_next_one_on_each_branch);

fn set(name: &str, due: i64) -> EngineEvent {
    EngineEvent::TimerSet {
        name: name.into(),
        due: Time::from_micros(due),
        command: to_raw_value("ring").unwrap(),
    }
}

fn fired(name: &str) -> EngineEvent {
    EngineEvent::TimerFired { name: name.into() }
}

async fn load(store: &Store) -> (Head, RoomState) {
    let head = store.head("r").await.unwrap();
    let state = store
        .journal()
        .state_at(&head, &board(), head.at)
        .await
        .unwrap();
    assert_eq!(head.next_due, state.engine().next_due());
    (head, state)
}

async fn timers_replay_and_the_head_knows_the_next_one_on_each_branch(database: &TestDatabase) {
    let store = open(database).await;
    take(&store, "r").await;
    let cancelled = EngineEvent::TimerCancelled {
        name: "dusk".into(),
    };
    for (event, next_due) in [
        (set("dusk", 20), Some(20)),
        (set("dawn", 10), Some(10)),
        (set("dawn", 30), Some(20)),
        (cancelled, Some(30)),
        (fired("dawn"), None),
    ] {
        let (head, mut state) = load(&store).await;
        let mut commit = commit(&head.at.to_string());
        commit.event(&mut state, &ann(), &event).unwrap();
        store
            .appender()
            .append(commit.after(&head).unwrap())
            .await
            .unwrap();
        assert_eq!(
            load(&store).await.0.next_due,
            next_due.map(Time::from_micros)
        );
    }
    writer(&store, "r")
        .await
        .checkout("undo", &ann(), at("1@2"))
        .await
        .unwrap();
    // It was overdue then, so it is set again for the time of the checkout.
    let dawn = Timer {
        due: ann().time,
        command: r#""ring""#.into(),
        set_at: 3,
    };
    assert_eq!(load(&store).await.1.engine().timers()["dawn"], dawn);

    let elsewhere = database.sibling().await;
    let copy = open(&elsewhere).await;
    import(&copy, export(&store).await).await.unwrap();
    assert_eq!(load(&copy).await.0.next_due, Some(dawn.due));
}

#[test]
fn a_timer_fires_once_and_voids_no_premise() {
    let (mut state, mut commit) = (RoomState::new(&board()), commit("c1"));
    commit.event(&mut state, &ann(), &set("dawn", 10)).unwrap();
    commit.event(&mut state, &ann(), &fired("dawn")).unwrap();
    assert_eq!(
        state.differs(&RoomState::new(&board()), Paths::all()),
        Ok(false)
    );
    assert_says(
        refusal(commit.event(&mut state, &ann(), &fired("dawn"))),
        r#"no timer named "dawn" is pending"#,
    );
}
