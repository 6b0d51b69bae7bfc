use std::collections::{BTreeMap, BTreeSet};

use roomlog::store::text::excerpt;
use roomlog::{Fold, Refusal, Snapshot, Upcasters};

use super::state::NOTE;
use super::{Creature, Event, LogLine, Tabletop, Turns, upcast};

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
                let (conditions, inventory) = (BTreeSet::new(), BTreeMap::new());
                let added = Creature {
                    name,
                    side,
                    player,
                    hp: max_hp,
                    max_hp,
                    armour,
                    cell,
                    dead: false,
                    conditions,
                    inventory,
                    hidden: false,
                    darkvision: 0,
                    torch: 0,
                };
                if self.creatures.insert(&creature, added).is_some() {
                    return Err(creature_exists(&creature));
                }
            }
            Event::CreatureRemoved { creature } => {
                self.creatures
                    .remove(&creature)
                    .ok_or_else(|| no_such_creature(&creature))?;
                self.leave_fight(&creature);
            }
            Event::Moved { creature, to } => self.creature_mut(&creature)?.cell = to,
            Event::Damaged {
                target, amount, by, ..
            } => {
                by.iter().try_for_each(|by| self.creature(by).map(drop))?;
                let target = self.living_mut(&target)?;
                target.hp = target.hp.saturating_sub(amount);
            }
            Event::Healed { target, amount } => {
                let target = self.living_mut(&target)?;
                target.hp = target.hp.saturating_add(amount).min(target.max_hp);
            }
            Event::Died { creature, by } => {
                by.iter().try_for_each(|by| self.creature(by).map(drop))?;
                let dying = self.living_mut(&creature)?;
                (dying.hp, dying.dead) = (0, true);
                self.leave_fight(&creature);
            }
            Event::ConditionAdded {
                creature,
                condition,
            } => _ = self.creature_mut(&creature)?.conditions.insert(condition),
            Event::ConditionRemoved {
                creature,
                condition,
            } => _ = self.creature_mut(&creature)?.conditions.remove(&condition),
            Event::ItemGained {
                creature,
                item,
                count,
            } => self.change_stock(&creature, item, count.into())?,
            Event::ItemLost {
                creature,
                item,
                count,
            } => self.change_stock(&creature, item, -i64::from(count))?,
            Event::Rolled { by, purpose, roll } => {
                if roll.faces.is_empty()
                    || roll
                        .faces
                        .iter()
                        .any(|face| !(1..=roll.sides).contains(face))
                {
                    return Err(Refusal::new(
                        "ImpossibleRoll",
                        format_args!("dice of {} sides cannot fall like that", roll.sides),
                    ));
                }
                self.log
                    .get_mut()
                    .push(LogLine::Rolled { by, purpose, roll });
            }
            Event::FightStarted { order } => {
                order
                    .iter()
                    .try_for_each(|creature| self.creature(creature).map(drop))?;
                if order.is_empty() || order.iter().collect::<BTreeSet<_>>().len() < order.len() {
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
            }
            Event::TurnEnded if self.turns.get().active().is_none() => {
                return Err(no_fight());
            }
            Event::TurnEnded => self.turns.get_mut().advance(),
            Event::FightEnded => *self.turns.get_mut() = Turns::default(),
            Event::PlayerNamed { player, name } => {
                _ = self.names.insert(&format!("@{player}"), name)
            }
            Event::MapDrawn { map } => map.check().map(|()| *self.map.get_mut() = map)?,
            Event::WallSet { cell, wall } => {
                let map = self.map.get_mut();
                map.check_cell(cell)?;
                _ = if wall {
                    map.walls.insert(cell)
                } else {
                    map.walls.remove(&cell)
                };
            }
            Event::SensesSet {
                creature,
                darkvision,
                torch,
            } => {
                let creature = self.creature_mut(&creature)?;
                (creature.darkvision, creature.torch) = (darkvision, torch);
            }
            Event::HiddenSet { creature, hidden } => match self.creature_mut(&creature)? {
                member if hidden && member.is_in_party() => {
                    return Err(Refusal::invalid("only the GM's monsters can hide"));
                }
                monster => monster.hidden = hidden,
            },
            Event::NoteSet { title, text } if text.is_empty() => {
                _ = self.notes.remove(&format!("{NOTE}{title}"))
            }
            Event::NoteSet { title, text } => {
                _ = self.notes.insert(&format!("{NOTE}{title}"), text)
            }
            Event::Said { by, text } => self.log.get_mut().push(LogLine::Said { by, text }),
        }
        Ok(())
    }

    fn upcasters(upcasters: &mut Upcasters) {
        upcast::register(upcasters);
    }
}

impl Snapshot for Tabletop {
    const SCHEMA_VERSION: u32 = 1;
    const FIXTURES: &[&str] = &[
        include_str!("fixture.jsonl"),
        include_str!("fog_fixture.jsonl"),
    ];
}

impl Tabletop {
    /// The creature with this id.
    pub fn creature(&self, id: &str) -> Result<&Creature, Refusal> {
        self.creatures.get(id).ok_or_else(|| no_such_creature(id))
    }

    fn creature_mut(&mut self, id: &str) -> Result<&mut Creature, Refusal> {
        self.creatures
            .get_mut(id)
            .ok_or_else(|| no_such_creature(id))
    }

    fn living_mut(&mut self, id: &str) -> Result<&mut Creature, Refusal> {
        let creature = self.creature_mut(id)?;
        if creature.dead {
            Err(dead(id))
        } else {
            Ok(creature)
        }
    }

    fn leave_fight(&mut self, id: &str) {
        if self.turns.get().order.iter().any(|fighter| fighter == id) {
            self.turns.get_mut().leave(id);
        }
    }

    fn change_stock(&mut self, id: &str, item: String, change: i64) -> Result<(), Refusal> {
        let inventory = &mut self.creature_mut(id)?.inventory;
        let held = inventory.get(&item).copied().unwrap_or(0);
        match u32::try_from(i64::from(held) + change) {
            Ok(0) => _ = inventory.remove(&item),
            Ok(count) => _ = inventory.insert(item, count),
            Err(_) => {
                return Err(Refusal::new(
                    "NotEnough",
                    format_args!("{} has {held} of {}", excerpt(id), excerpt(&item)),
                ));
            }
        }
        Ok(())
    }
}

pub(super) fn no_such_creature(id: &str) -> Refusal {
    Refusal::new(
        "NoSuchCreature",
        format_args!("there is no creature {}", excerpt(id)),
    )
}

pub(super) fn creature_exists(id: &str) -> Refusal {
    Refusal::new(
        "CreatureExists",
        format_args!("{} is on the table already", excerpt(id)),
    )
}

pub(super) fn dead(id: &str) -> Refusal {
    Refusal::new("Dead", format_args!("{} is dead", excerpt(id)))
}

pub(super) fn no_fight() -> Refusal {
    Refusal::new("NoFight", "there is no fight")
}
