//! A seeded generator of plausible play: a party explores, talks, fights, loots and rests.

use rand::rngs::ChaCha8Rng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use roomlog::store::{PersonalText, Salt};
use roomlog::{Fold, Personal};

use super::{Cell, Condition, Creature, DamageKind, Event, Map, Roll, Side, Tabletop};

const GM: &str = "gm";
const PARTY: u32 = 4;
const MAP_SIDE: u16 = 24;

/// Each with its hit points and armour.
const CLASSES: &[(&str, u32, u32)] = &[
    ("Fighter", 44, 17),
    ("Rogue", 32, 14),
    ("Cleric", 36, 16),
    ("Wizard", 24, 12),
];
const MONSTERS: &[(&str, u32, u32)] = &[
    ("Goblin", 7, 13),
    ("Wolf", 11, 12),
    ("Skeleton", 13, 13),
    ("Ogre", 40, 11),
];
const LOOT: &[&str] = &["gold", "torch", "ration", "arrow", "potion", "rope"];
const CHECKS: &[&str] = &["perception", "stealth", "athletics", "insight", "lore"];
const CONDITIONS: &[Condition] = &[
    Condition::Frightened,
    Condition::Poisoned,
    Condition::Prone,
    Condition::Stunned,
];
const TALK: &[&str] = &[
    "I check the door for traps before anyone touches it.",
    "Does anyone still have rope?",
    "The corridor slopes down, and the air smells of wet stone.",
    "I would like it noted that this was not my idea.",
    "Something scrapes along the wall behind you.",
    "Can we rest here, or is that asking for it?",
];

/// What one person did at once: a commit.
#[derive(Clone, Debug)]
pub struct Play {
    /// Who.
    pub actor: String,
    /// What came of it.
    pub events: Vec<Event>,
    /// The texts behind their commitments.
    pub texts: Vec<PersonalText>,
}

/// An endless campaign. The same seed gives the same one.
#[derive(Debug)]
pub struct Campaign {
    random: ChaCha8Rng,
    pub(super) table: Tabletop,
    /// The number in the last creature's id.
    spawned: u64,
    events: Vec<Event>,
    texts: Vec<PersonalText>,
}

impl Campaign {
    /// One that starts at an empty table.
    pub fn new(seed: u64) -> Self {
        Self {
            random: ChaCha8Rng::seed_from_u64(seed),
            table: Tabletop::default(),
            spawned: 0,
            events: Vec::new(),
            texts: Vec::new(),
        }
    }

    /// The table after all the play so far.
    pub fn table(&self) -> &Tabletop {
        &self.table
    }

    /// The next thing that happens.
    pub fn play(&mut self) -> Play {
        let (party, monsters) = (self.living(Side::Character), self.living(Side::Monster));
        let actor = match self.table.turns.get().active().map(str::to_owned) {
            Some(_) if party.is_empty() || monsters.is_empty() => self.end_fight(&party),
            Some(active) if self.get(&active).hidden => self.spring_ambush(active),
            Some(active) if party.contains(&active) => self.take_turn(&active, &monsters),
            Some(active) => self.take_turn(&active, &party),
            None if party.len() < PARTY as usize => self.recruit(&party),
            None if !self.table.map.get().is_drawn() => self.set_scene(&party),
            None if self.random.random_ratio(1, 25) => self.start_fight(party),
            None => self.explore(&party),
        };
        Play {
            actor,
            events: std::mem::take(&mut self.events),
            texts: std::mem::take(&mut self.texts),
        }
    }

    fn emit(&mut self, event: Event) {
        self.table
            .apply(event.clone())
            .expect("the generator follows the rules");
        self.events.push(event);
    }

    fn personal(&mut self, subject: &str, text: &str) -> Personal<String> {
        let (personal, text) =
            Personal::seal(subject, &text.to_owned(), Salt(self.random.random()))
                .expect("text is JSON");
        self.texts.push(text);
        personal
    }

    fn living(&self, side: Side) -> Vec<String> {
        let living = self
            .table
            .creatures
            .iter()
            .filter(|(_, creature)| creature.side == side && !creature.dead);
        living.map(|(id, _)| id.to_owned()).collect()
    }

    fn get(&self, id: &str) -> &Creature {
        self.table
            .creature(id)
            .expect("the generator names creatures that exist")
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices
            .choose(&mut self.random)
            .expect("there is a choice")
            .clone()
    }

    fn actor(&self, id: &str) -> String {
        self.get(id).player.clone().unwrap_or(GM.into())
    }

    fn spawn(&mut self, kinds: &[(&str, u32, u32)], player: Option<String>) -> String {
        let (name, max_hp, armour) = self.pick(kinds);
        self.spawned += 1;
        let creature = format!("{}-{}", name.to_lowercase(), self.spawned);
        let cell = Cell {
            x: self.random.random_range(0..MAP_SIDE),
            y: self.random.random_range(0..MAP_SIDE),
        };
        let side = if player.is_some() {
            Side::Character
        } else {
            Side::Monster
        };
        self.emit(Event::CreatureAdded {
            creature: creature.clone(),
            name: name.into(),
            side,
            player,
            max_hp,
            armour,
            cell,
        });
        if side == Side::Monster && self.spawned.is_multiple_of(10) {
            self.emit(Event::HiddenSet {
                creature: creature.clone(),
                hidden: true,
            });
        }
        creature
    }

    fn spring_ambush(&mut self, creature: String) -> String {
        self.emit(Event::HiddenSet {
            creature,
            hidden: false,
        });
        GM.into()
    }

    /// A courtyard, with a gate in its east wall.
    fn set_scene(&mut self, party: &[String]) -> String {
        let walls = (0..MAP_SIDE).map(|y| Cell { x: MAP_SIDE, y }).collect();
        let map = Map {
            width: MAP_SIDE + 6,
            height: MAP_SIDE,
            daylight: true,
            walls,
            lights: Vec::new(),
        };
        self.emit(Event::MapDrawn { map });
        self.emit(Event::WallSet {
            cell: Cell {
                x: MAP_SIDE,
                y: MAP_SIDE / 2,
            },
            wall: false,
        });
        self.emit(Event::SensesSet {
            creature: party[0].clone(),
            darkvision: 12,
            torch: 0,
        });
        self.emit(Event::NoteSet {
            title: "gate".into(),
            text: "The steward left it open on purpose.".into(),
        });
        GM.into()
    }

    fn roll(&mut self, id: &str, purpose: &str, dice: u32, sides: u32, bonus: i32) -> u32 {
        let roll = Roll {
            sides,
            faces: (0..dice)
                .map(|_| self.random.random_range(1..=sides))
                .collect(),
            bonus,
        };
        let total = roll.total().max(0) as u32;
        self.emit(Event::Rolled {
            by: self.actor(id),
            purpose: purpose.into(),
            roll,
        });
        total
    }

    fn walk(&mut self, id: &str, towards: Cell) {
        let from = self.get(id).cell;
        let step =
            |from: u16, to: u16| to.clamp(from.saturating_sub(6), from + 6).min(MAP_SIDE - 1);
        self.emit(Event::Moved {
            creature: id.into(),
            to: Cell {
                x: step(from.x, towards.x),
                y: step(from.y, towards.y),
            },
        });
    }

    fn recruit(&mut self, party: &[String]) -> String {
        let seated = |player: &String| party.iter().any(|id| self.actor(id) == *player);
        let player = (1..=PARTY)
            .map(|seat| format!("player-{seat}"))
            .find(|player| !seated(player));
        if let Some(player) = player
            .clone()
            .filter(|player| !self.table.names.contains(&format!("@{player}")))
        {
            let name = self.personal(&player, &player.replace("player-", "Guest "));
            self.emit(Event::PlayerNamed { player, name });
        }
        let creature = self.spawn(CLASSES, player);
        self.emit(Event::ItemGained {
            creature,
            item: "potion".into(),
            count: 2,
        });
        GM.into()
    }

    fn explore(&mut self, party: &[String]) -> String {
        let id = self.pick(party);
        match self.random.random_range(0..10) {
            0..=3 => {
                let towards = Cell {
                    x: self.random.random_range(0..MAP_SIDE),
                    y: self.random.random_range(0..MAP_SIDE),
                };
                self.walk(&id, towards);
            }
            4..=6 => {
                let said = self.pick(TALK);
                let text = self.personal(&self.actor(&id), said);
                self.emit(Event::Said {
                    by: self.actor(&id),
                    text,
                });
            }
            _ if self.get(&id).hp < self.get(&id).max_hp => {
                let amount = self.roll(&id, "rest", 3, 8, 4);
                self.emit(Event::Healed {
                    target: id.clone(),
                    amount,
                });
            }
            _ => {
                let check = self.pick(CHECKS);
                self.roll(&id, check, 1, 20, 3);
            }
        }
        self.actor(&id)
    }

    fn start_fight(&mut self, mut order: Vec<String>) -> String {
        for _ in 0..self.random.random_range(2..=5) {
            order.push(self.spawn(MONSTERS, None));
        }
        order.shuffle(&mut self.random);
        self.emit(Event::FightStarted { order });
        GM.into()
    }

    fn take_turn(&mut self, id: &str, enemies: &[String]) -> String {
        let me = self.get(id).clone();
        if let Some(&condition) = me.conditions.first() {
            self.emit(Event::ConditionRemoved {
                creature: id.into(),
                condition,
            });
        } else if me.hp < me.max_hp / 3 && me.inventory.contains_key("potion") {
            self.emit(Event::ItemLost {
                creature: id.into(),
                item: "potion".into(),
                count: 1,
            });
            let amount = self.roll(id, "potion", 2, 4, 2);
            self.emit(Event::Healed {
                target: id.into(),
                amount,
            });
        } else {
            let target = self.pick(enemies);
            self.attack(id, target);
        }
        self.emit(Event::TurnEnded);
        self.actor(id)
    }

    fn attack(&mut self, id: &str, target: String) {
        let beside = self.get(&target).cell;
        self.walk(
            id,
            Cell {
                x: beside.x + 1,
                ..beside
            },
        );
        if self.roll(id, "attack", 1, 20, 5) < self.get(&target).armour {
            return;
        }
        let (amount, by) = (self.roll(id, "damage", 2, 6, 1), Some(id.to_owned()));
        let kind = self.pick(&[
            DamageKind::Weapon,
            DamageKind::Weapon,
            DamageKind::Fire,
            DamageKind::Poison,
        ]);
        self.emit(Event::Damaged {
            target: target.clone(),
            amount,
            kind,
            by: by.clone(),
        });
        if self.get(&target).hp == 0 {
            self.emit(Event::Died {
                creature: target,
                by,
            });
        } else if self.random.random_ratio(1, 6) {
            let condition = self.pick(CONDITIONS);
            self.emit(Event::ConditionAdded {
                creature: target,
                condition,
            });
        }
    }

    fn end_fight(&mut self, party: &[String]) -> String {
        self.emit(Event::FightEnded);
        let gone = self
            .table
            .creatures
            .iter()
            .filter(|(_, creature)| creature.dead || creature.side == Side::Monster);
        for creature in gone.map(|(id, _)| id.to_owned()).collect::<Vec<_>>() {
            self.emit(Event::CreatureRemoved { creature });
        }
        for creature in party {
            let (item, count) = (self.pick(LOOT).into(), self.random.random_range(1..=3));
            self.emit(Event::ItemGained {
                creature: creature.clone(),
                item,
                count,
            });
        }
        GM.into()
    }
}
