//! The rules, tested with no database or network.

use std::time::Duration;

use roomlog::serde_json::json;
use roomlog::testing::{self, Client};
use roomlog::{Admission, Caller, Review, Rules, Sensitive, TestRoom};

use crate::cards::{self, Card, Suit};
use crate::game::{Event, Hearts, Phase, Settings};
use crate::ratings::Elo;
use crate::rules::{Command, STAND_IN_AFTER, UNSEAT_AFTER};

const NAMES: [&str; 4] = ["ann", "bob", "cy", "di"];
const TURN: Duration = Duration::from_secs(30);
const SECOND: Duration = Duration::from_secs(1);

fn player(seat: u8) -> Caller {
    Caller::player(NAMES[usize::from(seat)])
}

fn sit() -> Command {
    Command::Sit {
        name: Sensitive("A name".into()),
    }
}

fn opened(private: bool) -> TestRoom<Hearts> {
    let mut room = TestRoom::with_seed(1);
    let open = Command::Open {
        name: Sensitive("Ann".into()),
        settings: Settings {
            target: 100,
            turn_seconds: 30,
            private,
        },
    };
    room.when_creating(&player(0), open).accepted();
    room
}

/// Everyone is connected, and the first card is to be played.
fn playing() -> (TestRoom<Hearts>, [Client; 4]) {
    let mut room = opened(false);
    for seat in 1..4 {
        room.when_joining(&player(seat), sit()).accepted();
    }
    let clients = [0, 1, 2, 3].map(|seat| room.connect(&player(seat)));
    for seat in 0..4 {
        let cards = room.state().hand(seat)[..3].to_vec();
        room.when(&player(seat), Command::Pass { cards }).accepted();
    }
    (room, clients)
}

/// Returns whose turn it was.
fn play_a_card(room: &mut TestRoom<Hearts>) -> u8 {
    let game = room.state();
    let seat = game.play.get().turn;
    let card = game.playable(seat)[0];
    room.when(&player(seat), Command::Play { card }).accepted();
    seat
}

#[test]
fn suit_is_followed_and_hearts_are_not_led_until_broken() {
    let heart = Card {
        suit: Suit::Hearts,
        rank: 5,
    };
    let club = Card {
        suit: Suit::Clubs,
        rank: 9,
    };
    let spade = Card {
        suit: Suit::Spades,
        rank: 3,
    };
    assert_eq!(cards::playable(&[club, heart], Some(heart), false), [heart]);
    assert_eq!(
        cards::playable(&[club, heart], Some(spade), false),
        [club, heart]
    );
    assert_eq!(cards::playable(&[club, heart], None, false), [club]);
    assert_eq!(cards::playable(&[club, heart], None, true), [club, heart]);
    assert_eq!(cards::playable(&[heart], None, false), [heart]);
}

#[test]
fn a_private_table_takes_only_the_invited_and_a_full_one_nobody() {
    let mut room = opened(true);
    assert_eq!(room.state().admit(&player(1)), Admission::No);
    room.when_joining(&player(1), sit()).refused("NotOpen");
    for seat in 1..4 {
        room.when_invited(&player(seat), sit()).accepted();
    }
    room.when_invited(&Caller::player("ed"), sit())
        .refused("TableFull");
    assert_eq!(room.state().phase(), Phase::Passing);
}

#[test]
fn a_table_whose_host_has_gone_is_no_longer_listed() {
    let mut room = opened(false);
    assert_eq!(room.state().listing().unwrap()["players"], 1);
    room.advance(UNSEAT_AFTER + SECOND);
    assert_eq!(room.state().listing(), None);
}

#[test]
fn a_player_sees_their_own_cards_and_the_number_of_the_others() {
    let (mut room, clients) = playing();
    let view = room.view(clients[0]);
    assert_eq!(view["hands"]["ann"], json!(room.state().hand(0)));
    assert_eq!(view["hands"]["bob"], 13);
    assert_eq!(view.get("last_move"), None);
}

#[test]
fn the_clock_plays_for_a_slow_player() {
    let (mut room, _) = playing();
    room.advance(TURN - SECOND);
    assert!(room.state().play.get().trick.is_empty());
    room.advance(SECOND);
    assert_eq!(room.state().play.get().trick[0].card, cards::TWO_OF_CLUBS);
}

#[test]
fn a_stand_in_plays_until_its_player_is_back() {
    let (mut room, clients) = playing();
    let seat = room.state().play.get().turn;
    let other = clients[usize::from((seat + 1) % 4)];
    room.disconnect(clients[usize::from(seat)]);
    assert_eq!(room.view(other)["connected"][usize::from(seat)], false);

    room.advance(STAND_IN_AFTER + SECOND);
    assert_eq!(room.state().hand(seat).len(), 12);
    room.connect(&player(seat));
    assert_eq!(
        room.view(other)["connected"],
        json!([true, true, true, true])
    );
    assert!(!room.state().seat(seat).has_stand_in);
}

#[test]
fn a_card_comes_back_when_all_agree_and_the_chat_stays() {
    let (mut room, clients) = playing();
    let asker = play_a_card(&mut room);
    let text = Sensitive("oops".into());
    room.when(&player(asker), Command::Say { text }).accepted();
    room.when(&player(asker), Command::AskBack).accepted();
    for step in 1..4 {
        assert_eq!(room.state().hand(asker).len(), 12);
        let vote = Command::Vote { agrees: true };
        room.when(&player((asker + step) % 4), vote).accepted();
    }

    assert_eq!(room.state().hand(asker).len(), 13);
    let view = room.view(clients[0]);
    assert_eq!(view["chat"][0]["text"], "oops");
    assert_eq!(view["play"]["taken_back"], asker);
    assert!(view["vote"].is_null());
}

#[test]
fn one_no_ends_the_vote_for_good() {
    let (mut room, _) = playing();
    let asker = play_a_card(&mut room);
    room.when(&player(asker), Command::AskBack).accepted();
    room.when(&player((asker + 1) % 4), Command::Vote { agrees: false })
        .accepted();
    room.when(&player(asker), Command::AskBack)
        .refused("TooLate");
    assert_eq!(room.state().hand(asker).len(), 12);
}

#[test]
fn a_whole_game_is_scored_rated_and_open_to_review() {
    let (mut room, _) = playing();
    assert_eq!(room.state().review(&player(0)), Review::No);
    room.advance(TURN * 53 * 20);

    let game = room.state();
    assert_eq!(game.review(&player(0)), Review::Full);
    for event in room.events() {
        if let Event::DealScored { points } = event {
            assert!([26, 78].contains(&points.iter().sum::<u32>()), "{points:?}");
        }
    }

    let mut seats = game.seats.get().clone();
    seats.sort_by_key(|seat| seat.score);
    assert!(seats[3].score >= 100);
    let ratings = testing::folded::<Elo>(&[("table", room.records())]).unwrap();
    assert!(ratings[&seats[0].actor].elo > 1500.0);
    assert!(ratings[&seats[3].actor].elo < 1500.0);
}
