//! What can happen at a table, and how each event changes it.

use std::mem;

use roomlog::{Fold, Personal, Refusal, Savepoint, Snapshot, Time};

use super::{Hearts, Laid, Line, Move, PLAYERS, Phase, Play, Seat, Settings, all_seats};
use crate::cards::{Card, Suit, TWO_OF_CLUBS};

/// Left, right, across, and then a deal with no passing.
const PASSES: [u8; 4] = [1, 3, 2, 0];

const CHAT_LINES: usize = 50;

#[roomlog::data]
pub enum Event {
    Opened {
        settings: Settings,
    },
    Seated {
        actor: String,
        name: Personal<String>,
    },
    Unseated {
        seat: u8,
    },
    Dealt {
        hands: Vec<Vec<Card>>,
    },
    PassChosen {
        seat: u8,
        cards: Vec<Card>,
    },
    CardsPassed,
    /// `before` is none for a card that the computer chose.
    Played {
        seat: u8,
        card: Card,
        before: Option<Savepoint>,
    },
    TrickTaken {
        seat: u8,
    },
    DealScored {
        points: Vec<u32>,
    },
    GameEnded {
        standings: Vec<Standing>,
    },
    ClockSet {
        until: Time,
    },
    StandInSet {
        seat: u8,
        stands_in: bool,
    },
    Agreed {
        seat: u8,
    },
    VoteLost,
    TookBack {
        seat: u8,
    },
    Said {
        line: Line,
    },
}

#[roomlog::data]
pub struct Standing {
    pub actor: String,
    pub name: Personal<String>,
    pub score: u32,
}

impl Snapshot for Hearts {
    const SCHEMA_VERSION: u32 = 1;
}

impl Fold for Hearts {
    const NAME: &str = "hearts";
    type Event = Event;

    fn apply(&mut self, event: Event) -> Result<(), Refusal> {
        match event {
            Event::Opened { settings } => self.settings = settings,
            Event::Seated { actor, name } => self.seats.get_mut().push(Seat {
                actor,
                name,
                score: 0,
                taken: 0,
                has_stand_in: false,
            }),
            Event::Unseated { seat } => {
                self.seats.get_mut().remove(seat.into());
            }
            Event::Dealt { hands } => self.deal(hands),
            Event::PassChosen { seat, cards } => {
                self.passes.insert(&self.pass_name(seat), cards);
            }
            Event::CardsPassed => self.pass_cards(),
            Event::Played { seat, card, before } => self.lay(Laid { seat, card }, before),
            Event::TrickTaken { seat } => self.take_trick(seat),
            Event::DealScored { points } => self.score(&points),
            Event::GameEnded { .. } => {
                let play = self.play.get_mut();
                play.phase = Phase::Over;
                play.until = None;
            }
            Event::ClockSet { until } => self.play.get_mut().until = Some(until),
            Event::StandInSet { seat, stands_in } => self.seat_mut(seat).has_stand_in = stands_in,
            Event::Agreed { seat } => self.vote.get_mut().get_or_insert_default().push(seat),
            Event::VoteLost => {
                *self.vote.get_mut() = None;
                *self.last_move.get_mut() = None;
            }
            Event::TookBack { seat } => self.play.get_mut().taken_back = Some(seat),
            Event::Said { line } => {
                let chat = self.chat.get_mut();
                chat.push(line);
                chat.drain(..chat.len().saturating_sub(CHAT_LINES));
            }
        }
        Ok(())
    }
}

impl Hearts {
    fn deal(&mut self, hands: Vec<Vec<Card>>) {
        for (seat, hand) in all_seats().zip(hands) {
            *self.hand_mut(seat) = hand;
        }
        let earlier_deals = self.play.get().deal;
        *self.play.get_mut() = Play {
            phase: Phase::Passing,
            deal: earlier_deals + 1,
            pass_by: PASSES[earlier_deals as usize % PASSES.len()],
            ..Play::default()
        };
    }

    fn pass_cards(&mut self) {
        let pass_by = self.play.get().pass_by;
        for seat in all_seats() {
            let cards = self
                .passes
                .remove(&self.pass_name(seat))
                .unwrap_or_default();
            self.hand_mut(seat).retain(|card| !cards.contains(card));
            let receiving = self.hand_mut((seat + pass_by) % PLAYERS as u8);
            receiving.extend(cards);
            receiving.sort();
        }

        let leader = all_seats().find(|seat| self.hand(*seat).contains(&TWO_OF_CLUBS));
        let play = self.play.get_mut();
        play.phase = Phase::Playing;
        play.turn = leader.unwrap_or_default();
    }

    fn lay(&mut self, laid: Laid, before: Option<Savepoint>) {
        let Laid { seat, card } = laid;
        self.hand_mut(seat).retain(|own| *own != card);
        if let Some(before) = before {
            *self.last_move.get_mut() = Some(Move { seat, before });
        }

        let play = self.play.get_mut();
        play.trick.push(laid);
        play.turn = (seat + 1) % PLAYERS as u8;
        play.hearts_broken |= card.suit == Suit::Hearts;
        play.taken_back = None;
    }

    fn take_trick(&mut self, seat: u8) {
        let play = self.play.get_mut();
        play.last_trick = mem::take(&mut play.trick);
        play.turn = seat;
        let points: u32 = play.last_trick.iter().map(|laid| laid.card.points()).sum();
        self.seat_mut(seat).taken += points;
    }

    fn score(&mut self, points: &[u32]) {
        for (seat, points) in self.seats.get_mut().iter_mut().zip(points) {
            seat.score += points;
            seat.taken = 0;
        }
        *self.last_move.get_mut() = None;
    }

    fn seat_mut(&mut self, seat: u8) -> &mut Seat {
        &mut self.seats.get_mut()[usize::from(seat)]
    }

    fn hand_mut(&mut self, seat: u8) -> &mut Vec<Card> {
        let actor = self.seat(seat).actor.clone();
        self.hands.get_or_insert_with(&actor, Vec::new)
    }
}
