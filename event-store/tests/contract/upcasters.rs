//! Older versions of events, and histories that are newer than the binary.

use roomlog::Writer;
use roomlog_core::{Cartridge, Error, Refusal, RoomState};
use roomlog_event_store::Store;
use roomlog_sdk::{Fold, Part, Upcasters};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::support::*;

sealed_too!(
    dropped_and_split_events_keep_their_numbers_across_pages_and_forks,
    an_event_from_a_newer_binary_stops_its_room_alone,
);

/// Later rules for the rooms of [`Board`], with the upcasters that `CASE` picks.
#[roomlog::state]
#[derive(Default)]
struct Later<const CASE: u8 = 0>(Vec<u64>);

#[derive(Serialize, Deserialize, JsonSchema)]
enum LaterEvent {
    Count(u64),
}

impl<const CASE: u8> Fold for Later<CASE> {
    const NAME: &'static str = "board";
    const VERSION: &'static str = if CASE == 9 { "1.1.0-beta.1" } else { "1.1.0" };
    type Event = LaterEvent;

    fn apply(&mut self, LaterEvent::Count(number): LaterEvent) -> Result<(), Refusal> {
        self.0.push(number);
        Ok(())
    }

    fn upcasters(upcasters: &mut Upcasters) {
        let same = |number: u64| number;
        match CASE {
            0 => upcasters
                .rename("Note", 1, ("Count", 1), |number: u64| number.to_string())
                .revise("Count", 1, |text: String| text.parse::<u64>().unwrap())
                .split("Measure", 1, |_: f64| {
                    [7, 8, 9].map(|number| Part::new("Note", 1, number)).into()
                })
                .drop("Put", 1),
            1 => upcasters.revise("Count", 1, same).revise("Count", 3, same),
            2 => upcasters.revise("Count", 2, same),
            3 => upcasters.revise("Count", 1, same).revise("Count", 1, same),
            4 => upcasters.revise("Count", 0, same),
            5 => upcasters.revise("Retired", 1, same),
            6 => upcasters
                .rename("A", 1, ("B", 1), same)
                .rename("B", 1, ("A", 1), same),
            7 => upcasters.drop("roomlog.Checkout", 1),
            8 => upcasters.drop("Line\nbreak", 1),
            _ => upcasters.split("Loop", 1, |_: u64| vec![Part::new("Loop", 1, 1)]),
        };
    }
}

impl<const CASE: u8> roomlog::Snapshot for Later<CASE> {
    const SCHEMA_VERSION: u32 = 1;
}

test_support::no_rules!(const CASE: u8, for Later<CASE>);

#[test]
fn a_faulty_cartridge_fails_at_start_up() {
    for (cartridge, fault) in [
        (
            roomlog_sdk::cartridge::<Later<1>>(),
            "Count has no upcaster from version 2",
        ),
        (
            roomlog_sdk::cartridge::<Later<2>>(),
            "Count has no upcaster from version 1",
        ),
        (
            roomlog_sdk::cartridge::<Later<3>>(),
            "Count has two upcasters from version 1",
        ),
        (roomlog_sdk::cartridge::<Later<4>>(), "versions start at 1"),
        (
            roomlog_sdk::cartridge::<Later<5>>(),
            "Retired version 2, which nothing reads",
        ),
        (roomlog_sdk::cartridge::<Later<6>>(), "form a loop"),
        (
            roomlog_sdk::cartridge::<Later<7>>(),
            "cannot be an event type",
        ),
        (roomlog_sdk::cartridge::<Later<8>>(), "control character"),
        (roomlog_sdk::cartridge::<Later<9>>(), "three numbers"),
    ] {
        assert_says(refusal(cartridge), fault);
    }
    assert_says(
        refusal(cartridges().with(board())),
        "two cartridges are named board",
    );
}

#[test]
fn an_upcaster_that_loops_panics_or_does_not_fit_refuses_the_event() {
    let fold = |cartridge: Result<Cartridge, _>, kind, data| {
        refusal(
            RoomState::new(&cartridge.unwrap()).fold(&[roomlog_core::Event {
                kind,
                version: 1,
                data,
            }]),
        )
    };
    assert_says(
        fold(roomlog_sdk::cartridge::<Later<10>>(), "Loop", "1"),
        "form a loop",
    );
    assert_eq!(
        fold(roomlog_sdk::cartridge::<Later>(), "Count", r#""no number""#).code,
        "Panicked"
    );
    assert_says(
        fold(roomlog_sdk::cartridge::<Later>(), "Note", "[]"),
        "does not fit Note version 1",
    );
}

async fn counts(store: &Store, to: &str) -> (u64, Vec<u64>) {
    let (head, cartridge) = (
        store.head("r").await.unwrap(),
        roomlog_sdk::cartridge::<Later>().unwrap(),
    );
    let state = store
        .journal()
        .state_at(&head, &cartridge, at(to))
        .await
        .unwrap();
    (
        state.seq(),
        roomlog_sdk::game_of::<Later>(&state).unwrap().0.clone(),
    )
}

async fn dropped_and_split_events_keep_their_numbers_across_pages_and_forks(
    database: &TestDatabase,
) {
    let store = open(database).await;
    let mut old = writer(&store, "r").await;
    // The event that splits is the last of a page, and the one that is dropped is alone on the next.
    old.commit("c1", &ann(), &notes(1..4096)).await.unwrap();
    old.commit("c2", &ann(), &[Event::Measure(1.0)])
        .await
        .unwrap();
    old.commit("c3", &ann(), &[put("pawn", 1)]).await.unwrap();
    let stored = journal(&store, "r").await;
    let through = |more: &[u64]| {
        (1..4096)
            .chain([7, 8, 9])
            .chain(more.iter().copied())
            .collect::<Vec<_>>()
    };

    let mut new = Writer::<Later>::open(&store, "r").await.unwrap();
    assert_eq!(
        new.commit("c4", &ann(), &[LaterEvent::Count(1)])
            .await
            .unwrap()
            .at,
        at("1@4098")
    );
    new.checkout("c5", &ann(), at("1@4097")).await.unwrap();
    assert_eq!(
        new.commit("c6", &ann(), &[LaterEvent::Count(2)])
            .await
            .unwrap()
            .at,
        at("2@4098")
    );
    new.checkout("c7", &ann(), at("2@4096")).await.unwrap();
    assert_eq!(
        new.commit("c8", &ann(), &[LaterEvent::Count(3)])
            .await
            .unwrap()
            .at,
        at("3@4097")
    );

    assert_eq!(counts(&store, "1@4097").await, (4097, through(&[])));
    assert_eq!(counts(&store, "2@4098").await, (4098, through(&[2])));
    assert_eq!(counts(&store, "3@4097").await, (4097, through(&[3])));

    let (tree, mut state) = (
        store.journal().tree(new.head()).await.unwrap(),
        RoomState::new(&roomlog_sdk::cartridge::<Later>().unwrap()),
    );
    for stop in ["1@4095", "1@4096", "1@4097", "1@4098"] {
        store
            .journal()
            .replay(&tree, &mut state, at(stop), &|_| {})
            .await
            .unwrap();
    }
    assert_eq!(
        roomlog_sdk::game_of::<Later>(&state).unwrap().0,
        through(&[1])
    );

    let records = journal(&store, "r").await;
    assert!(
        records.starts_with(&stored),
        "upcasting changes nothing stored"
    );
    assert_eq!(
        (
            records[4097].version,
            records[4097].cartridge_version.as_str()
        ),
        (2, "1.1.0")
    );
}

async fn an_event_from_a_newer_binary_stops_its_room_alone(database: &TestDatabase) {
    let store = open(database).await;
    writer(&store, "old")
        .await
        .commit("c1", &ann(), &[note(1)])
        .await
        .unwrap();
    let mut new = Writer::<Later>::open(&store, "new").await.unwrap();
    new.commit("c1", &ann(), &[LaterEvent::Count(1)])
        .await
        .unwrap();

    let unknown = Writer::<Board>::open(&store, "new").await.unwrap_err();
    assert!(matches!(unknown, Error::Unreadable { .. }));
    assert_says(
        unknown,
        r#"room "new" cannot be read at 1@1: unknown event type "Count""#,
    );
    let before_the_revision = roomlog_sdk::cartridge::<Later<10>>().unwrap();
    let future = store
        .journal()
        .state_at(new.head(), &before_the_revision, at("1@1"))
        .await
        .unwrap_err();
    assert_says(
        future,
        "at 1@1: unknown version 2 of Count: this binary reads up to 1",
    );
    assert_eq!(replayed(&store, "old").await.notes, noted([1]));
}
