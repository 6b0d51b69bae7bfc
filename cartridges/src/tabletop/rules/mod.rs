//! Deciding. Each command reads only the entities that it needs, because they become its premises.

mod combat;
mod conditions;
mod decision;
mod limits;
mod macros;
mod roster;
mod scene;
mod turns;

use roomlog::disclosure::{Loss, Sight};
use roomlog::{Context, Refusal, Rules};

use self::decision::Decision;
use super::{Command, Event, Tabletop, View};

impl Rules for Tabletop {
    type Command = Command;
    type View = View;

    fn decide(&self, command: Command, context: &mut Context<Self>) -> Result<Vec<Event>, Refusal> {
        let mut decision = Decision {
            table: self,
            context,
            events: Vec::new(),
            visible: Default::default(),
        };
        decision.run(command)?;
        Ok(decision.events)
    }

    fn view(&self, viewer: &roomlog::Viewer) -> View {
        View::of(self, viewer)
    }

    fn sight(&self) -> Option<Sight> {
        self.party_sight()
    }

    fn describe_loss(loss: Option<Loss>) -> &'static str {
        match loss {
            Some(Loss::SpecialSenses) => {
                "An unnatural gloom gathers, which even darkvision cannot pierce."
            }
            Some(Loss::Distance) => "A haze settles over whatever is far away.",
            Some(Loss::Both) => {
                "Gloom and haze close in: darkvision fails, and the distance blurs."
            }
            None => "The air clears.",
        }
    }
}

impl Decision<'_, '_> {
    fn run(&mut self, command: Command) -> Result<(), Refusal> {
        match command {
            Command::AddCreature {
                creature,
                name,
                side,
                player,
                max_hp,
                armour,
                cell,
                hidden,
            } => {
                self.check_newcomer(&creature, &name, player.as_deref(), max_hp, armour)?;
                let hide = hidden.then(|| Event::HiddenSet {
                    creature: creature.clone(),
                    hidden,
                });
                self.events.push(Event::CreatureAdded {
                    creature,
                    name,
                    side,
                    player,
                    max_hp,
                    armour,
                    cell,
                });
                self.events.extend(hide);
            }
            Command::DrawMap { map } => self.draw_map(map)?,
            Command::SetWall { cell, wall } => self.set_wall(cell, wall)?,
            Command::SetSenses {
                creature,
                darkvision,
                torch,
            } => self.set_senses(creature, darkvision, torch)?,
            Command::SetHidden { creature, hidden } => self.set_hidden(creature, hidden)?,
            Command::SetNote { title, text } => self.set_note(title, text)?,
            Command::RemoveCreature { creature } => self.remove_creature(creature)?,
            Command::GiveItem {
                creature,
                item,
                count,
            } => self.give_item(creature, item, count)?,
            Command::StartFight { creatures } => self.start_fight(creatures)?,
            Command::EndFight => self.end_fight()?,
            Command::EndTurn => self.end_turn()?,
            Command::Move { creature, to } => self.move_creature(creature, to)?,
            Command::Attack {
                by,
                target,
                bonus,
                damage,
            } => self.attack(&by, &target, bonus, damage)?,
            Command::Heal { by, target, dice } => self.heal(by.as_deref(), target, dice)?,
            Command::AddCondition {
                by,
                target,
                condition,
                seconds,
            } => self.add_condition(by.as_deref(), target, condition, seconds)?,
            Command::RemoveCondition {
                by,
                target,
                condition,
            } => self.remove_condition(by.as_deref(), target, condition)?,
            Command::Roll { purpose, dice } => {
                limits::label("purpose", &purpose)?;
                self.roll(&purpose, dice)?;
            }
            Command::Say { text } => {
                limits::within(
                    "the characters in a message",
                    text.0.chars().count(),
                    limits::CHAT_CHARACTERS,
                )?;
                let by = self.context.caller().actor.to_string();
                self.events.push(Event::Said {
                    text: self.context.personal(&by, text)?,
                    by,
                });
            }
            Command::SetName { name } => {
                limits::label("name", &name.0)?;
                let player = self.context.caller().actor.to_string();
                self.events.push(Event::PlayerNamed {
                    name: self.context.personal(&player, name)?,
                    player,
                });
            }
            Command::Finish {
                by,
                target,
                at_most_hp,
            } => self.finish(&by, &target, at_most_hp)?,
            Command::Blast {
                by,
                centre,
                radius,
                damage,
            } => self.blast(&by, centre, radius, damage)?,
        }
        Ok(())
    }
}
