//! Nobody at the card table can tell two deals apart, and a planted leak is found.

use roomlog::testing::{Difference, Twins, WayOut};
use roomlog::{At, Caller, Rules, TestRoom};

use super::cards::{Cards, CardsByHand, Command, Event, Flaw, SEATS, caller, say, seated, team_of};
use super::pairs::{EVERY_WAY_OUT, Play, Script};
use super::random::{Random, Tally};

const PAIRS: u64 = 40;

/// Only the others draw from the top, which differs. They never get as far as the bottom.
const SECRET_DEPTH: u8 = 8;

struct Seated {
    viewer: &'static str,
}

impl Seated {
    fn other(&self, random: &mut Random) -> &'static str {
        let others: Vec<_> = SEATS
            .into_iter()
            .filter(|one| *one != self.viewer)
            .collect();
        random.pick(&others)
    }

    fn rival(&self) -> &'static str {
        if team_of(self.viewer) == "red" {
            "bob"
        } else {
            "cat"
        }
    }

    fn stack(random: &mut Random, flaw: Option<Flaw>) -> Vec<Event> {
        let mut deck: Vec<u8> = (10..130).collect();
        deck[..SECRET_DEPTH.into()].rotate_left(random.below(SECRET_DEPTH.into()) as usize);

        let mut events = Vec::from_iter(flaw.map(|flaw| Event::Flawed { flaw }));
        events.push(Event::Stacked { deck });
        events
    }

    fn deal(&self, random: &mut Random) -> Vec<Event> {
        let mut events = Vec::new();
        for actor in SEATS {
            let first = if actor == self.viewer {
                1
            } else {
                random.below(200) as u8
            };
            events.push(seated(actor, &[first, first + 1, first + 2]));
        }
        for _ in 0..random.below(3) {
            let team = team_of(self.rival()).into();
            events.push(Event::Signalled {
                team,
                signal: random.below(9),
            });
        }
        events
    }
}

impl<C: Rules<Command = Command>> Script<C> for Seated {
    fn viewer(&self) -> Caller {
        caller(self.viewer)
    }

    fn own_command(&self, random: &mut Random) -> Command {
        match random.below(8) {
            0 | 1 => Command::Draw { from_bottom: true },
            2 => Command::Play {
                card: random.below(5) as u8,
            },
            3 => Command::Pass {
                to: self.other(random).into(),
            },
            4 => Command::Check,
            5 => Command::Signal {
                signal: random.below(9),
            },
            6 => Command::Open {
                envelope: random.pick(&["will", "secret"]).into(),
            },
            _ => say("mine"),
        }
    }

    fn own_macro(&self, _: &mut Random) -> Command {
        Command::Raise {
            over: self.rival().into(),
        }
    }

    fn others_command(&self, random: &mut Random, _: &mut Twins<C>) -> (Caller, Command) {
        let actor = self.other(random);
        let command = match random.below(6) {
            0 => Command::Draw { from_bottom: false },
            1 => Command::Pass {
                to: self.other(random).into(),
            },
            2 => Command::Bet {
                bet: random.below(9),
            },
            3 => Command::Signal {
                signal: random.below(9),
            },
            4 => Command::Seal {
                envelope: "will".into(),
                holder: random.pick(&SEATS).into(),
                code: 7,
            },
            _ => say("theirs"),
        };
        (caller(actor), command)
    }

    fn hidden_command(&self, random: &mut Random, _: &TestRoom<C>) -> (Caller, Command) {
        let command = match random.below(6) {
            0 => Command::Shuffle {
                depth: random.below(SECRET_DEPTH.into()) as u8,
            },
            1 | 2 => Command::Rearrange,
            3 => Command::Signal {
                signal: random.below(9),
            },
            4 => Command::Seal {
                envelope: "secret".into(),
                holder: self.other(random).into(),
                code: random.below(9),
            },
            _ => Command::Open {
                envelope: "secret".into(),
            },
        };
        (caller(self.rival()), command)
    }
}

fn play<C>(seed: u64, flaw: Option<Flaw>, tally: &mut Tally) -> Option<Difference>
where
    C: Rules<Command = Command, Event = Event>,
{
    let mut random = Random::new(seed);
    let script = Seated {
        viewer: random.pick(&["ann", "dan"]),
    };

    let stacked = [(); 2].map(|()| TestRoom::<C>::given(Seated::stack(&mut random, flaw)));
    let before_deal: [At; 2] = stacked.each_ref().map(TestRoom::at);
    let [left, right] = stacked.map(|room| room.and(script.deal(&mut random)));
    let twins = Twins::of(&caller(script.viewer), left, right).with_seed(seed);

    let play = Play {
        bookmarks: vec![before_deal.into(), twins.bookmark()],
        twins,
        script,
        random,
        tally,
    };
    play.run().difference()
}

fn assert_nothing_leaks<C: Rules<Command = Command, Event = Event>>() {
    let mut tally = Tally::default();
    for seed in 0..PAIRS {
        if let Some(difference) = play::<C>(seed, None, &mut tally) {
            panic!("seed {seed}: {difference}");
        }
    }
    tally.assert_reached(EVERY_WAY_OUT);
    tally.assert_reached(&[
        "preview",
        "answer NotHeld",
        "answer NoSuchEnvelope",
        "intent NoSuchEnvelope",
    ]);
}

#[test]
fn a_declared_view_leaks_nothing() {
    assert_nothing_leaks::<Cards>();
}

#[test]
fn a_hand_written_view_leaks_nothing() {
    assert_nothing_leaks::<CardsByHand>();
}

/// The first difference that comes by this way out, in each kind of game.
fn caught(flaw: Flaw, way_out: WayOut) -> [Difference; 2] {
    [play::<Cards>, play::<CardsByHand>].map(|play| {
        let mut found = (0..PAIRS).filter_map(|seed| play(seed, Some(flaw), &mut Tally::default()));
        found
            .find(|one| one.way_out == way_out)
            .expect("the leak is caught")
    })
}

#[test]
fn a_leak_in_a_mark_is_caught() {
    for difference in caught(Flaw::Mark, WayOut::Patch) {
        assert_eq!(difference.path, "/deck", "{difference}");
    }
}

#[test]
fn a_leak_in_a_refusal_is_caught() {
    for difference in caught(Flaw::Refusal, WayOut::Answer) {
        assert_eq!(difference.path, "/refused/message", "{difference}");
    }
    for difference in caught(Flaw::Refusal, WayOut::Intents) {
        assert!(
            difference.path.ends_with("/refused/message"),
            "{difference}"
        );
    }
}

#[test]
fn a_leak_in_what_voids_a_batch_is_caught() {
    for difference in caught(Flaw::Batch, WayOut::Answer) {
        let report = difference.to_string();
        assert!(
            report.contains("stored") && report.contains("script:stale"),
            "{report}"
        );
    }
}

#[test]
fn a_leak_in_a_preview_is_caught() {
    for difference in caught(Flaw::Preview, WayOut::Preview) {
        assert_eq!(difference.path, "/deck", "{difference}");
    }
}
