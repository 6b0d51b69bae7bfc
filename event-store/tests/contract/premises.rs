//! What folds and decisions touch, and whether a decision's premises still hold.

use roomlog_core::{Code, RoomState};
use roomlog_sdk::{game_of, read_game};

use crate::support::*;

fn fold(state: &mut RoomState, event: &Event) -> Vec<String> {
    let mut commit = commit("c");
    commit.event(state, &ann(), event).unwrap();
    commit.records()[0]
        .entities
        .iter()
        .map(ToString::to_string)
        .collect()
}

/// The pieces `a` and `b`.
fn two_pieces() -> RoomState {
    let mut state = RoomState::new(&board());
    fold(&mut state, &put("a", 1));
    fold(&mut state, &put("b", 2));
    state
}

fn holds_after<T>(decide: impl Fn(&Board) -> T, events: &[Event]) -> bool {
    let before = two_pieces();
    let (_, reads) = read_game(game_of(&before).unwrap(), decide).unwrap();
    let mut after = before.clone();
    for event in events {
        fold(&mut after, event);
    }
    !after.differs(&before, &reads).unwrap()
}

#[test]
fn a_record_names_the_entities_that_its_event_read_or_changed() {
    let mut state = two_pieces();
    assert_eq!(
        fold(
            &mut state,
            &Event::CopyOf {
                name: "c".into(),
                source: "a".into()
            }
        ),
        ["a", "c"]
    );
    assert_eq!(
        fold(
            &mut state,
            &Event::CopyOf {
                name: "a".into(),
                source: "a".into()
            }
        ),
        ["a"]
    );
    assert_eq!(fold(&mut state, &remove("b")), ["b"]);
    assert_eq!(fold(&mut state, &note(1)), [""; 0]);
}

#[test]
fn a_read_goes_stale_only_when_its_entity_changes() {
    let read = |board: &Board| board.pieces.get("a").copied();
    assert!(holds_after(read, &[]));
    assert!(holds_after(
        read,
        &[
            put("b", 3),
            Event::CopyOf {
                name: "c".into(),
                source: "a".into()
            }
        ]
    ));
    assert!(!holds_after(read, &[put("a", 3)]));
    assert!(!holds_after(read, &[remove("a")]));
}

#[test]
fn an_absence_is_a_premise() {
    let absent = |board: &Board| board.pieces.contains("c");
    assert!(holds_after(absent, &[put("d", 1)]));
    assert!(!holds_after(absent, &[put("c", 1)]));
    assert!(holds_after(absent, &[put("c", 1), remove("c")]));
}

#[test]
fn a_scan_goes_stale_on_any_change_creation_or_removal() {
    let scan = |board: &Board| board.pieces.iter().count();
    assert!(holds_after(scan, &[]));
    for event in [put("b", 3), put("c", 1), remove("a")] {
        assert!(
            !holds_after(scan, std::slice::from_ref(&event)),
            "{event:?}"
        );
    }

    let count = |board: &Board| board.pieces.len();
    assert!(holds_after(count, &[put("b", 3)]));
    assert!(!holds_after(count, &[put("c", 1)]));
    assert!(!holds_after(count, &[remove("a")]));
}

#[test]
fn what_a_decision_tries_on_a_copy_is_a_premise() {
    let try_removal = |board: &Board| board.clone().pieces.remove("a");
    assert!(holds_after(try_removal, &[put("b", 3)]));
    assert!(!holds_after(try_removal, &[put("a", 3)]));
}

#[test]
fn a_change_outside_any_entity_voids_every_premise() {
    assert!(!holds_after(|board| board.notes.len(), &[note(1)]));
}

#[test]
fn a_decision_that_panics_is_refused_and_leaks_no_reads() {
    let state = two_pieces();
    let board = game_of::<Board>(&state).unwrap();
    let panicked = read_game(board, |board| panic!("{:?}", board.pieces.get("a")));
    assert_eq!(refusal::<((), _)>(panicked).code, Code::Panicked);

    let (_, reads) = read_game(board, |board| board.pieces.get("b").copied()).unwrap();
    assert_eq!(reads.pointers(), ["/measures", "/notes", "/pieces/b"]);
}
