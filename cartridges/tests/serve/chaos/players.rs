//! Clients that play at random, and write down what they are told. Some go from room to room over
//! HTTP, and some stay on one room's WebSocket.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard};
use std::thread::sleep;
use std::time::{Duration, Instant};

use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use roomlog::serde_json::{Value, json};

use super::caller::{Caller, Ending, Persistence};
use super::cluster::{Entrance, ROOMS, TIMED};
use super::history::{Change, History, Outcome, View, Write};
use super::journal::EXPIRING;
use super::socket::SocketCaller;
use crate::support::{set, wait_until};

const OVER_HTTP: u64 = 4;

/// The first rooms each have one. The others are let go when nobody has come by for a while.
const ON_SOCKETS: usize = 4;

/// Between one answer on a socket and the next command.
const SOCKET_PAUSE: Duration = Duration::from_millis(100);

/// In milliseconds. A room lets go of a timer that is more than two seconds away.
const LONGEST_TIMER: u64 = 3000;

/// Refusals that play can meet with.
const EXPECTED: [&str; 3] = [
    "NoSuchEntry",
    "CheckoutCandidateInvalidated",
    "CheckoutSuperseded",
];

#[derive(Default)]
pub struct Players {
    history: Mutex<History>,
    commands: AtomicUsize,
    checkouts: AtomicUsize,
    /// When each socket's commands were acknowledged.
    pulses: [Mutex<Vec<Instant>>; ON_SOCKETS],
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
        for mut player in (0..OVER_HTTP).map(player) {
            scope.spawn(move || player.play_over_http());
        }
        for (index, room) in ROOMS.into_iter().enumerate().take(ON_SOCKETS) {
            let mut player = player(OVER_HTTP + index as u64);
            let socket = SocketCaller::new(&entrance, room);
            scope.spawn(move || player.play_on_socket(socket, index));
        }
        wait_until("a checkout was acknowledged", || {
            players.checkouts.load(Ordering::Relaxed) > 0
        });
        meanwhile(&players);
    });

    let mut last = player(OVER_HTTP + ON_SOCKETS as u64);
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

    /// Waits until every socket is being answered again. Returns the longest that any of them has
    /// waited for an answer since `began`.
    pub fn standstill_since(&self, began: Instant) -> Duration {
        let now = Instant::now();
        let mut longest = Duration::ZERO;
        for pulse in &self.pulses {
            // The first answer from now on may have been under way before the fault.
            wait_until("play went on in every room", || {
                let times = pulse.lock().unwrap();
                times.iter().nth_back(1).is_some_and(|time| *time > now)
            });
            for pair in pulse
                .lock()
                .unwrap()
                .windows(2)
                .filter(|pair| pair[1] > began)
            {
                longest = longest.max(pair[1] - pair[0]);
            }
        }
        longest.saturating_sub(SOCKET_PAUSE)
    }

    fn history(&self) -> MutexGuard<'_, History> {
        self.history.lock().unwrap()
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
    fn is_stopping(&self) -> bool {
        self.all.stopping.load(Ordering::Relaxed)
    }

    fn play_over_http(&mut self) {
        while !self.is_stopping() {
            self.caller.door = self.random.random_range(0..2);
            let room = *ROOMS.choose(&mut self.random).unwrap();
            // Those who give up show whether "nothing was stored" was true. A retry would store it
            // anyway.
            let persistence = if self.random.random_ratio(1, 3) {
                Persistence::FewTries
            } else {
                Persistence::Until(&self.all.stopping)
            };

            match self.random.random_range(0..20) {
                0..11 => {
                    let edit = self.new_edit(room);
                    self.command(room, edit, persistence);
                }
                11..14 => {
                    let removal = json!({ "type": "Remove", "key": self.any_key() });
                    self.command(room, removal, persistence);
                }
                14..18 => self.view(room),
                18 => self.repeat(),
                _ => self.check_out(persistence),
            }
            sleep(Duration::from_millis(self.random.random_range(0..60)));
        }
    }

    fn play_on_socket(&mut self, mut socket: SocketCaller, index: usize) {
        let room = ROOMS[index];
        while !self.is_stopping() {
            // Nobody else's checkout gets through, since this player keeps the room moving.
            if self.random.random_ratio(1, 30) {
                self.caller.door = socket.door;
                self.check_out(Persistence::FewTries);
            }
            let edit = self.new_edit(room);
            let id = self.new_id();
            let ending = socket.send(&id, &edit, &self.all.stopping);
            self.note_any_surprise(&id, &ending);
            if self.record(room, id, Change::Command(edit), ending) {
                self.all.pulses[index].lock().unwrap().push(Instant::now());
            }
            sleep(SOCKET_PAUSE);
        }
        self.all.history().views.append(&mut socket.views);
    }

    fn any_key(&mut self) -> String {
        format!("k{}", self.random.random_range(0..4))
    }

    /// One that no rule refuses.
    fn new_edit(&mut self, room: &str) -> Value {
        let word = format!("{}.{} ", self.number, self.sent);
        match self.random.random_range(0..10) {
            0 if room.starts_with(TIMED) => {
                let after_ms = self.random.random_range(0..LONGEST_TIMER);
                json!({ "type": "Set", "key": format!("{EXPIRING}{word}"), "value": after_ms, "expires": true })
            }
            0..5 => set(&self.any_key(), word),
            _ => {
                json!({ "type": "Splice", "key": self.any_key(), "at": 0, "delete": 0, "insert": word })
            }
        }
    }

    fn new_id(&mut self) -> String {
        self.sent += 1;
        format!("{}-{}", self.number, self.sent)
    }

    /// Returns whether it was acknowledged.
    fn command(&mut self, room: &'static str, command: Value, persistence: Persistence) -> bool {
        let id = self.new_id();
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
        let body = json!({ "command": command });
        self.call("POST", &format!("{room}/commands"), id, body, persistence)
    }

    /// An old command must get its first answer, whatever has happened to the room since.
    fn repeat(&mut self) {
        let Some(write) = self.acknowledged.choose(&mut self.random).cloned() else {
            return;
        };
        let Change::Command(command) = &write.change else {
            return;
        };
        let ending = self.send_command(write.room, &write.id, command, Persistence::FewTries);
        if ending.answer.is_some() {
            self.record(write.room, write.id, write.change, ending);
        }
    }

    fn view(&mut self, room: &'static str) {
        let ending = self.call(
            "GET",
            &format!("{room}/view"),
            "",
            json!({}),
            Persistence::FewTries,
        );
        if let Some(Ok(mut answer)) = ending.answer {
            self.all.history().views.push(View {
                room,
                at: answer["at"].as_str().unwrap().into(),
                state: answer["view"].take(),
            });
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
        let path = format!("{room}/checkouts");
        let prepared = self.call(
            "POST",
            &path,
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
            &format!("{path}/{candidate}/commit"),
            "",
            json!({}),
            persistence,
        );
        let id = format!("roomlog:checkout:{candidate}");
        let acknowledged = self.record(room, id, Change::CheckoutTo(to), ending);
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
        self.note_any_surprise(&format!("{path} {body}"), &ending);
        ending
    }

    fn note_any_surprise(&self, request: &str, ending: &Ending) {
        if let Some(Err(problem)) = &ending.answer
            && !EXPECTED.iter().any(|code| problem["code"] == *code)
        {
            let surprise = format!("{request} was answered with {problem}");
            self.all.history().surprises.push(surprise);
        }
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
        if acknowledged {
            self.acknowledged.push(write.clone());
        }
        self.all.history().writes.push(write);
        acknowledged
    }
}
