//! The campaign's name, and who has a seat at its table.

use roomlog::store::check_name;
use roomlog::{Caller, Refusal, Sensitive};

use super::chat::set_name;
use super::decision::Decision;
use super::limits::{MOST_SEATS, check_label};
use crate::tabletop::event::Event;
use crate::tabletop::state::{Tabletop, seat_entity};

pub fn set_title(decision: &mut Decision, title: String) -> Result<(), Refusal> {
    decision.caller().must_be_gm()?;
    check_label("title", &title)?;
    decision.emit(Event::TitleSet { title });
    Ok(())
}

pub fn join(decision: &mut Decision, name: Sensitive<String>) -> Result<(), Refusal> {
    let player = decision.caller().actor.to_string();
    let seats = &decision.state.seats;
    if !seats.contains(&seat_entity(&player)) {
        if seats.len() >= MOST_SEATS {
            return Err(Refusal::new("TableFull", "the table has no seat left"));
        }
        decision.emit(Event::SeatSet {
            player,
            seated: true,
        });
    }
    set_name(decision, name)
}

pub fn dismiss(decision: &mut Decision, player: String) -> Result<(), Refusal> {
    decision.caller().must_be_gm()?;
    check_name("player", &player)?;

    for (id, creature) in decision.state.creatures.scan() {
        if creature.is_played_by(&player) {
            decision.emit(Event::PlayerSet {
                creature: id.into(),
                player: None,
            });
        }
    }
    decision.emit(Event::SeatSet {
        player,
        seated: false,
    });
    Ok(())
}

/// Those who have joined, or whom the GM has given a creature. A checkout may give a dismissed
/// player their creature back, and they stay out.
pub fn has_seat(table: &Tabletop, actor: &str) -> bool {
    if let Some(seated) = table.seats.get(&seat_entity(actor)) {
        return *seated;
    }
    let mut creatures = table.creatures.scan();
    creatures.any(|(_, creature)| creature.is_played_by(actor))
}

/// A player whose token needs no admission can still watch, and nothing more.
pub fn is_dismissed(table: &Tabletop, caller: &Caller) -> bool {
    !caller.is_gm() && table.seats.get(&seat_entity(&caller.actor)) == Some(&false)
}
