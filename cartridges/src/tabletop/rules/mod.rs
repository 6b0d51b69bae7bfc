//! Deciding. Each command reads only the fields that it needs, because they become its premises.

mod carrying;
mod chat;
mod combat;
mod conditions;
mod decision;
mod limits;
mod macros;
mod roster;
mod scene;
mod turns;

use roomlog::disclosure::{Loss, Sight};
use roomlog::{Admission, Caller, Context, Declared, Refusal, Rules};

use self::decision::Decision;
use self::roster::NewCreature;
use super::command::Command;
use super::event::Event;
use super::sight::party_sight;
use super::state::Tabletop;

impl Rules for Tabletop {
    type Command = Command;
    type View = Declared;

    fn decide(&self, command: Command, context: &mut Context<Self>) -> Result<Vec<Event>, Refusal> {
        let mut decision = Decision::new(self, context);
        dispatch(&mut decision, command)?;
        Ok(decision.into_events())
    }

    /// A guest or a sign-in service's user comes in once the GM has given them a creature.
    fn admit(&self, visitor: &Caller) -> Admission {
        let mut creatures = self.creatures.scan();
        if creatures.any(|(_, creature)| creature.is_played_by(&visitor.actor)) {
            Admission::Play
        } else {
            Admission::No
        }
    }

    fn carry_over(&self, abandoned: &Self) -> Vec<Event> {
        carrying::carry_over(self, abandoned)
    }

    fn sight(&self) -> Option<Sight> {
        party_sight(self)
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

fn dispatch(decision: &mut Decision, command: Command) -> Result<(), Refusal> {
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
            let new = NewCreature {
                id: creature,
                name,
                side,
                player,
                max_hp,
                armour,
                cell,
                hidden,
            };
            roster::add_creature(decision, new)
        }
        Command::RemoveCreature { creature } => roster::remove_creature(decision, creature),
        Command::GiveItem {
            creature,
            item,
            count,
        } => roster::give_item(decision, creature, item, count),

        Command::DrawMap { map } => scene::draw_map(decision, map),
        Command::SetWall { cell, wall } => scene::set_wall(decision, cell, wall),
        Command::SetSenses {
            creature,
            darkvision,
            torch,
        } => scene::set_senses(decision, creature, darkvision, torch),
        Command::SetHidden { creature, hidden } => scene::set_hidden(decision, creature, hidden),
        Command::SetNote { title, text } => scene::set_note(decision, title, text),
        Command::Move { creature, to } => scene::move_creature(decision, creature, to),

        Command::StartFight { creatures } => turns::start_fight(decision, creatures),
        Command::EndFight => turns::end_fight(decision),
        Command::EndTurn => turns::end_turn(decision),

        Command::Attack {
            by,
            target,
            bonus,
            damage,
        } => combat::attack(decision, &by, &target, bonus, damage),
        Command::Heal { by, target, dice } => combat::heal(decision, by.as_deref(), target, dice),

        Command::AddCondition {
            by,
            target,
            condition,
            seconds,
        } => conditions::add(decision, by.as_deref(), target, condition, seconds),
        Command::RemoveCondition {
            by,
            target,
            condition,
        } => conditions::remove(decision, by.as_deref(), target, condition),

        Command::Roll { purpose, dice } => chat::roll(decision, &purpose, dice),
        Command::Say { text } => chat::say(decision, text),
        Command::SetName { name } => chat::set_name(decision, name),

        Command::Finish {
            by,
            target,
            at_most_hp,
        } => macros::finish(decision, &by, &target, at_most_hp),
        Command::Blast {
            by,
            centre,
            radius,
            damage,
        } => macros::blast(decision, &by, centre, radius, damage),
    }
}
