use roomlog::serde_json::from_value;

use super::*;

fn counted(times: u32) -> TestRoom<Club> {
    let mut room = TestRoom::default();
    for _ in 0..times {
        room.when(&ann(), Command::Add).accepted();
    }
    room
}

fn schedule(command: Command) -> Command {
    Command::Schedule {
        command: Box::new(command),
    }
}

fn beyond_the_head() -> Command {
    Command::UndoTo {
        to: from_value(json!(99)).unwrap(),
    }
}

#[test]
fn it_is_one_commit_of_the_checkout_what_is_carried_and_its_own_events() {
    let mut room = counted(2);
    let client = room.connect(&ann());
    let text = Sensitive("oops".into());
    room.when(&ann(), Command::Say { text }).accepted();
    room.when(&ann(), Command::Undo).accepted();

    let commit = &room.records()[3..];
    let kinds: Vec<_> = commit.iter().map(|record| record.kind.as_str()).collect();
    assert_eq!(kinds, [roomlog::store::CHECKOUT, "Said", "Whispered"]);
    assert!(
        commit
            .iter()
            .all(|record| record.commit_size == 3 && record.actor == "ann")
    );
    assert_eq!(commit[1].cause.as_deref(), Some("carried:1@3"));

    let view = room.view(client);
    assert_eq!(
        (&view["count"], &view["chat"]),
        (&json!(1), &json!(["oops"]))
    );
}

#[test]
fn commands_that_come_meanwhile_wait_and_are_decided_after_it() {
    let mut room = counted(2);
    room.rig.paused = true;
    let tickets = [Command::Undo, Command::Add].map(|command| room.send(&ann(), command));
    room.rig.resume();
    for ticket in tickets {
        room.outcome(ticket).accepted();
    }
    assert_eq!((room.at().branch, *room.state().count.get()), (2, 2));
}

#[test]
fn it_is_decided_again_if_another_writer_has_taken_the_room() {
    let mut room = counted(2);
    room.rig.paused = true;
    let ticket = room.send(&ann(), Command::Undo);
    room.rig.journal.take();
    room.rig.resume();
    room.outcome(ticket).accepted();
    assert_eq!((room.at().branch, *room.state().count.get()), (2, 1));
}

#[test]
fn it_cancels_a_timer_that_is_pending_only_at_its_target() {
    let mut room = TestRoom::<Club>::default();
    room.when(&ann(), schedule(Command::Whisper)).accepted();
    room.when(&ann(), Command::Add).accepted();
    room.advance(PATIENCE);
    room.when(&ann(), Command::Undo).accepted();
    assert_eq!(room.rig.journal.head().next_due, None);
}

#[test]
fn a_timer_can_take_back_and_is_spent_if_that_cannot_be_done() {
    for (command, branch) in [(Command::Undo, 2), (beyond_the_head(), 1)] {
        let mut room = counted(1);
        room.when(&ann(), schedule(command)).accepted();
        room.advance(PATIENCE * 2);
        assert_eq!(
            (room.at().branch, room.rig.journal.head().next_due),
            (branch, None)
        );
    }
}

#[test]
fn one_that_cannot_be_made_names_no_position_and_stores_nothing() {
    let mut room = counted(1);
    room.connect(&ann());
    room.when(&ann(), beyond_the_head()).refused("Panicked");
    room.assert_never_received("ann", "1@");
    room.when(&ann(), Command::Add).accepted();
    assert_eq!(room.records().len(), 2);
}

#[test]
fn it_counts_among_the_rooms_checkouts() {
    let mut room = counted(11);
    for _ in 0..10 {
        room.when(&ann(), Command::Undo).accepted();
    }
    room.when(&ann(), Command::Undo)
        .refused("CheckoutRateLimited");
}

#[test]
fn it_is_not_made_from_offline() {
    let mut room = counted(1);
    let away = room.go_offline(&ann());
    let [undoing] = room.send_intents(&away, [Command::Undo]);
    undoing.refused("IntentStale");
}
