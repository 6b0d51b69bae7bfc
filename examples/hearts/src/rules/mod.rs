//! What the host asks of the game.

mod dealer;
mod players;

use std::time::Duration;

use roomlog::serde_json::{Value, json};
use roomlog::{
    Admission, Caller, Context, Declared, OnPresence, Refusal, Review, Rules, Sensitive,
};

use self::dealer::Dealer;
use crate::cards::Card;
use crate::game::{Event, Hearts, Phase, Settings};

/// Long enough to reload the page.
pub const STAND_IN_AFTER: Duration = Duration::from_secs(15);

/// Long enough to go and send an invitation from a phone.
pub const UNSEAT_AFTER: Duration = Duration::from_secs(120);

#[roomlog::data]
pub enum Command {
    /// Opens a table, and sits down at it.
    Open {
        name: Sensitive<String>,
        settings: Settings,
    },
    Sit {
        name: Sensitive<String>,
    },
    /// Gets up from a table whose game has not begun.
    Leave,
    Pass {
        cards: Vec<Card>,
    },
    Play {
        card: Card,
    },
    /// Asks to have one's last card back.
    AskBack,
    Vote {
        agrees: bool,
    },
    Say {
        text: Sensitive<String>,
    },
    /// The host's: the clock has run out.
    TimeOut,
    /// The host's: a player has been away for long, or is back.
    SetAway {
        actor: String,
        is_away: bool,
    },
}

impl Rules for Hearts {
    type Command = Command;
    type View = Declared;
    const CREATE_COMMANDS: &[&str] = &["Open"];
    const JOIN_COMMANDS: &[&str] = &["Sit"];

    fn decide(&self, command: Command, context: &mut Context<Self>) -> Result<Vec<Event>, Refusal> {
        let mut dealer = Dealer::new(self, context);
        match command {
            Command::Open { name, settings } => players::open(&mut dealer, name, settings)?,
            Command::Sit { name } => players::sit(&mut dealer, name)?,
            Command::Leave => players::leave(&mut dealer)?,
            Command::Pass { cards } => players::pass(&mut dealer, cards)?,
            Command::Play { card } => players::play(&mut dealer, card)?,
            Command::AskBack => players::ask_back(&mut dealer)?,
            Command::Vote { agrees } => players::vote(&mut dealer, agrees)?,
            Command::Say { text } => players::say(&mut dealer, text)?,
            Command::TimeOut => dealer.time_out()?,
            Command::SetAway { actor, is_away } => dealer.set_away(&actor, is_away)?,
        }
        dealer.finish()
    }

    fn admit(&self, visitor: &Caller) -> Admission {
        if self.seat_of(&visitor.actor).is_some() {
            Admission::Play
        } else if self.settings.private || self.seats.get().is_empty() {
            Admission::No
        } else {
            Admission::Watch
        }
    }

    fn listing(&self) -> Option<Value> {
        let seats = self.seats.get();
        if self.settings.private || self.phase() != Phase::Waiting {
            return None;
        }
        Some(json!({
            "host": seats.first()?.name,
            "players": seats.len(),
            "target": self.settings.target,
            "turn_seconds": self.settings.turn_seconds,
        }))
    }

    fn on_presence(&self) -> Vec<OnPresence<Command>> {
        let patience = match self.phase() {
            Phase::Waiting => UNSEAT_AFTER,
            Phase::Passing | Phase::Playing => STAND_IN_AFTER,
            Phase::Over => return Vec::new(),
        };

        let mut waiting = Vec::new();
        for seat in self.seats.get() {
            let command = Command::SetAway {
                actor: seat.actor.clone(),
                is_away: !seat.has_stand_in,
            };
            waiting.push(if seat.has_stand_in {
                OnPresence::here(&seat.actor, command)
            } else {
                OnPresence::gone(&seat.actor, patience, command)
            });
        }
        waiting
    }

    /// A take-back is of cards. The chat stays, and so does who is away.
    fn carry_over(&self, abandoned: &Self) -> Vec<Event> {
        let mut events = Vec::new();
        for line in abandoned.chat.get() {
            if !self.chat.get().contains(line) {
                events.push(Event::Said { line: line.clone() });
            }
        }
        for now in abandoned.seats.get() {
            if let Some(seat) = self.seat_of(&now.actor)
                && self.seat(seat).has_stand_in != now.has_stand_in
            {
                let stands_in = now.has_stand_in;
                events.push(Event::StandInSet { seat, stands_in });
            }
        }
        events
    }

    fn review(&self, caller: &Caller) -> Review {
        if self.phase() == Phase::Over && self.seat_of(&caller.actor).is_some() {
            Review::Full
        } else {
            Review::No
        }
    }
}
