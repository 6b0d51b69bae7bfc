//! A real host on a real store.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::future::BoxFuture;
use roomlog_core::At;
use roomlog_core::Cartridges;
use roomlog_core::wire;
use roomlog_event_store::{DIAGNOSTICS_KEPT, Diagnostic, Store};
use roomlog_room_host::{Connection, Host, HostOptions, NoPeers, Peers, Rejection, Update};
use roomlog_snapshotter::Snapshots;
use test_support::TestDatabase;

use crate::arena::{Arena, Command, hit, poison, set, spawn};
use crate::support::{ann, at, gm, json, seconds};

test_support::on_both_backends!(
    a_drained_room_is_disowned_and_comes_back_from_its_snapshot,
    a_room_is_redirected_to_until_its_host_stops_answering,
    an_overdue_timer_is_adopted,
    a_slow_connection_catches_up,
    scripts_and_checkouts_go_through_the_host,
    diagnostics_outlive_the_task_and_are_bounded,
    every_metric_starts_at_zero,
);

#[derive(Clone)]
pub struct Reachable(Arc<AtomicBool>);

impl Reachable {
    pub fn up() -> Self {
        Self(Arc::new(true.into()))
    }
}

impl Peers for Reachable {
    fn answers<'a>(&'a self, _: &'a str) -> BoxFuture<'a, bool> {
        Box::pin(async { self.0.load(Ordering::SeqCst) })
    }
}

pub async fn start(
    database: &TestDatabase,
    address: &str,
    options: HostOptions,
    peers: impl Peers,
) -> (Host, Store) {
    let store = Store::open(database.location()).await.unwrap();
    let snapshots = Snapshots::new(
        &store,
        Cartridges::default()
            .with(roomlog_sdk::cartridge::<Arena>().unwrap())
            .unwrap(),
    );
    (Host::start(&snapshots, options, address, peers), store)
}

pub async fn lone_host(database: &TestDatabase) -> (Host, Store) {
    start(database, "lone", HostOptions::default(), NoPeers).await
}

pub async fn send(host: &Host, id: &str, command: Command) -> Result<At, Rejection> {
    host.command("pit", &ann(), id, wire::encode(&command).unwrap())
        .await
}

pub async fn open_pit(host: &Host) {
    assert_eq!(host.create("pit", "arena").await, Ok(()));
    assert_eq!(send(host, "birth", spawn("orc", 8)).await, Ok(at("1@1")));
}

pub async fn next(connection: &mut Connection) -> Update {
    tokio::time::timeout(seconds(30), connection.next())
        .await
        .expect("an update comes")
}

pub async fn eventually(mut holds: impl AsyncFnMut() -> bool) {
    let poll = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(seconds(30), poll)
        .await
        .expect("it comes to hold");
}

/// A counter, named with its labels and without the prefix.
pub fn metric(host: &Host, series: &str) -> u64 {
    let text = prometheus::TextEncoder::new()
        .encode_to_string(&host.metrics().gather())
        .unwrap();
    text.lines()
        .find_map(|line| {
            line.strip_prefix(&format!("roomlog_{series} "))?
                .parse()
                .ok()
        })
        .unwrap()
}

async fn a_drained_room_is_disowned_and_comes_back_from_its_snapshot(database: &TestDatabase) {
    let (host, store) = lone_host(database).await;
    assert_eq!(
        send(&host, "early", hit("orc")).await.unwrap_err().code(),
        "NotFound"
    );
    open_pit(&host).await;
    assert_eq!(
        store.head("pit").await.unwrap().owner.as_deref(),
        Some("lone")
    );
    host.drain().await;
    assert_eq!(store.head("pit").await.unwrap().owner, None);
    assert_eq!(
        send(&host, "late", hit("orc")).await.unwrap_err().code(),
        "Draining"
    );

    let (host, _) = lone_host(database).await;
    assert_eq!(
        json(&host.view("pit", &ann()).await.unwrap())["hp"]["orc"],
        8
    );
    assert_eq!(send(&host, "birth", spawn("orc", 8)).await, Ok(at("1@1")));
    host.drain().await;
    let history = store.diagnostics().of_room(store.key("pit")).await.unwrap();
    assert!(
        history.iter().any(|it| it
            .reason
            .starts_with("from the snapshot at 1@1 and 0 events")),
        "{history:?}"
    );
}

async fn a_room_is_redirected_to_until_its_host_stops_answering(database: &TestDatabase) {
    let first_is_up = Reachable::up();
    let (first, store) = start(database, "first", HostOptions::default(), Reachable::up()).await;
    let (second, _) = start(
        database,
        "second",
        HostOptions::default(),
        first_is_up.clone(),
    )
    .await;
    open_pit(&first).await;
    let epoch = store.head("pit").await.unwrap().epoch;
    assert_eq!(
        send(&second, "blow", hit("orc")).await,
        Err(Rejection::Moved("first".into()))
    );

    first_is_up.0.store(false, Ordering::SeqCst);
    assert_eq!(send(&second, "blow", hit("orc")).await, Ok(at("1@2")));
    assert_eq!(
        send(&first, "fenced", hit("orc")).await,
        Err(Rejection::Moved("second".into()))
    );
    first.drain().await;
    let head = store.head("pit").await.unwrap();
    assert_eq!(
        (head.epoch, head.owner.as_deref(), head.at),
        (epoch + 1, Some("second"), at("1@2"))
    );
    second.drain().await;
}

async fn an_overdue_timer_is_adopted(database: &TestDatabase) {
    let (host, store) = lone_host(database).await;
    open_pit(&host).await;
    send(&host, "venom", poison("orc", 1)).await.unwrap();
    host.drain().await;
    let (heir, _) = lone_host(database).await;
    eventually(async || store.head("pit").await.unwrap().next_due.is_none()).await;
    // Others can read a commit before its host has the database's answer.
    let stored = store.head("pit").await.unwrap().at;
    eventually(async || heir.view("pit", &ann()).await.unwrap().at == stored).await;
    assert_eq!(
        json(&heir.view("pit", &ann()).await.unwrap())["hp"]["orc"],
        7
    );
    heir.drain().await;
}

async fn a_slow_connection_catches_up(database: &TestDatabase) {
    let (host, _) = lone_host(database).await;
    open_pit(&host).await;
    let mut slow = host.connect("pit", &ann(), true).await.unwrap();
    let mut quick = host.connect("pit", &gm(), true).await.unwrap();
    assert!(matches!(
        (next(&mut slow).await, next(&mut quick).await),
        (Update::View(_), Update::View(_))
    ));
    for id in ["one", "two", "three"] {
        let stored = quick
            .command(id, wire::encode(&hit("orc")).unwrap())
            .await
            .unwrap();
        assert!(matches!(next(&mut quick).await, Update::Patch(frame, _) if frame.at == stored));
    }
    assert!(matches!(next(&mut slow).await, Update::View(frame) if json(&frame)["hp"]["orc"] == 5));
    host.drain().await;
    assert!(matches!(next(&mut slow).await, Update::Closed(why) if why.code() == "Draining"));
}

async fn scripts_and_checkouts_go_through_the_host(database: &TestDatabase) {
    let (host, _) = lone_host(database).await;
    open_pit(&host).await;
    let (hp, premise) = host
        .read("pit", |arena: &Arena| *arena.fighters.get("orc").unwrap())
        .await
        .unwrap();
    let doubled = [set("orc", hp * 2)];
    assert_eq!(
        host.apply::<Arena>("pit", "script", "one", premise.clone(), &doubled)
            .await,
        Ok(at("1@2"))
    );
    assert_eq!(
        host.apply::<Arena>("pit", "script", "two", premise, &doubled)
            .await
            .unwrap_err()
            .code(),
        "script:stale"
    );
    let preview = host
        .prepare_checkout("pit", &gm(), at("1@1"), Some("undo"))
        .await
        .unwrap();
    for _ in 0..2 {
        assert_eq!(
            host.commit_checkout("pit", &gm(), &preview.candidate).await,
            Ok(at("2@1"))
        );
    }
    assert_eq!(
        json(&host.view("pit", &ann()).await.unwrap())["hp"]["orc"],
        8
    );
    host.drain().await;
}

async fn diagnostics_outlive_the_task_and_are_bounded(database: &TestDatabase) {
    let options = HostOptions {
        dormant_after: Duration::ZERO,
        ..HostOptions::default()
    };
    let (host, store) = start(database, "lone", options, NoPeers).await;
    open_pit(&host).await;
    let key = store.key("pit");
    let events = async || {
        store
            .diagnostics()
            .of_room(key)
            .await
            .unwrap()
            .into_iter()
            .map(|it| it.event)
            .collect::<Vec<_>>()
    };
    eventually(async || events().await == ["Active", "loaded", "Deactivated"]).await;
    host.drain().await;

    let time = store.now();
    let entry = |nth: usize| {
        (
            key,
            Diagnostic {
                time,
                host: "lone".into(),
                event: nth.to_string(),
                reason: "".into(),
            },
        )
    };
    store
        .diagnostics()
        .record(&(0..DIAGNOSTICS_KEPT + 5).map(entry).collect::<Vec<_>>())
        .await
        .unwrap();
    assert_eq!(
        events().await,
        (5..DIAGNOSTICS_KEPT + 5)
            .map(|nth| nth.to_string())
            .collect::<Vec<_>>()
    );
}

async fn every_metric_starts_at_zero(database: &TestDatabase) {
    let (host, _) = lone_host(database).await;
    let scrape = || {
        prometheus::TextEncoder::new()
            .encode_to_string(&host.metrics().gather())
            .unwrap()
    };
    let text = scrape();
    assert!(
        text.lines()
            .all(|line| line.starts_with('#') || line.ends_with(" 0")),
        "{text}"
    );
    for name in [
        "room_dormant_total{reason=\"grace_elapsed\"}",
        "room_dormant_duration_seconds_count",
        "campaign_branch_suspended_while_rooms_active_total",
        "room_hydration_abandoned_total{reason=\"deadline\"}",
        "tick_overrun_total",
        "effect_batch_stale_total",
        "checkout_prepare_duration_seconds_count",
        "checkout_candidate_invalidated_total",
        "checkout_swap_duration_seconds_count",
    ] {
        assert!(text.contains(&format!("roomlog_{name} 0")), "{name}");
    }
    open_pit(&host).await;
    host.drain().await;
    assert_eq!(
        scrape().lines().count(),
        text.lines().count(),
        "no series appears late"
    );
    assert!(scrape().contains("roomlog_appends_total{outcome=\"stored\"} 1"));
}
