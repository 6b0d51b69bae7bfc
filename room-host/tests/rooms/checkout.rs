//! Preparing and confirming checkouts, while play goes on.

use roomlog_room_host::Notice;
use roomlog_room_host::machine::{Note, Request};

use crate::arena::{hit, set};
use crate::support::*;

const INVALIDATED: &str = "CheckoutCandidateInvalidated";

#[test]
fn events_during_the_build_invalidate_it_and_it_is_rebuilt() {
    let mut room = skirmish();
    let screen = room.connect(&gm());
    room.rig.paused = true;
    room.ask(prepare("1@2"));
    room.advance(seconds(1));
    let build = room.rig.pending.pop_front().unwrap();
    room.rig.resume();
    room.when(&ann(), hit("orc")).accepted();
    room.rig.pending.push_back(build);
    room.rig.resume();
    let Some(Notice::CheckoutReady(stale)) = room.rig.notices[&screen.0].last().cloned() else {
        panic!("no preview")
    };

    assert_eq!(
        [
            room.result_of(confirm(&stale)),
            room.result_of(confirm(&stale))
        ],
        [INVALIDATED; 2]
    );
    assert_eq!(
        (room.at(), room.count(|note| *note == Note::Swapped)),
        (at("1@3"), 0)
    );
    let [
        ..,
        Notice::CheckoutDropped { reason },
        Notice::CheckoutPreparing { .. },
        Notice::CheckoutReady(rebuilt),
    ] = &room.rig.notices[&screen.0].clone()[..]
    else {
        panic!("{:?}", room.rig.notices)
    };
    assert!(reason.message.contains("from 1@2 to 1@3"));
    assert_eq!(
        (rebuilt.from, rebuilt.diff[0].path.as_str()),
        (at("1@3"), "/hp/orc")
    );
    assert_eq!(room.result_of(confirm(rebuilt)), "2@2");
}

#[test]
fn players_get_a_whole_view_after_the_swap_and_nothing_else() {
    let (mut room, client) = watched();
    room.when(&ann(), hit("orc")).accepted();
    let preview = room.preview("1@2");
    assert_eq!(room.view(client)["hp"]["orc"], 7);
    assert_eq!(
        [
            room.result_of(confirm(&preview)),
            room.result_of(confirm(&preview))
        ],
        ["2@2"; 2]
    );
    let frame = room.frames(client).last().unwrap();
    assert_eq!(
        (frame.at, frame.patch.is_none(), &json(frame)["hp"]["orc"]),
        (at("2@2"), true, &8.into())
    );
    assert_eq!(
        (
            room.count(|note| *note == Note::Swapped),
            room.rig.notices.len()
        ),
        (1, 0)
    );
    room.when(&ann(), hit("orc")).then([set("orc", 7)]);
    room.assert_memory_equals_replay();
}

#[test]
fn a_candidate_expires() {
    let (mut room, _) = watched();
    let preview = room.preview("1@0");
    room.advance(room.rig.options.candidate_ttl);
    assert_eq!(room.result_of(confirm(&preview)), INVALIDATED);
}

#[test]
fn builds_are_rate_limited() {
    let mut room = skirmish();
    room.rig.options.checkouts_a_minute = 2;
    room.preview("1@0");
    room.preview("1@2");
    let third = room.ask(prepare("1@0"));
    room.advance(seconds(60));
    assert_eq!(room.answer(third), "CheckoutRateLimited");
    assert_eq!(room.preview("1@0").to, at("1@0"));
}

#[test]
fn scrubbing_builds_only_the_last_target() {
    let mut room = skirmish();
    let tickets = ["1@0", "1@2", "1@2"].map(|to| room.ask(prepare(to)));
    room.advance(seconds(1));
    assert_eq!(
        tickets.map(|ticket| room.answer(ticket)),
        ["CheckoutSuperseded", "ok", "ok"]
    );
    assert_eq!(room.count(|note| matches!(note, Note::Prepared(_))), 1);
}

#[test]
fn only_a_gm_may_prepare_confirm_or_cancel() {
    let mut room = skirmish();
    let preview = room.preview("1@0");
    for request in [
        Request::Prepare {
            caller: ann(),
            to: at("1@0").into(),
            reason: None,
        },
        Request::Confirm {
            caller: ann(),
            candidate: preview.candidate.as_str().into(),
        },
        Request::Cancel(ann()),
    ] {
        assert_eq!(room.result_of(request), "Forbidden");
    }
    assert_eq!(
        [
            room.result_of(Request::Cancel(gm())),
            room.result_of(confirm(&preview))
        ],
        ["ok", INVALIDATED]
    );
}

#[test]
fn a_host_that_has_lost_the_room_does_not_refuse_a_position_that_it_has_not_seen() {
    let (mut room, _) = watched();
    let mut room_elsewhere = room.rig.journal.state_at(room.at()).unwrap();
    let mut commit =
        roomlog_core::Commit::new("elsewhere", roomlog_core::RequestDigest::default()).unwrap();
    let origin = roomlog_core::Origin::new("bob", room.rig.now());
    commit
        .event(&mut room_elsewhere, &origin, &crate::arena::set("orc", 1))
        .unwrap();
    let head = room.rig.journal.take();
    room.rig
        .journal
        .append(&commit.after(&head).unwrap())
        .unwrap();

    assert_eq!(room.preview("1@3").from, at("1@3"));
}

#[test]
fn a_command_under_way_is_answered_though_a_checkout_finds_the_room_taken_first() {
    for has_landed in [false, true] {
        let (mut room, _) = watched();
        room.rig.paused = true;
        room.ask(prepare("1@1"));
        room.advance(room.rig.options.checkout_debounce);
        let sent = room.ask(command("c1", &crate::arena::hit("orc")));
        if has_landed {
            let (_, append) = room.rig.pending.pop_back().unwrap();
            room.rig.journal.perform(append);
        }
        room.rig.journal.take();
        room.rig.resume();
        assert_eq!((room.answer(sent).as_str(), room.at()), ("1@3", at("1@3")));
    }
}
