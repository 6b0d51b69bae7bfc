//! Offline intents: however long their sender was away, and whatever happens to their queue.

use std::time::Duration;

use roomlog::TestRoom;
use roomlog::host::machine::{Answer, Operation, Request, Ticket};
use roomlog::host::{Intent, wire};
use roomlog::testing::Offline;

use super::cards::{self, Cards};
use super::keep::{
    Command, DELAY, Event, Keep, Read, ann, blindly, bob, elf, later, now, orc, room,
};

type Room = TestRoom<Keep>;

fn step() -> Command {
    now(Read::Position(orc()), Event::Moved(orc()))
}

fn note_hp(name: String) -> Command {
    now(Read::Hp(name), Event::Noted)
}

/// Each has its place in the queue as its id, so that the same queue can be sent again.
fn numbered(commands: &[Command]) -> Vec<Intent> {
    let intent = |(nth, command)| Intent {
        id: format!("intent-{nth}"),
        command: wire::encode(command).unwrap(),
    };
    commands.iter().enumerate().map(intent).collect()
}

fn flush(room: &mut Room, away: &Offline, intents: Vec<Intent>) -> Ticket {
    let request = Request::Intents {
        caller: away.caller.clone(),
        at: away.at,
        intents,
    };
    room.rig.request(request, false)
}

/// Its first copy, which got through although its answer did not.
fn send_live(room: &mut Room, intent: &Intent) {
    let request = Request::Command {
        caller: ann(),
        id: intent.id.as_str().into(),
        command: intent.command.clone(),
    };
    room.rig.request(request, false);
}

/// Each one's refusal, or "applied".
#[track_caller]
fn results(room: &Room, ticket: Ticket) -> Vec<String> {
    let Ok(Answer::Intents(results)) = &room.rig.answers[&ticket] else {
        panic!("{:?}", room.rig.answers[&ticket]);
    };
    let refusals = results.iter().map(|result| result.refused.as_ref());
    refusals
        .map(|why| why.map_or("applied".into(), |why| why.code.to_string()))
        .collect()
}

/// More than a room keeps at hand.
fn let_thousands_of_events_pass(room: &mut Room) {
    for _ in 0..8 {
        let events = vec![Event::Gained("spider".into(), "fly".repeat(100)); 300];
        room.when(
            &bob(),
            Command::Do {
                read: Read::Nothing,
                events,
                delay_ms: None,
            },
        )
        .accepted();
    }
}

/// Carries out what waits, and counts the loads of earlier states in it.
fn finish_operations(room: &mut Room) -> usize {
    let mut recalls = 0;
    while let Some((_, operation)) = room.rig.pending.front() {
        recalls += usize::from(matches!(operation, Operation::Recall(..)));
        room.rig.finish_one();
    }
    recalls
}

#[test]
fn cards_are_passed_while_a_spectator_chats() {
    let mut room = TestRoom::<Cards>::given(cards::dealt());
    let away = room.go_offline(&ann());
    room.when(&cards::caller("spectator"), cards::say("nice"))
        .accepted();
    let [passing] = room.send_intents(&away, [cards::Command::Pass { to: "bob".into() }]);
    assert_eq!(passing.accepted().len(), 2);
}

#[test]
fn a_move_that_got_through_as_the_link_died_does_not_void_the_next() {
    let mut room = room::<Keep>();
    let away = room.go_offline(&ann());
    let queue = numbered(&[step(), step()]);
    send_live(&mut room, &queue[0]);
    room.when(&bob(), blindly(Event::Noted)).accepted();

    let ticket = flush(&mut room, &away, queue);
    assert_eq!(results(&room, ticket), ["applied"; 2]);
    assert_eq!(room.state().things.get("orc").unwrap().x, 2);
}

#[test]
fn commands_that_a_queue_comes_after_do_not_void_it_and_others_do() {
    for (after, expected) in [
        (&["own"][..], "applied"),
        (&[], "IntentStale"),
        (&["unknown"], "IntentStale"),
    ] {
        let mut room = room::<Keep>();
        let away = room.go_offline(&ann());
        let own = Request::Command {
            caller: ann(),
            id: "own".into(),
            command: wire::encode(&step()).unwrap(),
        };
        room.rig.request(own, false);

        let request = Request::IntentsAfter {
            caller: ann(),
            at: away.at,
            after: after.iter().map(|id| id.to_string()).collect(),
            intents: numbered(&[step()]),
            client: room.connect(&ann()).0,
        };
        let ticket = room.rig.request(request, false);
        assert_eq!(results(&room, ticket), [expected], "{after:?}");
    }
}

#[test]
fn the_outcome_is_the_same_after_a_reload_and_after_thousands_of_events() {
    type Absence = fn(&mut Room);
    let absences: [(Absence, usize); 3] = [
        (|_| {}, 0),
        (Room::crash_and_reload, 1),
        (let_thousands_of_events_pass, 1),
    ];
    for (absence, recalls) in absences {
        for (name, expected) in [(orc(), "applied"), (elf(), "IntentStale")] {
            let mut room = room::<Keep>();
            let away = room.go_offline(&ann());
            room.when(&bob(), blindly(Event::Moved(orc()))).accepted();
            room.when(&bob(), blindly(Event::Healed(elf()))).accepted();
            absence(&mut room);

            room.rig.paused = true;
            let ticket = flush(&mut room, &away, numbered(&[note_hp(name)]));
            assert_eq!(finish_operations(&mut room), recalls);
            assert_eq!(results(&room, ticket), [expected]);
        }
    }
}

/// Ann's view is from before the room's last load, so judging her intents takes a load.
fn long_after_ann_left() -> (Room, Offline) {
    let mut room = room::<Keep>();
    let away = room.go_offline(&ann());
    room.when(&bob(), blindly(Event::Healed(elf()))).accepted();
    room.crash_and_reload();
    (room, away)
}

#[test]
fn loads_of_earlier_states_are_paced_and_never_refused_while_others_play_on() {
    let (mut room, away) = long_after_ann_left();
    let mut tickets = Vec::new();
    for nth in 0..40 {
        let mut queue = numbered(&[note_hp(orc())]);
        queue[0].id = format!("queue-{nth}");
        tickets.push(flush(&mut room, &away, queue));
    }
    let own_command = room.send(&ann(), step());
    let others_command = room.send(&bob(), step());

    let is_answered = |ticket| room.rig.answers.contains_key(&ticket);
    assert!(is_answered(tickets[0]) && !is_answered(tickets[39]));
    assert!(is_answered(others_command));
    assert!(
        !is_answered(own_command),
        "an actor's requests keep their order"
    );

    room.outcome(own_command).accepted();
    for ticket in tickets {
        assert_eq!(results(&room, ticket), ["applied"]);
    }
}

#[test]
fn a_macro_in_a_queue_keeps_its_delay_and_can_be_voided_in_it() {
    for (change, expected) in [
        (Event::Healed(elf()), "applied"),
        (Event::Healed(orc()), "script:stale"),
    ] {
        let mut room = room::<Keep>();
        let away = room.go_offline(&ann());
        let ticket = flush(
            &mut room,
            &away,
            numbered(&[step(), later(Read::Hp(orc())), step()]),
        );

        room.advance(DELAY - Duration::from_millis(1));
        assert_eq!(room.state().things.get("orc").unwrap().x, 1);
        assert_eq!(*room.state().notes.get(), 0);
        room.when(&bob(), blindly(change)).accepted();

        room.advance(DELAY);
        assert_eq!(results(&room, ticket), ["applied", expected, "applied"]);
    }
}

#[track_caller]
fn assert_applied_once(room: &Room, ticket: Ticket, steps: usize) {
    assert_eq!(results(room, ticket), vec!["applied"; steps + 1]);
    let keep = room.state();
    assert_eq!(keep.things.get("orc").unwrap().x as usize, steps);
    assert_eq!(*keep.notes.get(), 1);
}

fn queue_with_a_macro() -> Vec<Intent> {
    numbered(&[step(), later(Read::Hp(orc())), step()])
}

#[test]
fn a_paused_queue_that_meets_a_crash_is_finished_by_sending_it_again() {
    let mut room = room::<Keep>();
    let away = room.go_offline(&ann());
    flush(&mut room, &away, queue_with_a_macro());
    room.crash_and_reload();

    let again = flush(&mut room, &away, queue_with_a_macro());
    assert!(!room.rig.answers.contains_key(&again), "the delay holds");
    room.advance(2 * DELAY);
    assert_applied_once(&room, again, 2);
}

#[test]
fn a_paused_queue_that_is_sent_again_is_applied_once() {
    let nearby = || {
        let mut room = room::<Keep>();
        let away = room.go_offline(&ann());
        (room, away)
    };
    for (mut room, away) in [nearby(), long_after_ann_left()] {
        let tickets = [(); 3].map(|()| flush(&mut room, &away, queue_with_a_macro()));
        room.advance(4 * DELAY);
        for ticket in tickets {
            assert_applied_once(&room, ticket, 2);
        }
    }
}

#[test]
fn two_copies_of_a_paused_queue_do_not_wait_for_each_other_after_a_takeover() {
    let mut room = room::<Keep>();
    let away = room.go_offline(&ann());
    let tickets = [(); 2].map(|()| flush(&mut room, &away, queue_with_a_macro()));
    room.rig.journal.take();

    room.advance(4 * DELAY);
    for ticket in tickets {
        assert_applied_once(&room, ticket, 2);
    }
}

#[test]
fn a_long_queue_is_not_voided_by_its_own_start_after_a_pause() {
    let mut room = room::<Keep>();
    let away = room.go_offline(&ann());
    let mut commands = vec![step(); 200];
    commands.extend([later(Read::Hp(orc())), step()]);

    let ticket = flush(&mut room, &away, numbered(&commands));
    room.advance(2 * DELAY);
    assert_applied_once(&room, ticket, 201);
}

#[test]
fn a_change_is_not_lost_among_many_commands_of_ones_own() {
    let mut room = room::<Keep>();
    let away = room.go_offline(&ann());
    room.when(&bob(), blindly(Event::Healed(elf()))).accepted();
    let mut queue = numbered(&vec![step(); 100]);
    for intent in &queue {
        send_live(&mut room, intent);
        room.when(&bob(), blindly(Event::Noted)).accepted();
    }

    for (name, expected) in [(orc(), "applied"), (elf(), "IntentStale")] {
        queue.push(Intent {
            id: name.clone(),
            command: wire::encode(&note_hp(name)).unwrap(),
        });
        let ticket = flush(&mut room, &away, queue.clone());
        assert_eq!(results(&room, ticket).last().unwrap(), expected);
    }
}

#[test]
fn a_long_queue_that_got_through_does_not_void_what_was_added_to_it() {
    let mut room = room::<Keep>();
    let away = room.go_offline(&ann());
    let queue = numbered(&vec![step(); 201]);
    flush(&mut room, &away, queue[..200].to_vec());

    let ticket = flush(&mut room, &away, queue);
    assert_eq!(results(&room, ticket), ["applied"; 201]);
}

#[test]
fn how_many_own_commits_void_a_queue_does_not_depend_on_hidden_events() {
    for (own, expected) in [(64, "applied"), (65, "IntentStale")] {
        for hidden_events in [false, true] {
            let mut room = room::<Keep>();
            let away = room.go_offline(&ann());
            let queue = numbered(&vec![step(); own + 1]);
            for intent in &queue[..own] {
                send_live(&mut room, intent);
                room.advance(Duration::from_millis(1));
                if hidden_events {
                    room.when(&bob(), blindly(Event::Moved("spider".into())))
                        .accepted();
                }
            }
            let ticket = flush(&mut room, &away, queue);
            assert_eq!(results(&room, ticket)[own], expected, "{hidden_events}");
        }
    }
}
