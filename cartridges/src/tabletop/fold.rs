//! How each event changes a table.

use std::collections::{BTreeMap, BTreeSet};

use roomlog::store::text::excerpt;
use roomlog::{Fold, Refusal, Snapshot, Upcasters};

use super::creature::{Creature, CreatureReader};
use super::dice::Roll;
use super::event::{Event, Outcome};
use super::map::{Board, Map};
use super::refusals::{creature_exists, dead, no_fight, no_such_creature};
use super::sight::witnesses;
use super::state::{Log, LogLine, Tabletop, Turns, note_entity, player_entity, seat_entity};
use super::story::{DeedKind, Figure, Target};
use super::upcast;

impl Fold for Tabletop {
    const NAME: &str = "tabletop";
    type Event = Event;

    fn apply(&mut self, event: Event) -> Result<(), Refusal> {
        match event {
            Event::CreatureAdded {
                creature,
                name,
                side,
                player,
                max_hp,
                armour,
                cell,
            } => {
                let added = Creature {
                    name,
                    side,
                    player,
                    hp: max_hp,
                    max_hp,
                    armour,
                    cell,
                    dead: false,
                    conditions: BTreeSet::new(),
                    inventory: BTreeMap::new(),
                    hidden: false,
                    darkvision: 0,
                    torch: 0,
                };
                self.add_creature(&creature, added)?;
            }
            Event::CreatureRemoved { creature } => self.remove_creature(&creature)?,
            Event::Moved { creature, to } => self.creature_mut(&creature)?.cell = to,
            Event::Damaged {
                target, amount, by, ..
            } => self.damage(&target, amount, by.as_deref())?,
            Event::Healed { target, amount } => self.heal(&target, amount)?,
            Event::Died { creature, by } => self.kill(&creature, by.as_deref())?,
            Event::ConditionAdded {
                creature,
                condition,
            } => {
                self.creature_mut(&creature)?.conditions.insert(condition);
            }
            Event::ConditionRemoved {
                creature,
                condition,
            } => {
                self.creature_mut(&creature)?.conditions.remove(&condition);
            }
            Event::ItemGained {
                creature,
                item,
                count,
            } => self.change_inventory(&creature, item, i64::from(count))?,
            Event::ItemLost {
                creature,
                item,
                count,
            } => self.change_inventory(&creature, item, -i64::from(count))?,
            Event::Rolled { by, purpose, roll } => self.log_roll(by, purpose, roll)?,
            Event::FightStarted { order } => self.start_fight(order)?,
            Event::TurnEnded => self.end_turn()?,
            Event::FightEnded => *self.turns.get_mut() = Turns::default(),
            Event::Said { by, text } => self.add_line(LogLine::Said { by, text }),
            Event::PlayerNamed { player, name } => {
                self.names.insert(&player_entity(&player), name);
            }
            Event::MapDrawn { map } => self.draw_map(map)?,
            Event::WallSet { cell, wall } => self.map.get_mut().set_wall(cell, wall)?,
            Event::SensesSet {
                creature,
                darkvision,
                torch,
            } => {
                let creature = self.creature_mut(&creature)?;
                creature.darkvision = darkvision;
                creature.torch = torch;
            }
            Event::HiddenSet { creature, hidden } => self.set_hidden(&creature, hidden)?,
            Event::NoteSet { title, text } => self.set_note(&title, text),
            Event::SceneSet { scene } => self.map.get_mut().scene = Some(scene),
            Event::WallsSet { cells, wall } => self.map.get_mut().set_walls(cells, wall)?,
            Event::DoorAdded { cell } => self.map.get_mut().add_door(cell)?,
            Event::LightSet { cell, radius } => self.map.get_mut().set_light(cell, radius)?,
            Event::DaylightSet { daylight } => self.map.get_mut().daylight = daylight,
            Event::PlayerSet { creature, player } => self.set_player(&creature, player)?,
            Event::TitleSet { title } => *self.title.get_mut() = title,
            Event::SeatSet { player, seated } => {
                self.seats.insert(&seat_entity(&player), seated);
            }
            Event::Told { kind, by, outcomes } => self.tell(kind, by.as_deref(), outcomes)?,
        }
        Ok(())
    }

    fn upcasters(upcasters: &mut Upcasters) {
        upcast::register(upcasters);
    }
}

impl Snapshot for Tabletop {
    const SCHEMA_VERSION: u32 = 2;
    const FIXTURES: &[&str] = &[
        include_str!("fixture.jsonl"),
        include_str!("fog_fixture.jsonl"),
        include_str!("story_fixture.jsonl"),
    ];
}

impl Tabletop {
    fn add_creature(&mut self, id: &str, creature: Creature) -> Result<(), Refusal> {
        let replaced = self.creatures.insert(id, creature);
        if replaced.is_some() {
            return Err(creature_exists(id));
        }
        Ok(())
    }

    fn remove_creature(&mut self, id: &str) -> Result<(), Refusal> {
        if self.creatures.remove(id).is_none() {
            return Err(no_such_creature(id));
        }
        self.leave_fight(id);
        Ok(())
    }

    fn damage(&mut self, id: &str, amount: u32, by: Option<&str>) -> Result<(), Refusal> {
        self.check_attacker(by)?;

        let target = self.living_mut(id)?;
        target.hp = target.hp.saturating_sub(amount);
        Ok(())
    }

    fn heal(&mut self, id: &str, amount: u32) -> Result<(), Refusal> {
        let target = self.living_mut(id)?;
        target.hp = target.hp.saturating_add(amount).min(target.max_hp);
        Ok(())
    }

    fn kill(&mut self, id: &str, by: Option<&str>) -> Result<(), Refusal> {
        self.check_attacker(by)?;

        let victim = self.living_mut(id)?;
        victim.hp = 0;
        victim.dead = true;

        self.leave_fight(id);
        Ok(())
    }

    fn change_inventory(&mut self, id: &str, item: String, change: i64) -> Result<(), Refusal> {
        let inventory = &mut self.creature_mut(id)?.inventory;
        let held = inventory.get(&item).copied().unwrap_or(0);
        let Ok(count) = u32::try_from(i64::from(held) + change) else {
            return Err(Refusal::new(
                "NotEnough",
                format_args!("{} has {held} of {}", excerpt(id), excerpt(&item)),
            ));
        };

        if count == 0 {
            inventory.remove(&item);
        } else {
            inventory.insert(item, count);
        }
        Ok(())
    }

    fn log_roll(&mut self, by: String, purpose: String, roll: Roll) -> Result<(), Refusal> {
        if !roll.is_possible() {
            return Err(Refusal::new(
                "ImpossibleRoll",
                format_args!("dice of {} sides cannot fall like that", roll.sides),
            ));
        }

        self.add_line(LogLine::Rolled { by, purpose, roll });
        Ok(())
    }

    fn add_line(&mut self, line: LogLine) {
        self.log.get_mut().push(line);
        self.story.get_mut().count_line(Log::LINES);
    }

    /// The witnesses are worked out here and not in a decision, where all that sight depends on would
    /// become a premise of the command.
    fn tell(
        &mut self,
        kind: DeedKind,
        by: Option<&str>,
        outcomes: Vec<Outcome>,
    ) -> Result<(), Refusal> {
        let mut targets = Vec::new();
        for outcome in outcomes {
            targets.push(Target {
                figure: self.figure(&outcome.target)?,
                amount: outcome.amount,
                dies: outcome.dies,
            });
        }
        let by = by.map(|id| self.figure(id)).transpose()?;
        self.story.get_mut().tell(kind, by, targets);
        Ok(())
    }

    fn figure(&self, id: &str) -> Result<Figure, Refusal> {
        let creature = self.creature(id)?;
        Ok(Figure {
            name: creature.name.clone(),
            witnesses: witnesses(self, creature.into()),
        })
    }

    fn start_fight(&mut self, order: Vec<String>) -> Result<(), Refusal> {
        for id in &order {
            self.creature(id)?;
        }

        let distinct: BTreeSet<&String> = order.iter().collect();
        if order.is_empty() || distinct.len() < order.len() {
            return Err(Refusal::new(
                "InvalidOrder",
                "a fight needs creatures, each of them once",
            ));
        }

        *self.turns.get_mut() = Turns {
            order,
            current: 0,
            round: 1,
        };
        Ok(())
    }

    fn end_turn(&mut self) -> Result<(), Refusal> {
        if self.turns.get().active().is_none() {
            return Err(no_fight());
        }
        self.turns.get_mut().advance();
        Ok(())
    }

    fn leave_fight(&mut self, id: &str) {
        // `get_mut` records the turn order as changed, so it is called only if that is so.
        if self.turns.get().includes(id) {
            self.turns.get_mut().leave(id);
        }
    }

    fn draw_map(&mut self, map: Map) -> Result<(), Refusal> {
        let board = Board {
            scene: self.map.get().scene,
            ..map.into()
        };
        board.check()?;
        *self.map.get_mut() = board;
        Ok(())
    }

    fn set_player(&mut self, id: &str, player: Option<String>) -> Result<(), Refusal> {
        let creature = self.creature_mut(id)?;
        // Only the GM's monsters can hide.
        if player.is_some() {
            creature.hidden = false;
        }
        creature.player = player;
        Ok(())
    }

    fn set_hidden(&mut self, id: &str, hidden: bool) -> Result<(), Refusal> {
        let creature = self.creature_mut(id)?;
        if hidden && CreatureReader::from(&*creature).is_in_party() {
            return Err(Refusal::invalid("only the GM's monsters can hide"));
        }
        creature.hidden = hidden;
        Ok(())
    }

    fn set_note(&mut self, title: &str, text: String) {
        let entity = note_entity(title);
        if text.is_empty() {
            self.notes.remove(&entity);
        } else {
            self.notes.insert(&entity, text);
        }
    }

    /// An attacker must exist. Looking it up also lists it among the record's entities.
    fn check_attacker(&self, by: Option<&str>) -> Result<(), Refusal> {
        if let Some(id) = by {
            self.creature(id)?;
        }
        Ok(())
    }

    fn creature_mut(&mut self, id: &str) -> Result<&mut Creature, Refusal> {
        self.creatures
            .get_mut(id)
            .ok_or_else(|| no_such_creature(id))
    }

    fn living_mut(&mut self, id: &str) -> Result<&mut Creature, Refusal> {
        let creature = self.creature_mut(id)?;
        if creature.dead {
            return Err(dead(id));
        }
        Ok(creature)
    }
}
