//! What a player may ask for, and when.

use std::ops::RangeInclusive;

use roomlog::{Refusal, Sensitive};

use super::dealer::{Dealer, PASSED_CARDS};
use crate::cards::Card;
use crate::game::{Event, Line, Phase, Settings};

pub fn open(
    dealer: &mut Dealer,
    name: Sensitive<String>,
    settings: Settings,
) -> Result<(), Refusal> {
    if dealer.game.settings.target > 0 {
        return Err(Refusal::new("Opened", "the table is open already"));
    }
    check_range("the target score", settings.target, 1..=200)?;
    check_range("the seconds for a turn", settings.turn_seconds, 5..=600)?;
    dealer.emit(Event::Opened { settings })?;
    sit(dealer, name)
}

pub fn sit(dealer: &mut Dealer, name: Sensitive<String>) -> Result<(), Refusal> {
    check_range("the letters in a name", letters(&name), 1..=20)?;
    let actor = dealer.context.caller().actor.to_string();
    if dealer.game.seat_of(&actor).is_some() {
        return Ok(());
    }
    if dealer.game.phase() != Phase::Waiting || dealer.game.settings.target == 0 {
        return Err(Refusal::new("TableFull", "the table has no free seat"));
    }
    let name = dealer.context.personal(&actor, name)?;
    dealer.emit(Event::Seated { actor, name })
}

pub fn leave(dealer: &mut Dealer) -> Result<(), Refusal> {
    let seat = own_seat(dealer)?;
    if dealer.game.phase() != Phase::Waiting {
        return Err(Refusal::new("Begun", "the game has begun"));
    }
    dealer.emit(Event::Unseated { seat })
}

pub fn pass(dealer: &mut Dealer, mut cards: Vec<Card>) -> Result<(), Refusal> {
    let seat = own_seat(dealer)?;
    if dealer.game.phase() != Phase::Passing || dealer.game.has_passed(seat) {
        return Err(Refusal::new("NotNow", "you have no cards to pass now"));
    }
    cards.sort();
    cards.dedup();
    let hand = dealer.game.hand(seat);
    if cards.len() != PASSED_CARDS || !cards.iter().all(|card| hand.contains(card)) {
        return Err(Refusal::invalid("pass three cards of your own"));
    }
    dealer.emit(Event::PassChosen { seat, cards })
}

pub fn play(dealer: &mut Dealer, card: Card) -> Result<(), Refusal> {
    let seat = own_seat(dealer)?;
    let playable = dealer.game.playable(seat);
    if playable.is_empty() {
        return Err(Refusal::new("NotYourTurn", "it is not your turn"));
    }
    if !playable.contains(&card) {
        return Err(Refusal::new(
            "NotPlayable",
            "you may not play that card now",
        ));
    }
    let before = Some(dealer.context.savepoint());
    dealer.emit(Event::Played { seat, card, before })
}

pub fn ask_back(dealer: &mut Dealer) -> Result<(), Refusal> {
    let seat = own_seat(dealer)?;
    let is_theirs = dealer
        .game
        .last_move
        .get()
        .is_some_and(|last| last.seat == seat);
    if !is_theirs || dealer.game.vote.get().is_some() {
        return Err(Refusal::new("TooLate", "you have no card to ask back"));
    }
    dealer.emit(Event::Agreed { seat })
}

pub fn vote(dealer: &mut Dealer, agrees: bool) -> Result<(), Refusal> {
    let seat = own_seat(dealer)?;
    match dealer.game.vote.get() {
        None => Err(Refusal::new("NoVote", "there is nothing to vote on")),
        Some(_) if !agrees => dealer.emit(Event::VoteLost),
        Some(agreed) if agreed.contains(&seat) => Ok(()),
        Some(_) => dealer.emit(Event::Agreed { seat }),
    }
}

pub fn say(dealer: &mut Dealer, text: Sensitive<String>) -> Result<(), Refusal> {
    check_range("the letters in a message", letters(&text), 1..=300)?;
    let seat = dealer.game.seat(own_seat(dealer)?).clone();
    let line = Line {
        name: seat.name,
        text: dealer.context.personal(&seat.actor, text)?,
    };
    dealer.emit(Event::Said { line })
}

fn own_seat(dealer: &Dealer) -> Result<u8, Refusal> {
    let seat = dealer.game.seat_of(&dealer.context.caller().actor);
    seat.ok_or_else(|| Refusal::new("Forbidden", "you have no seat at this table"))
}

/// Spaces alone count as none.
fn letters(text: &Sensitive<String>) -> u32 {
    if text.0.trim().is_empty() {
        return 0;
    }
    text.0.chars().count() as u32
}

fn check_range(what: &str, number: u32, allowed: RangeInclusive<u32>) -> Result<(), Refusal> {
    if allowed.contains(&number) {
        return Ok(());
    }
    let (least, most) = allowed.into_inner();
    Err(Refusal::invalid(format_args!(
        "{what} must be from {least} to {most}"
    )))
}
