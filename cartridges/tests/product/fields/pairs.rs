//! Random play in two rooms that differ only in what one viewer may not see.

use std::time::Duration;

use roomlog::serde_json::{self, Value};
use roomlog::testing::{Bookmark, Received, Twin, Twins, WayOut};
use roomlog::{Caller, Rules, TestRoom};

use super::random::{Random, Tally};

const STEPS: usize = 30;

/// What may be done at a game without telling its viewer a secret. It is written from the game's
/// rules, and never asks the engine what the viewer sees.
pub trait Script<C: Rules> {
    fn viewer(&self) -> Caller;

    fn own_command(&self, random: &mut Random) -> C::Command;

    fn own_macro(&self, random: &mut Random) -> C::Command;

    /// Something for both rooms. It may first take hidden steps that bring them into line.
    fn others_command(&self, random: &mut Random, twins: &mut Twins<C>) -> (Caller, C::Command);

    /// Something for one room, which may refuse it.
    fn hidden_command(&self, random: &mut Random, room: &TestRoom<C>) -> (Caller, C::Command);
}

pub struct Play<'a, C: Rules, S> {
    pub twins: Twins<C>,
    pub script: S,
    pub random: Random,
    pub bookmarks: Vec<Bookmark>,
    pub tally: &'a mut Tally,
}

impl<C: Rules, S: Script<C>> Play<'_, C, S> {
    pub fn run(mut self) -> Twins<C> {
        for _ in 0..STEPS {
            self.step();
        }
        for received in self.twins.received(Twin::Left) {
            count(received, self.tally);
        }
        self.twins
    }

    fn step(&mut self) {
        match self.random.below(20) {
            0..=3 => {
                let command = self.script.own_command(&mut self.random);
                Self::when(&mut self.twins, &self.script.viewer(), command);
            }
            4..=6 => self.others_step(Self::when),
            7 | 8 => self.hidden_step(),
            9..=11 => self.race_a_macro(),
            12..=14 => self.play_offline(),
            15 => self.twins.preview(self.random.pick(&self.bookmarks)),
            16 if self.random.one_in(2) => self.checkout(),
            16 => self.bookmarks.push(self.twins.bookmark()),
            17 => {
                self.twins.set_visible(false);
                self.meanwhile(Self::when);
                self.twins.set_visible(true);
                self.tally.add("return to the foreground");
            }
            18 => {
                self.twins.crash_and_reload();
                self.tally.add("crash");
            }
            _ => self.twins.advance(Duration::from_secs(2)),
        }
    }

    /// A random command may well be refused.
    fn when(twins: &mut Twins<C>, caller: &Caller, command: C::Command) {
        let _ = twins.when(caller, command);
    }

    fn others_step(&mut self, send: fn(&mut Twins<C>, &Caller, C::Command)) {
        let (caller, command) = self
            .script
            .others_command(&mut self.random, &mut self.twins);
        send(&mut self.twins, &caller, command);
    }

    fn hidden_step(&mut self) {
        let twin = self.random.pick(&[Twin::Left, Twin::Right]);
        let (caller, command) = self
            .script
            .hidden_command(&mut self.random, self.twins.room(twin));
        let before = self.twins.bookmark();
        let _ = self.twins.only(twin, &caller, command);
        if self.twins.bookmark() != before {
            self.tally.add("hidden change");
        }
    }

    fn meanwhile(&mut self, send: fn(&mut Twins<C>, &Caller, C::Command)) {
        for _ in 0..self.random.below(6) {
            if self.random.one_in(2) {
                self.hidden_step();
            } else {
                self.others_step(send);
            }
        }
    }

    fn race_a_macro(&mut self) {
        let command = self.script.own_macro(&mut self.random);
        self.twins.send(&self.script.viewer(), command);
        let step = self.twins.received(Twin::Left).len();
        self.meanwhile(Twins::send);
        self.twins.advance(Duration::ZERO);

        let mut since = self.twins.received(Twin::Left)[step..].iter();
        if let Some(answer) = since.find(|one| one.way_out == WayOut::Answer) {
            self.tally.add(format!("macro {}", outcome(&parse(answer))));
        }
    }

    fn play_offline(&mut self) {
        self.twins.go_offline();
        self.meanwhile(Self::when);
        match self.random.below(10) {
            0 => self.checkout(),
            1..=3 => self.twins.crash_and_reload(),
            _ => {}
        }

        let mut queue = Vec::new();
        for _ in 0..self.random.below(4) {
            queue.push(match self.random.below(4) {
                0 => self.script.own_macro(&mut self.random),
                _ => self.script.own_command(&mut self.random),
            });
        }
        self.twins.come_back(queue);
        self.tally.add("reconnection");
    }

    /// Never to before the first view: play from there would show what was hidden.
    fn checkout(&mut self) {
        self.twins.checkout(self.random.pick(&self.bookmarks[1..]));
        self.tally.add("checkout");
    }
}

fn count(received: &Received, tally: &mut Tally) {
    let way_out = received.way_out;
    match (way_out, parse(received)) {
        (WayOut::Intents, Value::Array(results)) => {
            for result in results {
                tally.add(format!("intent {}", outcome(&result)));
            }
        }
        (WayOut::Preview, preview) if preview["changes"].is_number() => {
            let is_empty = preview["changes"] == 0;
            tally.add(if is_empty { "empty preview" } else { "preview" });
        }
        (WayOut::Answer | WayOut::Preview, answer) => {
            tally.add(format!("{way_out} {}", outcome(&answer)));
        }
        _ => tally.add(way_out),
    }
}

fn parse(received: &Received) -> Value {
    serde_json::from_str(received.json.get()).unwrap()
}

/// A refusal's code, or else the answer's one member.
fn outcome(answer: &Value) -> &str {
    let member = answer.as_object().unwrap().keys().next().unwrap();
    answer["refused"]["code"].as_str().unwrap_or(member)
}

/// What every game's play must reach.
pub const EVERY_WAY_OUT: &[&str] = &[
    "view",
    "patch",
    "notice",
    "answer stored",
    "answer unchanged",
    "macro stored",
    "macro script:stale",
    "intent applied",
    "intent IntentStale",
    "intent IntentVoid",
    "intent IntentForked",
    "preview Forbidden",
    "reconnection",
    "return to the foreground",
    "crash",
    "checkout",
    "hidden change",
];
