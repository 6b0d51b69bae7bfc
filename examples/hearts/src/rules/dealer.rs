//! All that happens by itself: dealing, scoring, the clock, and playing for those who do not.

use std::rc::Rc;
use std::time::Duration;

use roomlog::{Context, Refusal};

use super::Command;
use crate::cards::{self, ALL_POINTS, HAND};
use crate::game::{Event, Hearts, Laid, Move, PLAYERS, Phase, Standing, all_seats};

pub const PASSED_CARDS: usize = 3;

const CLOCK: &str = "clock";

/// So that the others can follow what a stand-in does.
const STAND_IN_PAUSE: Duration = Duration::from_secs(1);

/// One command's decision.
pub struct Dealer<'a, 'c> {
    /// The table after the events so far.
    pub game: Rc<Hearts>,
    pub context: &'a mut Context<'c, Hearts>,
    /// What the clock was running for before them.
    awaited: Awaited,
}

/// The clock starts again whenever this changes.
#[derive(PartialEq)]
enum Awaited {
    Nothing,
    Passes {
        deal: u32,
    },
    Card {
        seat: u8,
        in_hand: usize,
        by_stand_in: bool,
    },
    Votes,
}

impl<'a, 'c> Dealer<'a, 'c> {
    pub fn new(game: &Hearts, context: &'a mut Context<'c, Hearts>) -> Self {
        Self {
            awaited: awaited(game),
            game: Rc::new(game.clone()),
            context,
        }
    }

    pub fn emit(&mut self, event: Event) -> Result<(), Refusal> {
        self.game = self.context.emit(event)?;
        Ok(())
    }

    pub fn time_out(&mut self) -> Result<(), Refusal> {
        self.context.caller().must_be_gm()?;
        match awaited(&self.game) {
            Awaited::Nothing => Ok(()),
            Awaited::Votes => self.emit(Event::VoteLost),
            Awaited::Passes { .. } => all_seats().try_for_each(|seat| self.pass_for(seat)),
            Awaited::Card { seat, .. } => {
                let playable = self.game.playable(seat);
                let card = *self
                    .context
                    .choose(&playable)
                    .ok_or("there is no card to play")?;
                self.emit(Event::Played {
                    seat,
                    card,
                    before: None,
                })
            }
        }
    }

    pub fn set_away(&mut self, actor: &str, is_away: bool) -> Result<(), Refusal> {
        self.context.caller().must_be_gm()?;
        let seat = self.game.seat_of(actor).ok_or("they have no seat")?;
        self.emit(match self.game.phase() {
            Phase::Waiting => Event::Unseated { seat },
            _ => Event::StandInSet {
                seat,
                stands_in: is_away,
            },
        })
    }

    /// Plays on until the game needs a person, and gives the events that come last.
    pub fn finish(mut self) -> Result<Vec<Event>, Refusal> {
        if let Some(asked_back) = self.agreed_take_back() {
            self.context.take_back(asked_back.before);
            let seat = asked_back.seat;
            return Ok(vec![
                Event::TookBack { seat },
                self.start_clock(self.turn_time())?,
            ]);
        }

        while self.step()? {}
        let time = match awaited(&self.game) {
            same if same == self.awaited => return Ok(Vec::new()),
            Awaited::Nothing => {
                self.context.cancel_timer(CLOCK);
                return Ok(Vec::new());
            }
            Awaited::Card {
                by_stand_in: true, ..
            } => STAND_IN_PAUSE,
            _ => self.turn_time(),
        };
        Ok(vec![self.start_clock(time)?])
    }

    /// A stand-in agrees to anything.
    fn agreed_take_back(&self) -> Option<Move> {
        let agreed = self.game.vote.get().as_ref()?;
        let agrees = |seat| agreed.contains(&seat) || self.game.seat(seat).has_stand_in;
        let last_move = (*self.game.last_move.get())?;
        all_seats().all(agrees).then_some(last_move)
    }

    /// Returns whether there was anything to do.
    fn step(&mut self) -> Result<bool, Refusal> {
        let game = self.game.clone();
        let play = game.play.get();
        let needs_pass = |seat: &u8| game.seat(*seat).has_stand_in && !game.has_passed(*seat);
        match play.phase {
            Phase::Waiting if game.seats.get().len() == PLAYERS => self.deal()?,
            Phase::Passing
                if play.pass_by == 0 || all_seats().all(|seat| game.has_passed(seat)) =>
            {
                self.emit(Event::CardsPassed)?;
            }
            Phase::Passing => match all_seats().find(needs_pass) {
                Some(seat) => self.pass_for(seat)?,
                None => return Ok(false),
            },
            Phase::Playing if play.trick.len() == PLAYERS => {
                let seat = winner(&play.trick);
                self.emit(Event::TrickTaken { seat })?;
            }
            Phase::Playing if game.hand(play.turn).is_empty() => self.score()?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn deal(&mut self) -> Result<(), Refusal> {
        let mut deck = cards::deck();
        self.context.shuffle(&mut deck);
        let mut hands: Vec<_> = deck.chunks(HAND).map(<[_]>::to_vec).collect();
        for hand in &mut hands {
            hand.sort();
        }
        self.emit(Event::Dealt { hands })
    }

    /// Their highest cards, unless they have chosen.
    fn pass_for(&mut self, seat: u8) -> Result<(), Refusal> {
        if self.game.has_passed(seat) {
            return Ok(());
        }
        let mut hand = self.game.hand(seat).to_vec();
        hand.sort_by_key(|card| card.rank);
        let cards = hand.split_off(HAND - PASSED_CARDS);
        self.emit(Event::PassChosen { seat, cards })
    }

    /// Whoever takes every point has shot the moon, and gives them to each of the others.
    fn score(&mut self) -> Result<(), Refusal> {
        let seats = self.game.seats.get();
        let mut points: Vec<u32> = seats.iter().map(|seat| seat.taken).collect();
        if points.contains(&ALL_POINTS) {
            points = points.iter().map(|taken| ALL_POINTS - taken).collect();
        }
        self.emit(Event::DealScored { points })?;

        let seats = self.game.seats.get();
        let target = self.game.settings.target;
        if seats.iter().all(|seat| seat.score < target) {
            return self.deal();
        }
        let standings = seats.iter().map(|seat| Standing {
            actor: seat.actor.clone(),
            name: seat.name,
            score: seat.score,
        });
        let standings = standings.collect();
        self.emit(Event::GameEnded { standings })
    }

    fn turn_time(&self) -> Duration {
        Duration::from_secs(self.game.settings.turn_seconds.into())
    }

    fn start_clock(&mut self, time: Duration) -> Result<Event, Refusal> {
        self.context.set_timer(CLOCK, time, &Command::TimeOut)?;
        let until = self.context.now() + time;
        Ok(Event::ClockSet { until })
    }
}

/// The seat that laid the highest card of the suit that was led.
fn winner(trick: &[Laid]) -> u8 {
    let lead = &trick[0];
    let following = trick.iter().filter(|laid| laid.card.suit == lead.card.suit);
    let highest = following.max_by_key(|laid| laid.card.rank);
    highest.unwrap_or(lead).seat
}

fn awaited(game: &Hearts) -> Awaited {
    let play = game.play.get();
    match play.phase {
        Phase::Waiting | Phase::Over => Awaited::Nothing,
        _ if game.vote.get().is_some() => Awaited::Votes,
        Phase::Passing => Awaited::Passes { deal: play.deal },
        Phase::Playing => Awaited::Card {
            seat: play.turn,
            in_hand: game.hand(play.turn).len(),
            by_stand_in: game.seat(play.turn).has_stand_in,
        },
    }
}
