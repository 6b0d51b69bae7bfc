//! Deciding. Each command reads only the fields that it needs, because they become its premises.

mod campaign;
mod carrying;
mod chat;
mod combat;
mod conditions;
mod decision;
mod limits;
mod macros;
mod notes;
mod roster;
mod scene;
mod turns;

use roomlog::disclosure::{Loss, Sight};
use roomlog::{Admission, Caller, Context, Declared, DocumentAccess, Refusal, Rules};

use self::decision::Decision;
use self::roster::NewCreature;
use super::command::Command;
use super::event::Event;
use super::sight::party_sight;
use super::state::Tabletop;

impl Rules for Tabletop {
    type Command = Command;
    type View = Declared;

    const CREATE_COMMANDS: &[&str] = &["SetTitle"];
    const JOIN_COMMANDS: &[&str] = &["Join"];

    fn decide(&self, command: Command, context: &mut Context<Self>) -> Result<Vec<Event>, Refusal> {
        if campaign::is_dismissed(self, context.caller()) {
            return Err(Refusal::new("Forbidden", "the GM has dismissed you"));
        }
        let mut decision = Decision::new(self, context);
        dispatch(&mut decision, command)?;
        decision.into_events()
    }

    fn admit(&self, visitor: &Caller) -> Admission {
        if campaign::has_seat(self, &visitor.actor) {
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

    fn scene(&self) -> u64 {
        self.map.get().scene.unwrap_or(0)
    }

    fn document(&self, name: &str, caller: &Caller) -> DocumentAccess {
        if campaign::is_dismissed(self, caller) {
            return DocumentAccess::No;
        }
        DocumentAccess::usual(name, caller)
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
        Command::SetPlayer { creature, player } => roster::set_player(decision, creature, player),
        Command::GiveItem {
            creature,
            item,
            count,
        } => roster::give_item(decision, creature, item, count),

        Command::DrawMap { map } => scene::draw_map(decision, map),
        Command::SetWall { cell, wall } => scene::set_wall(decision, cell, wall),
        Command::SetWalls { cells, wall } => scene::set_walls(decision, cells, wall),
        Command::AddDoor { cell } => scene::add_door(decision, cell),
        Command::OpenDoor { by, cell, open } => {
            scene::open_door(decision, by.as_deref(), cell, open)
        }
        Command::SetLight { cell, radius } => scene::set_light(decision, cell, radius),
        Command::SetDaylight { daylight } => scene::set_daylight(decision, daylight),
        Command::SetSenses {
            creature,
            darkvision,
            torch,
        } => scene::set_senses(decision, creature, darkvision, torch),
        Command::SetHidden { creature, hidden } => scene::set_hidden(decision, creature, hidden),
        Command::Move { creature, to } => scene::move_creature(decision, creature, to),

        Command::SetNote { title, text } => notes::set(decision, title, text),
        Command::SaveNote { title, text, was } => notes::save(decision, title, text, was),

        Command::SetTitle { title } => campaign::set_title(decision, title),
        Command::Join { name } => campaign::join(decision, name),
        Command::Dismiss { player } => campaign::dismiss(decision, player),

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
