//! The cards, and what may be played.

#[roomlog::state(public)]
#[derive(Copy, PartialEq, Eq, PartialOrd, Ord)]
#[serde(rename_all = "snake_case")]
pub enum Suit {
    Clubs,
    Diamonds,
    Spades,
    Hearts,
}

#[roomlog::state(public)]
#[derive(Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Card {
    pub suit: Suit,
    /// From 2 to 14, the ace.
    pub rank: u8,
}

pub const HAND: usize = 13;
pub const ALL_POINTS: u32 = 26;
pub const TWO_OF_CLUBS: Card = Card {
    suit: Suit::Clubs,
    rank: 2,
};
const QUEEN_OF_SPADES: Card = Card {
    suit: Suit::Spades,
    rank: 12,
};

impl Card {
    pub fn points(self) -> u32 {
        match self {
            QUEEN_OF_SPADES => 13,
            Self {
                suit: Suit::Hearts, ..
            } => 1,
            _ => 0,
        }
    }
}

pub fn deck() -> Vec<Card> {
    let suits = [Suit::Clubs, Suit::Diamonds, Suit::Spades, Suit::Hearts];
    let of_suit = |suit| (2..=14).map(move |rank| Card { suit, rank });
    suits.into_iter().flat_map(of_suit).collect()
}

/// The cards of a hand that may go on a trick which began with `lead`, or may begin one.
pub fn playable(hand: &[Card], lead: Option<Card>, hearts_broken: bool) -> Vec<Card> {
    let is_first_trick = hand.len() == HAND;
    let is_allowed = |card: &Card| match lead {
        None if is_first_trick => *card == TWO_OF_CLUBS,
        None => hearts_broken || card.suit != Suit::Hearts,
        Some(lead) if hand.iter().any(|own| own.suit == lead.suit) => card.suit == lead.suit,
        Some(_) => !is_first_trick || card.points() == 0,
    };

    let allowed: Vec<Card> = hand.iter().copied().filter(is_allowed).collect();
    if allowed.is_empty() {
        hand.to_vec()
    } else {
        allowed
    }
}
