//! A changed rule, with old games left as they were or not.

use std::collections::BTreeMap;
use std::io::Cursor;

use roomlog::serde_json::{Value, json};
use roomlog::{
    At, Context, Declared, Error, Fold, Personal, Refusal, Rules, RulesVersion, Snapshot, Store,
};
use roomlog_core::Cartridges;
use roomlog_snapshotter::{
    Abilities, CompareOptions, Comparison, OldBinary, OldState, Scope, Snapshots, compare,
};
use test_support::{TestDatabase, on_both_backends};

on_both_backends!(
    each_event_is_folded_under_the_version_that_stored_it,
    differences_are_grouped_by_path_and_an_added_field_is_none,
    a_comparison_with_texts_filled_in_shows_none_of_them,
);

#[roomlog::state(public)]
#[derive(Default)]
struct Game {
    seats: BTreeMap<String, Seat>,
    #[serde(skip_serializing_if = "Option::is_none")]
    winner: Option<String>,
    motto: Option<Personal<String>>,
}

#[roomlog::state(public)]
#[derive(Default)]
struct Seat {
    score: u32,
    queens: u32,
}

#[roomlog::data]
enum Event {
    TookQueen { player: String },
    Won { player: String },
    Said { motto: Personal<String> },
}

impl Fold for Game {
    const NAME: &str = "game";
    const VERSION: &str = "1.10.0";
    type Event = Event;

    fn apply(&mut self, event: Event) -> Result<(), Refusal> {
        match event {
            Event::TookQueen { player } => {
                let is_old_game = Self::stored_under() < RulesVersion::new(1, 2, 0);
                let seat = self.seats.entry(player).or_default();
                seat.score += if is_old_game { 13 } else { 10 };
                seat.queens += 1;
            }
            Event::Won { player } => self.winner = Some(player),
            Event::Said { motto } => self.motto = Some(motto),
        }
        Ok(())
    }
}

impl Snapshot for Game {
    const SCHEMA_VERSION: u32 = 2;
}

impl Rules for Game {
    type Command = Event;
    type View = Declared;

    fn decide(&self, event: Event, _: &mut Context<Self>) -> Result<Vec<Event>, Refusal> {
        Ok(vec![event])
    }
}

fn line(room: &str, kind: &str, player: &str) -> Value {
    json!({ "room": room, "cartridge": "game", "type": kind, "data": { "player": player } })
}

async fn stored(database: &TestDatabase, lines: &[Value]) -> Snapshots {
    let store = Store::open(database.location()).await.unwrap();
    let cartridges = Cartridges::default()
        .with(roomlog_sdk::cartridge::<Game>().unwrap())
        .unwrap();
    let history: String = lines.iter().map(|line| format!("{line}\n")).collect();
    roomlog_event_store::import_as_rows(&store, &cartridges, Cursor::new(history))
        .await
        .unwrap();
    Snapshots::new(&store, cartridges)
}

async fn each_event_is_folded_under_the_version_that_stored_it(database: &TestDatabase) {
    let mut lines = Vec::new();
    for version in [
        json!("1.0.0"),
        json!("1.1.9"),
        json!("1.2.0"),
        json!("1.0.0"),
        Value::Null,
    ] {
        let mut line = line("r", "TookQueen", "ann");
        line["cartridge_version"] = version;
        lines.push(line);
    }
    let snapshots = stored(database, &lines).await;
    let store = snapshots.store();
    let head = store.head("r").await.unwrap();
    let score = async || {
        let state = snapshots
            .replay(&head, head.at, &|_| {})
            .await
            .unwrap()
            .state;
        roomlog_sdk::game_of::<Game>(&state).unwrap().seats["ann"].score
    };

    assert_eq!(score().await, 13 + 13 + 10 + 13 + 10);
    store.sealer().seal(&head, 3).await.unwrap();
    assert_eq!(score().await, 59, "sealed records say the same");
    assert_eq!(Game::stored_under(), RulesVersion::new(1, 10, 0));
}

/// Gives these states, by room.
struct Scripted {
    cartridges: BTreeMap<String, Abilities>,
    states: Value,
    fills_in_texts: bool,
}

impl OldBinary for Scripted {
    fn cartridges(&self) -> &BTreeMap<String, Abilities> {
        &self.cartridges
    }

    fn fills_in_texts(&self) -> bool {
        self.fills_in_texts
    }

    async fn state(&self, room: &str, _: At) -> Result<OldState, Error> {
        Ok(OldState::State(
            roomlog::serde_json::value::to_raw_value(&self.states[room]).unwrap(),
        ))
    }
}

async fn compared(snapshots: &Snapshots, states: Value, fills_in_texts: bool) -> Comparison {
    let abilities = Abilities {
        snapshot_version: 1,
        ..Abilities::of(snapshots.cartridges().get("game").unwrap())
    };
    let old = Scripted {
        cartridges: [("game".into(), abilities)].into(),
        states,
        fills_in_texts,
    };
    let options = CompareOptions {
        scope: Scope::default(),
        accept: Vec::new(),
        actor: "rita".into(),
    };
    compare(snapshots, &old, &options, &|_| {})
        .await
        .unwrap()
        .remove(0)
}

fn paths(comparison: &Comparison) -> Vec<(&str, u64)> {
    comparison
        .differences
        .iter()
        .map(|one| (one.path.as_str(), one.rooms))
        .collect()
}

async fn differences_are_grouped_by_path_and_an_added_field_is_none(database: &TestDatabase) {
    let lines = [
        line("same", "TookQueen", "ann"),
        line("same", "Won", "ann"),
        line("rescored", "TookQueen", "ann"),
        line("rescored", "TookQueen", "bob"),
        line("rescored too", "TookQueen", "cy"),
        line("seated", "TookQueen", "ann"),
        line("won", "Won", "ann"),
    ];
    // The old build has neither `queens` nor `motto`.
    let states = json!({
        "same": { "seats": { "ann": { "score": 10 } }, "winner": "ann" },
        "rescored": { "seats": { "ann": { "score": 13 }, "bob": { "score": 13 } } },
        "rescored too": { "seats": { "cy": { "score": 13 } }, "dealer": 1 },
        "seated": { "seats": {} },
        "won": { "seats": {} },
    });
    let found = compared(&stored(database, &lines).await, states, false).await;
    assert_eq!(
        paths(&found),
        [
            ("/dealer", 1),
            ("/seats/*", 1),
            ("/seats/*/score", 2),
            ("/winner", 1)
        ]
    );
    assert_eq!((found.rooms, found.changed), (5, 4));
}

async fn a_comparison_with_texts_filled_in_shows_none_of_them(database: &TestDatabase) {
    let said = |room: &str| {
        let (marker, text) = Personal::seal("ann", &"12 Elm Row", Default::default()).unwrap();
        json!({ "room": room, "cartridge": "game", "type": "Said", "data": { "motto": marker }, "personal": [text] })
    };
    let states = json!({
        "same": { "seats": {}, "motto": "12 Elm Row" },
        "moved": { "seats": {}, "motto": "13 Elm Row", "address": "12 Elm Row" },
    });
    let found = compared(
        &stored(database, &[said("same"), said("moved")]).await,
        states,
        true,
    )
    .await;
    assert_eq!(paths(&found), [("/address", 1), ("/motto", 1)]);
    assert!(!json!(found).to_string().contains("Elm"));
}
