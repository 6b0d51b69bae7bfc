//! Commands on the wire, and whole messages to a running host.

use rand::RngExt;
use rand::rngs::ChaCha8Rng;
use roomlog::serde::Serialize;
use roomlog::serde::de::DeserializeOwned;
use roomlog::serde_json::{Value, json};
use roomlog_cartridges::{document, route, tabletop};
use roomlog_core::wire;
use test_support::{Served, TestDatabase, token};
use tungstenite::Message;

use super::cases::{Cases, assert_clear};
use super::mutate::{self, pick};
use crate::support::{SECRET, Socket, connect, stock};

/// Messages to one room, which would else drift too far from where its commands make sense.
const CASES_A_ROOM: u64 = 50;

struct Game {
    cartridge: &'static str,
    /// Accepted in this order by a new room.
    opening: Vec<String>,
    commands: Vec<String>,
    rewrite: fn(&str) -> Result<String, roomlog::Refusal>,
}

fn game<C: Serialize + DeserializeOwned>(
    cartridge: &'static str,
    opening: &str,
    later: &[Value],
) -> Game {
    let rewrite = |text: &str| Ok(wire::encode(&wire::decode::<C>(text)?).unwrap().to_string());
    let opening: Vec<_> = opening.lines().map(|line| rewrite(line).unwrap()).collect();
    let later = later
        .iter()
        .map(|command| rewrite(&command.to_string()).unwrap());
    Game {
        cartridge,
        commands: opening.iter().cloned().chain(later).collect(),
        opening,
        rewrite,
    }
}

fn games() -> [Game; 3] {
    let (dice, cell) = (
        json!({ "count": 2, "sides": 6, "bonus": 1 }),
        json!({ "x": 9, "y": 4 }),
    );
    let edits = [
        json!({ "type": "Set", "key": "meta", "value": { "a": [1.5, null] } }),
        json!({ "type": "Splice", "key": "title", "at": 1, "delete": 1, "insert": "🎲" }),
        json!({ "type": "Remove", "key": "meta" }),
    ];
    let play = [
        json!({ "type": "Move", "creature": "ranger", "to": cell }),
        json!({ "type": "SetWall", "cell": cell, "wall": true }),
        json!({ "type": "GiveItem", "creature": "ranger", "item": "rope", "count": 2 }),
        json!({ "type": "StartFight", "creatures": ["ranger", "ogre"] }),
        json!({ "type": "EndTurn" }),
        json!({ "type": "Attack", "by": "ranger", "target": "ogre", "bonus": 3, "damage": dice }),
        json!({ "type": "Heal", "target": "ogre", "dice": dice }),
        json!({ "type": "AddCondition", "target": "ogre", "condition": "prone", "seconds": 600 }),
        json!({ "type": "Roll", "purpose": "luck", "dice": dice }),
        json!({ "type": "Say", "text": "hello" }),
        json!({ "type": "Finish", "by": "ranger", "target": "goblin", "at_most_hp": 7 }),
        json!({ "type": "Blast", "by": "ranger", "centre": cell, "radius": 2, "damage": dice }),
    ];
    let race = [
        json!({ "type": "Start", "mode": "lobby", "round": "saltwick-mossgate" }),
        json!({ "type": "Go", "to": "gullhaven" }),
    ];
    [
        game::<document::Event>(
            "document",
            r#"{"type":"Set","key":"title","value":"Déjà vu"}"#,
            &edits,
        ),
        game::<tabletop::Command>(
            "tabletop",
            include_str!("../../../src/tabletop/showcase.jsonl"),
            &play,
        ),
        game::<route::Command>("route", r#"{"type":"Join"}"#, &race),
    ]
}

fn mutant_command(random: &mut ChaCha8Rng, game: &Game) -> String {
    let (command, donor) = (pick(random, &game.commands), pick(random, &game.commands));
    mutate::json(random, command, donor)
}

#[test]
fn a_command_that_is_read_is_written_as_the_same_one() {
    let (games, mut cases) = (games(), Cases::new(30));
    while let Some(random) = &mut cases.start() {
        let game = pick(random, &games);
        let command = mutant_command(random, game);
        cases.trying(&command);
        match (game.rewrite)(&command) {
            Ok(written) => {
                cases.accepted();
                assert_eq!((game.rewrite)(&written), Ok(written));
            }
            Err(refusal) => assert_clear(refusal),
        }
    }
    cases.finish();
}

/// A GM's connection, and what it has heard.
struct Seat {
    socket: Socket,
    at: Value,
    candidate: Value,
}

impl Seat {
    /// Sends a message, and reads up to the answer to a command behind it. Returns whether anything
    /// was carried out.
    fn exchange(&mut self, message: &str) -> bool {
        let marker = json!({ "type": "command", "id": "marker", "command": { "type": "Nothing" } });
        for text in [message, &marker.to_string()] {
            self.socket.send(Message::text(text)).unwrap();
        }
        let mut done = false;
        loop {
            let Message::Text(text) = self.socket.read().unwrap() else {
                continue;
            };
            let mut heard: Value = text.parse().unwrap();
            match heard["type"].as_str().unwrap() {
                "refused" if heard["id"] == "marker" => return done,
                "refused" => {
                    assert!(heard["status"].as_u64() < Some(500), "{heard}");
                    assert_clear(heard["detail"].as_str().unwrap());
                }
                "intents" => {
                    let results = heard["results"].as_array().unwrap();
                    results
                        .iter()
                        .filter_map(|it| it["refused"]["message"].as_str())
                        .for_each(assert_clear);
                    done = true;
                }
                "ack" => (self.at, done) = (heard["at"].take(), true),
                "checkout_ready" => self.candidate = heard["candidate"].take(),
                "closing" | "moved" => panic!("{heard}"),
                _ => {}
            }
        }
    }

    fn message(&self, random: &mut ChaCha8Rng, id: u64, command: &str) -> String {
        let Self { at, candidate, .. } = self;
        match random.random_range(0..12) {
            0 => json!({ "type": "visibility", "visible": random.random::<bool>() }).to_string(),
            1 => json!({ "type": "checkout", "to": at, "snap": true, "reason": "misclick" })
                .to_string(),
            2 => json!({ "type": "confirm", "candidate": candidate }).to_string(),
            3 => json!({ "type": "cancel_checkout" }).to_string(),
            4..7 => {
                format!(
                    r#"{{"type":"intents","id":"q","at":{at},"intents":[{{"id":"{id}","command":{command}}}]}}"#
                )
            }
            _ => format!(r#"{{"type":"command","id":"{id}","command":{command}}}"#),
        }
    }
}

#[test]
fn a_host_outlasts_any_message_and_stores_only_what_can_be_copied() {
    let (database, copy) = (TestDatabase::sqlite(), TestDatabase::sqlite());
    let roomlog = stock(database.location()).with("ROOMLOG_SECRET", SECRET);
    let host = Served::start(
        &roomlog,
        "--requests-a-second 1000000 --checkout-debounce-ms 0",
    );
    let (gm, games, mut cases, mut playing) = (
        token(&roomlog, "gm", "gm", ""),
        games(),
        Cases::new(5),
        None,
    );
    while let Some(random) = &mut cases.start() {
        let number = cases.number() - 1;
        let game = &games[(number / CASES_A_ROOM) as usize % games.len()];
        if number % CASES_A_ROOM == 0 {
            let room = format!("room-{number}");
            host.create(&room, game.cartridge, &gm);
            let mut seat = Seat {
                socket: connect(&host, &room, &gm),
                at: json!("1@0"),
                candidate: json!("none"),
            };
            for (id, command) in game.opening.iter().enumerate() {
                seat.exchange(&format!(
                    r#"{{"type":"command","id":"opening-{id}","command":{command}}}"#
                ));
            }
            playing = Some(seat);
        }
        let seat = playing.as_mut().unwrap();
        let message = if random.random() {
            let command = mutant_command(random, game);
            seat.message(random, number, &command)
        } else {
            let command = pick(random, &game.commands);
            let [message, donor] = [(); 2].map(|()| seat.message(random, number, command));
            mutate::json(random, &message, &donor)
        };
        cases.trying(&message);
        if seat.exchange(&message) {
            cases.accepted();
        }
    }
    cases.finish();

    drop(playing);
    host.process.signal("TERM");
    assert_eq!(host.process.finish().status, Some(0));
    for check in ["audit verify", "snapshots verify"] {
        assert_eq!(roomlog.get(check)["intact"], true);
    }
    let export = roomlog.run("export").stdout;
    stock(copy.location()).import(&export);
    assert!(stock(copy.location()).run("export").stdout == export);
}
