//! What one client can make a host hold. On one thread, a room's task stands still until the test
//! waits.

use roomlog_core::{Caller, wire};
use roomlog_event_store::DIAGNOSTICS_KEPT;
use roomlog_room_host::machine::Request;
use roomlog_room_host::{Connection, HostOptions, NoPeers, Rejection, Update};
use test_support::TestDatabase;

use crate::arena::{Command, hit};
use crate::hosting::{Reachable, lone_host, metric, next, open_pit, send, start};
use crate::support::*;

fn count(code: &str, answers: &[Result<impl Sized, Rejection>]) -> usize {
    answers
        .iter()
        .filter(|answer| answer.as_ref().is_err_and(|why| why.code() == code))
        .count()
}

#[tokio::test]
async fn changes_of_visibility_that_wait_are_one() {
    let database = TestDatabase::sqlite();
    let options = HostOptions {
        dormant_after: seconds(0),
        ..HostOptions::default()
    };
    let (host, _) = start(&database, "lone", options, NoPeers).await;
    open_pit(&host).await;
    let mut connection = host.connect("pit", &ann(), true).await.unwrap();
    next(&mut connection).await;
    for _ in 0..10_000 {
        connection.set_visible(false);
        connection.set_visible(true);
    }
    assert!(
        matches!(next(&mut connection).await, Update::View(_)),
        "it was away, so it gets a whole view"
    );
    connection
        .command("last", wire::encode(&hit("orc")).unwrap())
        .await
        .unwrap();
    assert_eq!(
        metric(&host, r#"room_dormant_total{reason="grace_elapsed"}"#),
        1
    );
    host.drain().await;
}

#[tokio::test]
async fn one_actor_leaves_half_of_a_rooms_places_to_the_others() {
    let database = TestDatabase::sqlite();
    let (host, _) = lone_host(&database).await;
    open_pit(&host).await;
    let greedy = host.connect("pit", &ann(), true).await.unwrap();
    let modest = host.connect("pit", &gm(), true).await.unwrap();
    let miss = || wire::encode(&hit("nobody")).unwrap();
    let flood: Vec<_> = (0..2000)
        .map(|number| greedy.command(&number.to_string(), miss()))
        .collect();
    assert_eq!(
        modest
            .command("one", wire::encode(&hit("orc")).unwrap())
            .await,
        Ok(at("1@2"))
    );
    assert_eq!(
        count("NoTarget", &futures_util::future::join_all(flood).await),
        512
    );
    assert_eq!(
        greedy.command("later", miss()).await.unwrap_err().code(),
        "NoTarget",
        "the places are free again"
    );
    host.drain().await;
}

/// Sends commands of just under a mebibyte, without waiting.
fn send_large(
    connection: &Connection,
    commands: usize,
) -> Vec<impl Future<Output = Result<(), Rejection>> + use<>> {
    let command = wire::encode(&hit(&"x".repeat((1 << 20) - 100))).unwrap();
    let answers =
        (0..commands).map(|number| connection.command(&number.to_string(), command.clone()));
    answers
        .map(|answer| async { answer.await.map(drop) })
        .collect()
}

#[tokio::test]
async fn the_bytes_that_wait_are_bounded_for_an_actor_and_for_a_room() {
    let database = TestDatabase::sqlite();
    let (host, _) = lone_host(&database).await;
    let mut connections = Vec::new();
    for (actor, room) in [
        ("ann", "pit"),
        ("ann", "den"),
        ("bob", "pit"),
        ("cy", "pit"),
        ("cy", "den"),
    ] {
        host.create(room, "arena").await.unwrap();
        connections.push(
            host.connect(room, &Caller::player(actor), true)
                .await
                .unwrap(),
        );
    }
    let sent: Vec<_> = connections
        .iter()
        .map(|connection| send_large(connection, 20))
        .collect();
    let mut refused = Vec::new();
    for answers in sent {
        let answers = futures_util::future::join_all(answers).await;
        refused.push([
            count("RateLimited", &answers),
            count("Overloaded", &answers),
        ]);
    }
    assert_eq!(refused, [[4, 0], [20, 0], [0, 4], [0, 20], [4, 0]]);
    host.drain().await;
}

#[test]
fn clients_that_give_up_during_a_load_leave_nothing_behind() {
    let mut room = skirmish();
    room.rig.paused = true;
    for _ in 0..2000 {
        let client = room.connect(&ann());
        room.disconnect(client);
    }
    let read = room.ask(Request::Read);
    room.rig.resume();
    assert_eq!(room.answer(read), "ok");
}

#[tokio::test]
async fn a_host_loads_only_so_many_rooms() {
    let database = TestDatabase::sqlite();
    let (host, _) = start(
        &database,
        "lone",
        HostOptions {
            max_rooms: 1,
            ..HostOptions::default()
        },
        NoPeers,
    )
    .await;
    open_pit(&host).await;
    host.create("den", "arena").await.unwrap();
    assert_eq!(
        host.view("den", &ann()).await.unwrap_err().code(),
        "Overloaded"
    );
    assert_eq!(send(&host, "blow", hit("orc")).await, Ok(at("1@2")));
    host.drain().await;
}

#[tokio::test]
async fn redirects_do_not_write_over_a_rooms_diagnostics() {
    let database = TestDatabase::sqlite();
    let (owner, store) = lone_host(&database).await;
    let (other, _) = start(&database, "other", HostOptions::default(), Reachable::up()).await;
    open_pit(&owner).await;
    assert_eq!(
        send(&owner, "fault", Command::PanicInDecide)
            .await
            .unwrap_err()
            .code(),
        "Panicked"
    );
    for _ in 0..DIAGNOSTICS_KEPT {
        assert_eq!(other.view("pit", &ann()).await.unwrap_err().code(), "Moved");
    }
    other.drain().await;
    owner.drain().await;
    let history = store.diagnostics().of_room(store.key("pit")).await.unwrap();
    assert!(
        history
            .iter()
            .any(|it| it.reason.contains("a faulty decision")),
        "{history:?}"
    );
    assert!(history.iter().all(|it| it.host == "lone"), "{history:?}");
}

#[tokio::test]
async fn a_hidden_client_keeps_no_view_alive() {
    let database = TestDatabase::sqlite();
    let (host, _) = lone_host(&database).await;
    open_pit(&host).await;
    let mut hidden = host.connect("pit", &ann(), true).await.unwrap();
    let Update::View(frame) = next(&mut hidden).await else {
        panic!("it starts with a view")
    };
    hidden.set_visible(false);
    hidden
        .command("blow", wire::encode(&hit("orc")).unwrap())
        .await
        .unwrap();
    let mut watching = host.connect("pit", &ann(), true).await.unwrap();
    next(&mut watching).await;
    assert_eq!(std::sync::Arc::strong_count(&frame.view), 1);
    host.drain().await;
}
