//! Times the step of a checkout in which play waits: the machine learns that the append is durable,
//! swaps the state and puts out a whole view for each viewer.
//!
//! `cargo run --release -p roomlog-cartridges --example checkout_swap`

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use roomlog::testing::MemoryJournal;
use roomlog::{At, Caller, TestRoom, Time};
use roomlog_cartridges::tabletop::{Cell, Event, Side, Tabletop};
use roomlog_room_host::HostOptions;
use roomlog_room_host::machine::{
    Answer, Clocks, Input, Machine, Moment, Note, Outcome, Output, Request, Ticket,
};

const CREATURES: u16 = 5000;
const PLAYERS: u16 = 5;
const CHECKOUTS: usize = 300;
const TARGET: Duration = Duration::from_millis(1);

fn main() {
    let room = TestRoom::<Tabletop>::given((0..CREATURES).map(creature));
    let before = room.at();
    let room = room.and([Event::Moved {
        creature: "creature-0".into(),
        to: Cell { x: 99, y: 99 },
    }]);
    // Going back and forth changes every view each time.
    let targets = [before, room.at()];

    let mut driver = Driver::new(room.rig.now(), room.rig.journal);
    let players = (0..PLAYERS).map(|seat| Caller::player(&format!("player-{seat}")));
    for viewer in players.chain([Caller::gm("gm")]) {
        driver.ask(Request::Join {
            viewer,
            visible: true,
        });
        driver.viewers.insert(driver.ticket);
    }
    for to in targets.into_iter().cycle().take(CHECKOUTS) {
        driver.checkout(to);
    }

    let viewers = driver.viewers.len();
    let mut swaps = driver.swaps;
    assert_eq!(swaps.len(), CHECKOUTS, "each checkout is one swap");
    swaps.sort();
    let [p50, p99, max] =
        [50, 99, 100].map(|percent| swaps[(CHECKOUTS * percent).div_ceil(100) - 1]);
    println!("checkout swap: {CREATURES} creatures, {viewers} viewers, {CHECKOUTS} checkouts");
    println!("p50 {p50:.1?}, p99 {p99:.1?}, max {max:.1?}");
    let verdict = if p99 < TARGET { "met" } else { "missed" };
    println!("target: p99 under {TARGET:?} ({verdict})");
}

fn creature(number: u16) -> Event {
    let player = (number < PLAYERS).then(|| format!("player-{number}"));
    Event::CreatureAdded {
        creature: format!("creature-{number}"),
        name: format!("Creature {number}"),
        side: if player.is_some() {
            Side::Character
        } else {
            Side::Monster
        },
        player,
        max_hp: 20,
        armour: 12,
        cell: Cell {
            x: number % 100,
            y: number / 100,
        },
    }
}

/// Stands in for the host. The test kit's rig would keep every frame, and free the old state inside
/// the timed step.
struct Driver {
    machine: Machine,
    journal: MemoryJournal,
    clocks: Clocks,
    ticket: Ticket,
    viewers: BTreeSet<Ticket>,
    swaps: Vec<Duration>,
}

impl Driver {
    fn new(now: Time, journal: MemoryJournal) -> Self {
        let options = HostOptions {
            checkouts_a_minute: u32::MAX,
            ..HostOptions::default()
        };
        let clocks = Clocks {
            monotonic: Moment::default(),
            database: now,
        };
        let machine = Machine::new(Arc::new(options), [0; 32], clocks);
        Self {
            machine,
            journal,
            clocks,
            ticket: 0,
            viewers: BTreeSet::new(),
            swaps: Vec::new(),
        }
    }

    fn checkout(&mut self, to: At) {
        let caller = Caller::gm("gm");
        let Answer::Preview(preview) = self.ask(Request::Prepare {
            caller: caller.clone(),
            to: to.into(),
            reason: None,
        }) else {
            panic!("preparing a checkout gives a preview")
        };
        self.ask(Request::Confirm {
            caller,
            candidate: preview.candidate.as_str().into(),
        });
    }

    /// Runs the machine, on virtual time, until the request is answered and no operation is left.
    fn ask(&mut self, request: Request) -> Answer {
        self.ticket += 1;
        let mut inputs = VecDeque::from([Input::Request {
            ticket: self.ticket,
            request,
            connected: true,
        }]);
        let mut answer = None;
        loop {
            while let Some(input) = inputs.pop_front() {
                for output in self.step(input) {
                    match output {
                        Output::Answer(_, given) => {
                            answer = Some(given.expect("the request is accepted"))
                        }
                        Output::Start(op, operation) => {
                            inputs.push_back(Input::Done(op, self.journal.perform(operation)))
                        }
                        _ => {}
                    }
                }
            }
            if let Some(answer) = answer {
                return answer;
            }
            let due = self
                .machine
                .next_wake()
                .expect("the request will be answered");
            self.clocks = self.clocks + due.since(self.clocks.monotonic);
            inputs.push_back(Input::Wake);
        }
    }

    /// The outputs are dropped after the clock stops, as the host frees what is discarded on
    /// another thread.
    fn step(&mut self, input: Input) -> Vec<Output> {
        let appended = matches!(input, Input::Done(_, Outcome::Appended(_)));
        let start = Instant::now();
        let outputs = self.machine.handle(input, self.clocks);
        let took = start.elapsed();
        if appended {
            self.check_swap(&outputs);
            self.swaps.push(took);
        }
        outputs
    }

    fn check_swap(&self, outputs: &[Output]) {
        let mut has_swapped = false;
        let mut shown = BTreeSet::new();
        for output in outputs {
            match output {
                Output::Note(Note::Swapped) => has_swapped = true,
                Output::Show(viewer, frame)
                    if frame.patch.is_none() && frame.at == self.journal.head().at =>
                {
                    shown.insert(*viewer);
                }
                _ => {}
            }
        }
        assert!(has_swapped, "the step swaps");
        assert_eq!(
            shown, self.viewers,
            "everyone gets a whole view of the new branch"
        );
    }
}
