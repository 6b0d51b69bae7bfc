//! Clients that play at random, and write down what they are told.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use roomlog::serde_json::{Value, json};

use super::caller::{Caller, Ending, Persistence};
use super::cluster::{Entrance, ROOMS};
use super::history::{Change, History, Outcome, View, Write};
use crate::support::{set, wait_until};

const PLAYERS: u64 = 6;

#[derive(Default)]
pub struct Players {
    history: Mutex<History>,
    commands: AtomicUsize,
    checkouts: AtomicUsize,
    stopping: AtomicBool,
}

/// Plays while `meanwhile` runs. Afterwards every room must take a command again, at whichever host
/// it is asked.
pub fn play(entrance: Entrance, seed: u64, meanwhile: impl FnOnce(&Players)) -> History {
    let players = Players::default();
    let player = |number| {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        random.set_stream(number + 1);
        Player {
            all: &players,
            caller: Caller::new(&entrance),
            number,
            sent: 0,
            acknowledged: Vec::new(),
            random,
        }
    };
    std::thread::scope(|scope| {
        let _stop = StopOnDrop(&players.stopping);
        for mut player in (0..PLAYERS).map(player) {
            scope.spawn(move || player.play());
        }
        wait_until("a checkout was acknowledged", || {
            players.checkouts.load(Ordering::Relaxed) > 0
        });
        meanwhile(&players);
    });
    let mut last = player(PLAYERS);
    for (room, door) in ROOMS.into_iter().flat_map(|room| [(room, 0), (room, 1)]) {
        wait_until("every room took a command again", || {
            last.caller.door = door;
            last.command(room, set("last", "word"), Persistence::FewTries)
        });
    }
    drop(last);
    players.history.into_inner().unwrap()
}

/// Or a failed assertion would wait for the players for ever.
struct StopOnDrop<'a>(&'a AtomicBool);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl Players {
    /// Waits until this many more are acknowledged.
    pub fn await_commands(&self, count: usize) {
        let before = self.commands.load(Ordering::Relaxed);
        wait_until("play went on", || {
            self.commands.load(Ordering::Relaxed) >= before + count
        });
    }
}

struct Player<'a> {
    all: &'a Players,
    caller: Caller<'a>,
    number: u64,
    sent: u64,
    acknowledged: Vec<Write>,
    random: ChaCha8Rng,
}

impl Player<'_> {
    fn play(&mut self) {
        while !self.all.stopping.load(Ordering::Relaxed) {
            self.caller.door = self.random.random_range(0..2);
            let (room, key) = (
                *ROOMS.choose(&mut self.random).unwrap(),
                format!("k{}", self.random.random_range(0..4)),
            );
            let word = format!("{}.{} ", self.number, self.sent);
            // Those who give up show whether "nothing was stored" was true. A retry would store it
            // anyway.
            let persistence = match self.random.random_ratio(1, 3) {
                true => Persistence::FewTries,
                false => Persistence::Until(&self.all.stopping),
            };
            let splice =
                json!({ "type": "Splice", "key": key, "at": 0, "delete": 0, "insert": word });
            match self.random.random_range(0..20) {
                0..6 => _ = self.command(room, set(&key, word), persistence),
                6..11 => _ = self.command(room, splice, persistence),
                11..14 => {
                    _ = self.command(room, json!({ "type": "Remove", "key": key }), persistence)
                }
                14..18 => self.view(room),
                18 => self.repeat(),
                _ => self.check_out(persistence),
            }
            std::thread::sleep(Duration::from_millis(self.random.random_range(0..30)));
        }
    }

    /// Returns whether it was acknowledged.
    fn command(&mut self, room: &'static str, command: Value, persistence: Persistence) -> bool {
        self.sent += 1;
        let id = format!("{}-{}", self.number, self.sent);
        let ending = self.send_command(room, &id, &command, persistence);
        let acknowledged = self.record(room, id, Change::Command(command), ending);
        self.all
            .commands
            .fetch_add(acknowledged.into(), Ordering::Relaxed);
        acknowledged
    }

    fn send_command(
        &mut self,
        room: &str,
        id: &str,
        command: &Value,
        persistence: Persistence,
    ) -> Ending {
        self.call(
            "POST",
            &format!("{room}/commands"),
            id,
            json!({ "command": command }),
            persistence,
        )
    }

    /// An old command must get its first answer, whatever has happened to the room since.
    fn repeat(&mut self) {
        let Some(Write {
            room,
            id,
            change: Change::Command(command),
            ..
        }) = self.acknowledged.choose(&mut self.random).cloned()
        else {
            return;
        };
        let ending = self.send_command(room, &id, &command, Persistence::FewTries);
        if ending.answer.is_some() {
            self.record(room, id, Change::Command(command), ending);
        }
    }

    fn view(&mut self, room: &'static str) {
        if let Some(Ok(mut view)) = self
            .call(
                "GET",
                &format!("{room}/view"),
                "",
                json!({}),
                Persistence::FewTries,
            )
            .answer
        {
            let view = View {
                room,
                at: view["at"].as_str().unwrap().into(),
                state: view["view"].take(),
            };
            self.all.history.lock().unwrap().views.push(view);
        }
    }

    fn check_out(&mut self, persistence: Persistence) {
        let recent = &self.acknowledged[self.acknowledged.len().saturating_sub(20)..];
        let Some(Write {
            room,
            outcome: Outcome::Acknowledged(to),
            ..
        }) = recent.choose(&mut self.random).cloned()
        else {
            return;
        };
        let prepared = self.call(
            "POST",
            &format!("{room}/checkouts"),
            "",
            json!({ "to": to }),
            Persistence::FewTries,
        );
        let Some(Ok(preview)) = prepared.answer else {
            return;
        };
        let candidate = preview["candidate"].as_str().unwrap();
        let ending = self.call(
            "POST",
            &format!("{room}/checkouts/{candidate}/commit"),
            "",
            json!({}),
            persistence,
        );
        let acknowledged = self.record(
            room,
            format!("roomlog:checkout:{candidate}"),
            Change::CheckoutTo(to),
            ending,
        );
        self.all
            .checkouts
            .fetch_add(acknowledged.into(), Ordering::Relaxed);
    }

    fn call(
        &mut self,
        method: &str,
        path: &str,
        key: &str,
        body: Value,
        persistence: Persistence,
    ) -> Ending {
        let ending = self.caller.call(
            method,
            &format!("/v1/rooms/{path}"),
            key,
            &body,
            persistence,
        );
        let expected = [
            "NoSuchEntry",
            "CheckoutCandidateInvalidated",
            "CheckoutSuperseded",
        ];
        if let Some(Err(problem)) = &ending.answer
            && !expected.iter().any(|code| problem["code"] == *code)
        {
            self.all
                .history
                .lock()
                .unwrap()
                .surprises
                .push(format!("{path} {body} was answered with {problem}"));
        }
        ending
    }

    /// Returns whether it was acknowledged.
    fn record(&mut self, room: &'static str, id: String, change: Change, ending: Ending) -> bool {
        let write = Write {
            room,
            id,
            change,
            outcome: ending.outcome(),
            was_in_doubt: ending.in_doubt,
        };
        let acknowledged = matches!(write.outcome, Outcome::Acknowledged(_));
        self.acknowledged
            .extend(acknowledged.then(|| write.clone()));
        self.all.history.lock().unwrap().writes.push(write);
        acknowledged
    }
}
