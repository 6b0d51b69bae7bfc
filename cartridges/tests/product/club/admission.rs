use roomlog::host::machine::{Answer, Request, TICK, Ticket};
use roomlog::host::{Intent, wire};

use super::*;

fn visit(room: &mut TestRoom<Club>, request: Request) -> Ticket {
    room.rig.request(Request::Visiting(Box::new(request)), true)
}

fn join(room: &mut TestRoom<Club>, visible: bool) -> Ticket {
    visit(
        room,
        Request::Join {
            viewer: ann(),
            visible,
        },
    )
}

fn sending(command: &Command) -> Request {
    Request::Command {
        caller: ann(),
        id: "c".into(),
        command: wire::encode(command).unwrap(),
    }
}

fn code(room: &TestRoom<Club>, ticket: Ticket) -> &str {
    room.rig.answers[&ticket]
        .as_ref()
        .map_or_else(|why| why.code(), |_| "ok")
}

#[test]
fn a_stranger_is_shown_nothing_and_is_never_among_those_here() {
    let mut room = TestRoom::<Club>::default();
    let watching = room.connect(&gm());
    let stranger = join(&mut room, true);
    assert_eq!(code(&room, stranger), "NotFound");
    assert!(!room.rig.frames.contains_key(&stranger));
    assert_eq!(room.view(watching)["here"], json!(["gm"]));
    assert_eq!(room.rig.frames[&watching.0].len(), 1);
}

#[test]
fn whatever_ends_an_admission_closes_every_connection_before_it_is_shown() {
    let by_command =
        |room: &mut TestRoom<Club>| drop(room.when(&gm(), set("ann", None)).accepted());
    let by_checkout = |room: &mut TestRoom<Club>| {
        room.checkout(roomlog::At::START);
    };
    for end in [by_command, by_checkout] {
        let mut room = with_ann(Member::Watching);
        let clients = [true, false].map(|visible| join(&mut room, visible));
        end(&mut room);
        room.advance(TICK);
        for client in clients {
            assert_eq!(room.rig.closed[&client].code(), "Forbidden");
            assert_eq!(room.rig.frames[&client].len(), 1);
        }
    }
}

#[test]
fn a_macro_is_void_if_its_sender_may_no_longer_play() {
    let mut room = with_ann(Member::Playing);
    let adding = visit(&mut room, sending(&Command::AddLater));
    room.when(&gm(), set("ann", Member::Watching)).accepted();
    room.advance(SECOND * 2);
    assert_eq!(code(&room, adding), "Forbidden");
    assert_eq!(*room.state().count.get(), 0);
}

#[test]
fn each_intent_of_a_queue_needs_admission() {
    let mut room = with_ann(Member::Playing);
    let commands = [
        ("1", Command::Add),
        ("2", set("ann", Member::Watching)),
        ("3", Command::Add),
    ];
    let intents = commands.map(|(id, command)| Intent {
        id: id.into(),
        command: wire::encode(&command).unwrap(),
    });
    let queue = Request::Intents {
        caller: ann(),
        at: room.at(),
        intents: intents.into(),
    };

    let ticket = visit(&mut room, queue);
    let Ok(Answer::Intents(results)) = &room.rig.answers[&ticket] else {
        panic!("the queue has its results");
    };
    assert_eq!(results[2].refused.as_ref().unwrap().code, "Forbidden");
    assert_eq!(*room.state().count.get(), 1);
}

#[test]
fn an_expulsion_outlasts_a_checkout_and_ends_on_time() {
    let mut room = with_ann(Member::Watching);
    let trusted = room.connect(&ann());
    let until = room.rig.now() + PATIENCE;
    room.rig.request(
        Request::Expel {
            actor: "ann".into(),
            until,
        },
        false,
    );
    assert_eq!(room.rig.closed[&trusted.0].code(), "Forbidden");

    room.checkout(room.at());
    room.when(&ann(), Command::Add).refused("Forbidden");
    room.advance(PATIENCE);
    room.when(&ann(), Command::Add).accepted();
}

#[test]
fn a_crowd_that_watches_leaves_places_for_players() {
    let crowd: Vec<_> = (0..49).map(|nth| format!("guest-{nth}")).collect();
    let mut room = with_ann(Member::Playing);
    for actor in &crowd {
        room.when(&gm(), set(actor, Member::Watching)).accepted();
    }
    let mut watch = |actor: &str| {
        let viewer = Caller::player(actor);
        let ticket = visit(
            &mut room,
            Request::Join {
                viewer,
                visible: false,
            },
        );
        code(&room, ticket).to_owned()
    };
    for actor in &crowd[..48] {
        assert!((0..16).all(|_| watch(actor) == "ok"));
    }
    assert_eq!(watch(&crowd[0]), "RateLimited");
    assert_eq!(watch(&crowd[48]), "Overloaded");
    assert_eq!(watch("ann"), "ok");
}

#[test]
fn a_crowd_that_is_refused_leaves_the_queue_to_players() {
    let mut room = with_ann(Member::Playing);
    room.when(&gm(), Command::Add).accepted();
    room.rig.paused = true;
    let crowd: Vec<_> = (0..200)
        .map(|nth| {
            let request = Request::Command {
                caller: Caller::player(&format!("guest-{nth}")),
                id: "c".into(),
                command: wire::encode(&Command::Add).unwrap(),
            };
            visit(&mut room, request)
        })
        .collect();
    let anns = visit(&mut room, sending(&Command::Add));
    room.rig.resume();

    assert_eq!(code(&room, crowd[0]), "NotFound");
    assert_eq!(code(&room, crowd[199]), "Overloaded");
    assert_eq!(code(&room, anns), "ok");
}
