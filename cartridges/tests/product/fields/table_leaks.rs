//! A player of `tabletop` cannot tell two tables apart by what only the GM knows.

use roomlog::serde_json::json;
use roomlog::testing::{Bookmark, Twin, Twins, WayOut};
use roomlog::{Caller, TestRoom};
use roomlog_cartridges::tabletop::{Cell, Command, Event, Tabletop};

use super::pairs::{EVERY_WAY_OUT, Play, Script};
use super::random::{Random, Tally};
use super::table::{
    WALL, ann, any_cell, any_macro, attack, bob, cell, cell_between, command, deed, gm, hall,
    hidden, monster, party, step,
};

const PAIRS: u64 = 60;

/// Under fog the ogre is behind the wall. Otherwise it hides, as the others always do.
const SECRETS: [&str; 3] = ["spider", "ghost", "ogre"];

/// It starts in plain sight. Once it has hidden, it is a secret too.
const THIEF: &str = "thief";

/// The statue is in plain sight, but no outcome shows its numbers: every blow hits, and none fells
/// it.
const TARGETS: [&str; 9] = [
    THIEF, "goblin", "goblin", "goblin", "statue", "knight", "spider", "ghost", "ogre",
];

struct Table {
    has_fog: bool,
}

impl Table {
    fn hides(&self, secret: &str) -> bool {
        !self.has_fog || secret != "ogre"
    }

    fn lair(&self, random: &mut Random, secret: &str) -> Cell {
        if self.hides(secret) {
            return any_cell(random);
        }
        cell_between(random, WALL + 1, WALL + 4)
    }

    fn history(&self, random: &mut Random, daylight: bool, is_fight: bool) -> Vec<Event> {
        let mut events = party();
        if self.has_fog {
            events.push(hall(daylight));
        }
        events.push(monster(
            "statue",
            1000 + random.below(1000),
            random.below(2),
            cell(1, 2),
        ));

        events.push(monster(THIEF, 1000, 10, cell(3, 1)));

        let mut order = Vec::from([THIEF, "elf", "goblin"].map(String::from));
        for secret in SECRETS {
            if random.one_in(3) {
                continue;
            }
            events.push(monster(
                secret,
                1 + random.below(20),
                10,
                self.lair(random, secret),
            ));
            if self.hides(secret) {
                events.push(hidden(secret));
            }
            order.insert(random.below(order.len() as u32 + 1) as usize, secret.into());
        }
        if is_fight {
            events.push(Event::FightStarted { order });
        }
        events
    }
}

fn is_secret(table: &Tabletop, id: &str) -> bool {
    match id {
        THIEF => table.creatures.get(id).is_none_or(|thief| thief.hidden),
        _ => SECRETS.contains(&id),
    }
}

/// After this, the GM's `EndTurn` ends the same creature's turn at both tables.
fn end_secret_turns(twins: &mut Twins<Tabletop>) {
    for twin in [Twin::Left, Twin::Right] {
        for _ in 0..=SECRETS.len() {
            let table = twins.room(twin).state();
            if !table
                .turns
                .get()
                .active()
                .is_some_and(|id| is_secret(&table, id))
            {
                break;
            }
            twins.only(twin, &gm(), Command::EndTurn).accepted();
        }
    }
}

impl Script<Tabletop> for Table {
    fn viewer(&self) -> Caller {
        ann()
    }

    fn own_command(&self, random: &mut Random) -> Command {
        let target = random.pick(&TARGETS);
        deed(random, "elf", target)
    }

    fn own_macro(&self, random: &mut Random) -> Command {
        let target = random.pick(&TARGETS);
        any_macro(random, "elf", target)
    }

    fn others_command(
        &self,
        random: &mut Random,
        twins: &mut Twins<Tabletop>,
    ) -> (Caller, Command) {
        let known = random.pick(&["goblin", "goblin", "statue", "knight", "elf"]);
        let near = cell_between(random, 0, WALL);
        let command = match random.below(11) {
            0 | 1 => {
                let target = random.pick(&TARGETS);
                return (bob(), deed(random, "knight", target));
            }
            2..=4 => step(known, near),
            5 | 6 => attack("knight", known),
            7 => Command::SetWall {
                cell: near,
                wall: random.one_in(2),
            },
            8 => Command::SetHidden {
                creature: "goblin".into(),
                hidden: random.one_in(3),
            },
            9 => Command::SetHidden {
                creature: THIEF.into(),
                hidden: true,
            },
            _ => {
                end_secret_turns(twins);
                Command::EndTurn
            }
        };
        (gm(), command)
    }

    fn hidden_command(&self, random: &mut Random, room: &TestRoom<Tabletop>) -> (Caller, Command) {
        let mut secret = random.pick(&SECRETS);
        if random.one_in(2) && is_secret(&room.state(), THIEF) {
            secret = THIEF;
        }
        let lair = self.lair(random, secret);
        let beyond = cell_between(random, WALL + 1, WALL + 4);
        let json = match random.below(12) {
            0 | 1 => return (gm(), step(secret, lair)),
            2 => json!({
                "type": "AddCreature", "creature": secret, "name": secret, "side": "monster",
                "max_hp": 3, "armour": 3, "cell": lair, "hidden": self.hides(secret),
            }),
            3 => json!({ "type": "RemoveCreature", "creature": secret }),
            4 => json!({ "type": "SetNote", "title": secret, "text": "It waits." }),
            5 => json!({ "type": "GiveItem", "creature": "statue", "item": "gem", "count": 1 }),
            6 => json!({ "type": "SetSenses", "creature": secret, "darkvision": 9, "torch": 4 }),
            7 => {
                json!({ "type": "AddCondition", "target": secret, "condition": "prone", "seconds": 1 })
            }
            8 => json!({ "type": "AddDoor", "cell": beyond }),
            9 => json!({ "type": "SetLight", "cell": beyond, "radius": random.below(4) }),
            _ => json!({ "type": "SetWall", "cell": beyond, "wall": random.one_in(2) }),
        };
        (gm(), command(json))
    }
}

#[test]
fn nothing_hidden_reaches_a_player() {
    let mut tally = Tally::default();
    for seed in 0..PAIRS {
        let mut random = Random::new(seed);
        let script = Table {
            has_fog: !random.one_in(3),
        };
        let daylight = random.one_in(2);
        let is_fight = random.one_in(2);
        let has_little_memory = random.one_in(3);

        let [left, right] = [(); 2].map(|()| {
            let mut room = TestRoom::given(script.history(&mut random, daylight, is_fight));
            if has_little_memory {
                room.rig.options.visibility_budget_bytes = 60;
            }
            room
        });
        let twins = Twins::of(&ann(), left, right).with_seed(seed);
        let play = Play {
            bookmarks: vec![Bookmark::START, twins.bookmark()],
            twins,
            script,
            random,
            tally: &mut tally,
        };
        if let Some(difference) = play.run().difference() {
            panic!("seed {seed}: {difference}");
        }
    }
    tally.assert_reached(EVERY_WAY_OUT);
    tally.assert_reached(&[
        "answer NoSuchCreature",
        "answer NotYourTurn",
        "intent NoSuchCreature",
    ]);
}

fn with_a_spider_and_without() -> Twins<Tabletop> {
    let mut haunted = party();
    haunted.extend([monster("spider", 5, 5, cell(2, 2)), hidden("spider")]);
    Twins::given(&ann(), haunted, party())
}

fn latest_intents(twins: &Twins<Tabletop>) -> &str {
    let mut received = twins.received(Twin::Left).iter();
    let latest = received.rfind(|one| one.way_out == WayOut::Intents);
    latest.unwrap().json.get()
}

#[test]
fn an_intent_that_guesses_a_hidden_monster_or_note_learns_nothing() {
    let mut twins = with_a_spider_and_without();
    let note = || Command::SetNote {
        title: "plot".into(),
        text: "The duke.".into(),
    };
    twins.go_offline();
    twins
        .only(Twin::Left, &gm(), step("spider", cell(3, 2)))
        .accepted();
    twins.only(Twin::Left, &gm(), note()).accepted();
    twins.come_back([attack("elf", "spider"), note()]);

    twins.assert_same();
    let results = latest_intents(&twins);
    assert!(
        results.contains("NoSuchCreature") && results.contains("Forbidden"),
        "{results}"
    );
}

#[test]
fn an_offline_attack_is_applied_although_a_hidden_spider_has_moved() {
    let mut twins = with_a_spider_and_without();
    twins.go_offline();
    twins
        .only(Twin::Left, &gm(), step("spider", cell(3, 2)))
        .accepted();
    twins.come_back([attack("elf", "goblin")]);

    twins.assert_same();
    assert_eq!(latest_intents(&twins), r#"[{"applied":"B@S"}]"#);
}

/// The order of a fight differs only by a monster that Ann saw, and has lost sight of.
#[test]
fn whether_a_monster_left_the_fight_out_of_sight_does_not_decide_an_intent() {
    let mut events = party();
    events.push(hall(false));
    events.push(Event::Moved {
        creature: "goblin".into(),
        to: cell(4, 1),
    });
    events.push(Event::FightStarted {
        order: ["goblin", "elf"].map(String::from).into(),
    });

    let mut twins = Twins::<Tabletop>::given(&ann(), events.clone(), events);
    twins.go_offline();
    twins
        .when(
            &gm(),
            Command::SetSenses {
                creature: "elf".into(),
                darkvision: 0,
                torch: 0,
            },
        )
        .accepted();
    twins
        .only(
            Twin::Left,
            &gm(),
            Command::RemoveCreature {
                creature: "goblin".into(),
            },
        )
        .accepted();
    twins.come_back([step("elf", cell(0, 0))]);
    twins.assert_same();
}

#[test]
fn whether_an_offline_attack_is_stale_does_not_tell_the_armour() {
    let [left, right] = [0, 1000].map(|armour| {
        let mut events = party();
        events.push(monster("troll", 1000, armour, cell(2, 2)));
        events
    });
    let sure_hit = json!({
        "type": "Attack", "by": "knight", "target": "troll", "bonus": 1000,
        "damage": { "count": 1, "sides": 4 },
    });
    let mut twins = Twins::<Tabletop>::given(&ann(), left, right);
    twins.go_offline();
    twins.when(&bob(), command(sure_hit)).accepted();
    twins.come_back([attack("elf", "troll")]);

    twins.assert_same();
    assert!(latest_intents(&twins).contains("IntentStale"));
}
