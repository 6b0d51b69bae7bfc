use rand::rngs::ChaCha12Rng;
use rand::{RngExt, SeedableRng};
use roomlog::Error;
use roomlog::host::machine::{Input, Note, Outcome, TICK, Trouble};
use roomlog::serde_json::from_str;

use super::*;

#[test]
fn coming_and_going_is_shown_and_not_stored() {
    let mut room = TestRoom::<Club>::default();
    let watching = room.connect(&gm());
    let tabs = [(); 2].map(|()| room.connect(&ann()));
    room.set_visible(tabs[0], false);
    room.disconnect(tabs[1]);
    assert_eq!(room.view(watching)["here"], json!(["ann", "gm"]));
    room.disconnect(tabs[0]);
    assert_eq!(room.view(watching)["here"], json!(["gm"]));
    assert!(room.records().is_empty());
}

#[test]
fn the_patches_lead_to_the_view_however_people_come_go_and_play() {
    let mut dice = ChaCha12Rng::seed_from_u64(7);
    let mut room = TestRoom::<Club>::default();
    let watching = room.connect(&gm());
    let mut others = Vec::new();
    for _ in 0..400 {
        match dice.random_range(0..9) {
            0..3 => {
                others.push(room.connect(&Caller::player(&dice.random_range(0..9).to_string())))
            }
            3..6 if !others.is_empty() => {
                room.disconnect(others.remove(dice.random_range(0..others.len())))
            }
            6 => drop(room.when(&ann(), Command::Add).accepted()),
            7 => drop(room.send(&ann(), Command::Undo)),
            _ => room.advance(TICK),
        }
    }
    room.view(watching);

    let mut view = Value::Null;
    for frame in &room.rig.frames[&watching.0] {
        let whole = from_str(frame.view.get()).unwrap();
        if let Some((_, patch)) = &frame.patch {
            let patch: json_patch::Patch = from_str(patch.get()).unwrap();
            json_patch::patch(&mut view, &patch).unwrap();
            assert_eq!(view, whole);
        }
        view = whole;
    }
    assert!(room.rig.frames[&watching.0].len() > 50);
}

#[test]
fn the_wait_starts_again_at_each_leaving_and_goes_on_over_commits() {
    let mut room = with_ann(Member::Playing);
    let first = room.connect(&ann());
    room.disconnect(first);
    room.advance(PATIENCE - SECOND);
    let second = room.connect(&ann());
    room.disconnect(second);

    room.advance(PATIENCE - SECOND);
    room.when(&gm(), Command::Add).accepted();
    assert_eq!(anns_standing(&room), "Playing");
    room.advance(SECOND);
    assert_eq!(anns_standing(&room), "Away");
    assert_eq!(
        room.records().last().unwrap().cause.as_deref(),
        Some("presence:1@2")
    );

    room.connect(&ann());
    room.advance(TICK);
    assert_eq!(anns_standing(&room), "Playing");
}

#[test]
fn after_a_crash_the_wait_counts_from_the_load_and_a_return_is_noticed() {
    let mut room = with_ann(Member::Playing);
    room.connect(&ann());
    room.advance(PATIENCE * 2);
    room.crash_and_reload();
    room.advance(PATIENCE - SECOND);
    assert_eq!(anns_standing(&room), "Playing");
    room.advance(SECOND);
    assert_eq!(anns_standing(&room), "Away");

    room.rig.crash();
    room.connect(&ann());
    room.advance(TICK);
    assert_eq!(anns_standing(&room), "Playing");
}

#[test]
fn the_room_waits_for_the_last_to_leave_and_is_then_let_go() {
    let mut room = with_ann(Member::Playing);
    room.rig.options.dormant_after = SECOND;
    let only = room.connect(&ann());
    room.disconnect(only);
    room.advance(PATIENCE);
    assert_eq!(anns_standing(&room), "Away");
    assert_eq!(room.rig.next_wake(), None);
}

#[test]
fn a_command_that_is_refused_is_tried_once() {
    let mut room = with_ann(Member::Stubborn);
    room.connect(&gm());
    room.advance(PATIENCE * 3);
    room.when(&gm(), Command::Add).accepted();
    room.advance(PATIENCE * 3);
    let is_refusal = |note: &Note| matches!(note, Note::Trouble(Trouble::PresenceRefused, _));
    assert_eq!(
        room.rig
            .notes
            .iter()
            .filter(|(_, note)| is_refusal(note))
            .count(),
        1
    );
}

#[test]
fn one_that_the_database_fails_is_tried_again() {
    let mut room = with_ann(Member::Playing);
    room.rig.options.recheck_interval = PATIENCE * 2;
    room.connect(&gm());
    room.rig.paused = true;
    room.advance(PATIENCE);
    let (append, _) = room.rig.pending.pop_front().unwrap();
    let outage = Error::Unavailable("the database is down".into());
    room.rig
        .input(Input::Done(append, Outcome::Appended(Err(outage))));

    room.rig.resume();
    assert_eq!(anns_standing(&room), "Playing");
    room.advance(SECOND);
    assert_eq!(anns_standing(&room), "Away");
}
