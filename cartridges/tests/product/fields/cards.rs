//! A card game with secrets, once with a declared view and once with a hand-written one.

use std::collections::BTreeMap;
use std::time::Duration;

use roomlog::serde_json::{Value, json};
use roomlog::{
    Caller, Context, Declared, Entities, Fold, Personal, Refusal, Rules, Sensitive, Snapshot,
    Viewer, Watched,
};

use super::random::Random;

/// Dan is a GM who sits at the table.
pub const SEATS: [&str; 4] = ["ann", "bob", "cat", "dan"];

pub fn caller(actor: &str) -> Caller {
    match actor {
        "dan" => Caller::gm(actor),
        _ => Caller::player(actor),
    }
}

#[roomlog::state]
#[derive(Default)]
pub struct Cards {
    #[visible(everyone)]
    seats: Entities<Seat>,
    /// By team.
    #[visible(each, when = is_in_team)]
    signals: Entities<u32>,
    #[visible(each, owner = holder)]
    envelopes: Entities<Envelope>,
    #[visible(when = Cards::shows_deck, else = |deck| deck.get().len())]
    deck: Watched<Vec<u8>>,
    #[visible(everyone)]
    pile: Watched<Vec<u8>>,
    #[visible(everyone)]
    chat: Watched<Vec<Personal<String>>>,
    #[visible(everyone)]
    is_showdown: bool,
    flaw: Watched<Option<Flaw>>,
}

#[roomlog::state(reader)]
pub struct Seat {
    #[visible(owner, when = is_showdown, else = Vec::len)]
    hand: Vec<u8>,
    #[visible(everyone)]
    team: String,
    #[visible(everyone)]
    bet: u32,
}

#[roomlog::state(public)]
pub struct Envelope {
    holder: String,
    code: u32,
}

/// A leak that is planted in the game.
#[roomlog::state]
#[derive(Copy, PartialEq, Eq)]
pub enum Flaw {
    /// The deck is face up while anyone has bet.
    Mark,
    /// A refusal names the top card.
    Refusal,
    /// A macro's events hold a hidden card, so it is void if that changes.
    Batch,
    /// GMs see the deck until all are seated, which only a preview can show.
    Preview,
}

fn is_in_team(_: &u32, viewer: &Viewer) -> bool {
    let seat = viewer.state::<Cards>().seats.get(&viewer.actor);
    seat.is_some_and(|seat| viewer.key() == Some(&seat.team))
}

fn is_showdown(_: &Seat, viewer: &Viewer) -> bool {
    viewer.state::<Cards>().is_showdown
}

#[roomlog::data]
#[derive(PartialEq)]
pub enum Event {
    Flawed {
        flaw: Flaw,
    },
    Stacked {
        deck: Vec<u8>,
    },
    Seated {
        actor: String,
        team: String,
        hand: Vec<u8>,
    },
    HandSet {
        actor: String,
        hand: Vec<u8>,
    },
    Joined {
        actor: String,
        team: String,
    },
    Played {
        card: u8,
    },
    Bet {
        actor: String,
        bet: u32,
        against: Option<u8>,
    },
    Signalled {
        team: String,
        signal: u32,
    },
    Sealed {
        envelope: String,
        holder: String,
        code: u32,
    },
    Opened {
        envelope: String,
    },
    Said {
        text: Personal<String>,
    },
    ShowdownSet {
        is_on: bool,
    },
}

#[roomlog::data]
pub enum Command {
    Draw {
        from_bottom: bool,
    },
    /// Swaps the top card with the one at this depth.
    Shuffle {
        depth: u8,
    },
    /// Moves the first card of one's hand to its end.
    Rearrange,
    Play {
        card: u8,
    },
    Pass {
        to: String,
    },
    Bet {
        bet: u32,
    },
    /// Changes nothing.
    Check,
    /// A macro: outbids a player who holds cards, by a die.
    Raise {
        over: String,
    },
    Signal {
        signal: u32,
    },
    Join {
        team: String,
    },
    Seal {
        envelope: String,
        holder: String,
        code: u32,
    },
    Open {
        envelope: String,
    },
    Say {
        text: Sensitive<String>,
    },
    Showdown {
        is_on: bool,
    },
}

impl Cards {
    fn has(&self, flaw: Flaw) -> bool {
        *self.flaw.get() == Some(flaw)
    }

    fn shows_deck(&self, viewer: &Viewer) -> bool {
        let has_bets = || self.seats.iter().any(|(_, seat)| seat.bet > 0);
        (self.has(Flaw::Mark) && has_bets())
            || (self.has(Flaw::Preview) && viewer.is_gm() && self.seats.len() < SEATS.len())
    }

    fn seat(&self, actor: &str) -> Result<SeatReader<'_>, Refusal> {
        self.seats
            .read(actor)
            .ok_or_else(|| Refusal::new("NoSeat", actor))
    }

    fn seat_mut(&mut self, actor: &str) -> Result<&mut Seat, Refusal> {
        self.seats
            .get_mut(actor)
            .ok_or_else(|| Refusal::new("NoSeat", actor))
    }

    fn not_held(&self) -> Refusal {
        if self.has(Flaw::Refusal) {
            return Refusal::new(
                "NotHeld",
                format!("you would draw {:?}", self.deck.get().first()),
            );
        }
        Refusal::new("NotHeld", "you do not hold that")
    }

    fn rule<C: Rules>(
        &self,
        command: Command,
        context: &mut Context<C>,
    ) -> Result<Vec<Event>, Refusal> {
        let actor = context.caller().actor.to_string();
        let own_hand = || self.seat(&actor).map(|seat| seat.hand().clone());
        let hand_set = |actor: &str, hand| Event::HandSet {
            actor: actor.into(),
            hand,
        };

        Ok(match command {
            Command::Draw { from_bottom } => {
                let mut deck = self.deck.get().clone();
                let last = deck.len().checked_sub(1).ok_or("the deck is empty")?;
                let mut hand = own_hand()?;
                hand.push(deck.remove(if from_bottom { last } else { 0 }));
                vec![Event::Stacked { deck }, hand_set(&actor, hand)]
            }
            Command::Shuffle { depth } => {
                let mut deck = self.deck.get().clone();
                if deck.len() <= depth.into() {
                    return Err("the deck is too thin".into());
                }
                deck.swap(0, depth.into());
                vec![Event::Stacked { deck }]
            }
            Command::Rearrange => {
                let mut hand = own_hand()?;
                if !hand.is_empty() {
                    hand.rotate_left(1);
                }
                vec![hand_set(&actor, hand)]
            }
            Command::Play { card } => {
                let mut hand = own_hand()?;
                let place = hand.iter().position(|held| *held == card);
                hand.remove(place.ok_or_else(|| self.not_held())?);
                vec![hand_set(&actor, hand), Event::Played { card }]
            }
            Command::Pass { to } => {
                let mut hand = own_hand()?;
                let mut theirs = self.seat(&to)?.hand().clone();
                theirs.push(hand.pop().ok_or_else(|| self.not_held())?);
                vec![hand_set(&actor, hand), hand_set(&to, theirs)]
            }
            Command::Bet { bet } => vec![Event::Bet {
                actor,
                bet,
                against: None,
            }],
            Command::Check => Vec::new(),
            Command::Raise { over } => {
                let rival = self.seat(&over)?;
                let first = *rival.hand().first().ok_or("they have no cards")?;
                let bet = rival.bet() + context.roll(6);
                let against = self.has(Flaw::Batch).then_some(first);
                context.defer(Duration::ZERO);
                vec![Event::Bet {
                    actor,
                    bet,
                    against,
                }]
            }
            Command::Signal { signal } => {
                let team = self.seat(&actor)?.team().clone();
                vec![Event::Signalled { team, signal }]
            }
            Command::Join { team } => vec![Event::Joined { actor, team }],
            Command::Seal {
                envelope,
                holder,
                code,
            } => vec![Event::Sealed {
                envelope,
                holder,
                code,
            }],
            Command::Open { envelope } => {
                let found = self.envelopes.get(&envelope);
                if found.is_none_or(|found| found.holder != actor) {
                    return Err(Refusal::new("NoSuchEnvelope", envelope));
                }
                vec![Event::Opened { envelope }]
            }
            Command::Say { text } => vec![Event::Said {
                text: context.personal(&actor, text)?,
            }],
            Command::Showdown { is_on } => vec![Event::ShowdownSet { is_on }],
        })
    }
}

impl Fold for Cards {
    const NAME: &str = "cards";
    type Event = Event;

    fn apply(&mut self, event: Event) -> Result<(), Refusal> {
        match event {
            Event::Flawed { flaw } => *self.flaw.get_mut() = Some(flaw),
            Event::Stacked { deck } => *self.deck.get_mut() = deck,
            Event::Seated { actor, team, hand } => {
                self.seats.insert(&actor, Seat { hand, team, bet: 0 });
            }
            Event::HandSet { actor, hand } => self.seat_mut(&actor)?.hand = hand,
            Event::Joined { actor, team } => self.seat_mut(&actor)?.team = team,
            Event::Played { card } => self.pile.get_mut().push(card),
            Event::Bet { actor, bet, .. } => self.seat_mut(&actor)?.bet = bet,
            Event::Signalled { team, signal } => {
                self.signals.insert(&team, signal);
            }
            Event::Sealed {
                envelope,
                holder,
                code,
            } => {
                self.envelopes.insert(&envelope, Envelope { holder, code });
            }
            Event::Opened { envelope } => {
                self.envelopes.remove(&envelope);
            }
            Event::Said { text } => self.chat.get_mut().push(text),
            Event::ShowdownSet { is_on } => self.is_showdown = is_on,
        }
        Ok(())
    }
}

impl Snapshot for Cards {
    const SCHEMA_VERSION: u32 = 1;
}

impl Rules for Cards {
    type Command = Command;
    type View = Declared;

    fn decide(&self, command: Command, context: &mut Context<Self>) -> Result<Vec<Event>, Refusal> {
        self.rule(command, context)
    }
}

#[roomlog::state]
#[derive(Default)]
pub struct CardsByHand(Cards);

impl Fold for CardsByHand {
    const NAME: &str = "cards-by-hand";
    type Event = Event;

    fn apply(&mut self, event: Event) -> Result<(), Refusal> {
        self.0.apply(event)
    }
}

impl Snapshot for CardsByHand {
    const SCHEMA_VERSION: u32 = 1;
}

impl Rules for CardsByHand {
    type Command = Command;
    type View = Value;

    fn decide(&self, command: Command, context: &mut Context<Self>) -> Result<Vec<Event>, Refusal> {
        self.0.rule(command, context)
    }

    fn view(&self, viewer: &Viewer) -> Value {
        let cards = &self.0;
        let face = |cards: &[u8], is_up| {
            if is_up {
                json!(cards)
            } else {
                json!(cards.len())
            }
        };

        let mut seats = BTreeMap::new();
        for (actor, seat) in cards.seats.iter() {
            let hand = face(&seat.hand, cards.is_showdown || actor == viewer.actor);
            seats.insert(
                actor,
                json!({ "hand": hand, "team": seat.team, "bet": seat.bet }),
            );
        }
        let team = cards.seats.get(&viewer.actor).map(|seat| &*seat.team);
        let signals = cards.signals.iter().filter(|(of, _)| Some(*of) == team);
        let envelopes = cards
            .envelopes
            .iter()
            .filter(|(_, one)| one.holder == viewer.actor);
        json!({
            "seats": seats,
            "signals": signals.collect::<BTreeMap<_, _>>(),
            "envelopes": envelopes.collect::<BTreeMap<_, _>>(),
            "deck": face(cards.deck.get(), cards.shows_deck(viewer)),
            "pile": cards.pile,
            "chat": cards.chat,
            "is_showdown": cards.is_showdown,
        })
    }
}

/// Ann and Cat play against Bob and Dan.
pub fn team_of(actor: &str) -> &'static str {
    match actor {
        "ann" | "cat" => "red",
        _ => "blue",
    }
}

pub fn seated(actor: &str, hand: &[u8]) -> Event {
    Event::Seated {
        actor: actor.into(),
        team: team_of(actor).into(),
        hand: hand.into(),
    }
}

/// A table at which everyone holds the cards from 1 to 3.
pub fn dealt() -> Vec<Event> {
    let mut events = vec![Event::Stacked {
        deck: (10..40).collect(),
    }];
    events.extend(SEATS.map(|actor| seated(actor, &[1, 2, 3])));
    events
}

pub fn say(text: &str) -> Command {
    Command::Say {
        text: Sensitive(text.into()),
    }
}

/// Anything that anyone may try.
pub fn any_move(random: &mut Random) -> (Caller, Command) {
    let other = random.pick(&SEATS).to_string();
    let envelope = random.pick(&["will", "deed"]).to_string();
    let number = random.below(5);
    let command = match random.below(14) {
        0 => Command::Draw { from_bottom: false },
        1 => Command::Shuffle {
            depth: number as u8,
        },
        2 | 3 => Command::Rearrange,
        4 => Command::Play { card: number as u8 },
        5 => Command::Pass { to: other },
        6 => Command::Bet { bet: number },
        7 => Command::Signal { signal: number },
        8 => Command::Join {
            team: team_of(&other).into(),
        },
        9 | 10 => Command::Seal {
            envelope,
            holder: other,
            code: number,
        },
        11 => Command::Open { envelope },
        12 => say(&format!("hello, {other}")),
        _ => Command::Showdown {
            is_on: random.one_in(2),
        },
    };
    (caller(random.pick(&SEATS)), command)
}
