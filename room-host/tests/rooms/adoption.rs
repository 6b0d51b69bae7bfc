//! Timers whose rooms are not loaded.

use std::io::Cursor;
use std::time::Duration;

use roomlog_core::Cartridges;
use roomlog_event_store::db::{IDLE_LIMIT, sql};
use roomlog_event_store::{Store, StoreRoomData, delete_room_data, import};
use roomlog_room_host::{Host, HostOptions, NoPeers};
use test_support::TestDatabase;

use crate::arena::{Arena, STALL, poison};
use crate::hosting::{eventually, lone_host, metric, open_pit, send, start};

test_support::on_both_backends!(
    a_timer_that_came_due_in_an_outage_fires_after_it,
    a_host_whose_claim_lands_late_fires_the_rooms_timer,
    a_room_that_was_archived_while_it_was_adopted_is_adopted_once_restored,
    a_room_that_is_archived_while_it_loads_is_absent_and_not_unreadable,
    a_sleeping_host_wakes_the_room_that_it_let_go,
    an_awake_host_wakes_a_room_whose_host_is_gone,
);

/// Reads work, and taking a room does not.
const FAIL_CLAIMS: &str = "
    {postgres: ALTER TABLE roomlog_rooms ADD CONSTRAINT outage CHECK (owner IS NULL)}
    {sqlite: CREATE TRIGGER outage BEFORE UPDATE OF owner ON roomlog_rooms
        BEGIN SELECT RAISE(ABORT, 'out'); END}";

const ALLOW_CLAIMS: &str =
    "{postgres: ALTER TABLE roomlog_rooms DROP CONSTRAINT outage}{sqlite: DROP TRIGGER outage}";

async fn run(store: &Store, statement: &'static str) {
    store.db().execute(sql(statement)).await.unwrap();
}

/// The room's timer is due in an hour.
async fn room_without_a_host(database: &TestDatabase) -> Store {
    let (host, store) = lone_host(database).await;
    open_pit(&host).await;
    send(&host, "venom", poison("orc", 3600)).await.unwrap();
    host.drain().await;
    store
}

async fn a_timer_that_came_due_in_an_outage_fires_after_it(database: &TestDatabase) {
    let store = room_without_a_host(database).await;
    run(&store, FAIL_CLAIMS).await;
    run(&store, "UPDATE roomlog_rooms SET next_due = 0").await;

    let never = Duration::from_secs(3600);
    let options = HostOptions {
        hydration_deadline: Duration::from_secs(2),
        upkeep_interval: never,
        ..HostOptions::default()
    };
    let (heir, _) = start(database, "heir", options, NoPeers).await;
    eventually(async || {
        metric(
            &heir,
            r#"room_hydration_abandoned_total{reason="deadline"}"#,
        ) > 0
    })
    .await;
    run(&store, ALLOW_CLAIMS).await;
    eventually(async || store.head("pit").await.unwrap().next_due.is_none()).await;
    heir.drain().await;
}

async fn a_host_whose_claim_lands_late_fires_the_rooms_timer(database: &TestDatabase) {
    let store = room_without_a_host(database).await;
    run(&store, FAIL_CLAIMS).await;

    let options = HostOptions {
        hydration_deadline: Duration::from_millis(200),
        hydration_absorption: Duration::ZERO,
        keepalive_after_dormant: Duration::ZERO,
        upkeep_interval: Duration::from_millis(50),
        ..HostOptions::default()
    };
    let (heir, _) = start(database, "heir", options, NoPeers).await;
    heir.hold("pit").await.unwrap_err();
    // Long enough to fall asleep, if it had no reason not to.
    tokio::time::sleep(Duration::from_millis(500)).await;

    run(&store, ALLOW_CLAIMS).await;
    let late_claim = "UPDATE roomlog_rooms SET owner = 'heir', epoch = epoch + 1, next_due = 0";
    run(&store, late_claim).await;
    eventually(async || store.head("pit").await.unwrap().next_due.is_none()).await;
    heir.drain().await;
}

async fn a_room_that_was_archived_while_it_was_adopted_is_adopted_once_restored(
    database: &TestDatabase,
) {
    let store = room_without_a_host(database).await;
    let options = HostOptions {
        upkeep_interval: Duration::from_millis(50),
        ..HostOptions::default()
    };
    let (heir, _) = start(database, "heir", options, NoPeers).await;
    eventually(async || !heir.wakefulness().is_awake()).await;
    run(&store, "UPDATE roomlog_rooms SET next_due = 0").await;

    // The scan still sees the timer, and taking the room waits for the commit.
    let mut archiving = store.db().begin(IDLE_LIMIT).await.unwrap();
    let mark = sql("UPDATE roomlog_rooms SET archived = 1, epoch = epoch + 1, next_due = NULL");
    archiving.execute(mark).await.unwrap();
    heir.wakefulness().extend(Duration::from_secs(60));
    tokio::time::sleep(Duration::from_millis(500)).await;
    archiving.commit().await.unwrap();
    tokio::time::sleep(Duration::from_millis(500)).await;

    let restore = "UPDATE roomlog_rooms SET archived = 0, epoch = epoch + 1, next_due = 0";
    run(&store, restore).await;
    eventually(async || store.head("pit").await.unwrap().next_due.is_none()).await;
    heir.drain().await;
}

/// Returns its host, which has let it go with a timer pending.
async fn room_let_go(database: &TestDatabase) -> (Host, Store) {
    let options = HostOptions {
        dormant_after: Duration::ZERO,
        upkeep_interval: Duration::from_millis(50),
        ..HostOptions::default()
    };
    let (host, store) = start(database, "first", options, NoPeers).await;
    open_pit(&host).await;
    // It has made its last scan by then.
    eventually(async || !host.wakefulness().is_awake()).await;
    send(&host, "venom", poison("orc", 6)).await.unwrap();
    eventually(async || !host.wakefulness().is_awake()).await;
    (host, store)
}

/// An unreadable room's timers are left alone for a while, even if it is restored meanwhile.
async fn a_room_that_is_archived_while_it_loads_is_absent_and_not_unreadable(
    database: &TestDatabase,
) {
    let (host, store) = lone_host(database).await;
    let arena = roomlog_sdk::cartridge::<Arena>().unwrap();
    let cartridges = Cartridges::default().with(arena).unwrap();
    // More pages than a reader fetches ahead.
    let line = r#"{"room":"pit","cartridge":"arena","type":"Stalled","data":{}}"#;
    let history = Cursor::new(format!("{line}\n").repeat(12_000));
    import(&store, &cartridges, history).await.unwrap();

    let stall = STALL.lock().await;
    let archiving = async {
        eventually(async || store.head("pit").await.unwrap().owner.is_some()).await;
        let head = store.head("pit").await.unwrap();
        let markers = store.markers();
        let marker = markers
            .archive(&head, &Default::default(), &[], || Ok(()))
            .await
            .unwrap();
        delete_room_data(&store, &[&StoreRoomData], &marker)
            .await
            .unwrap();
        drop(stall);
    };
    let (loaded, ()) = tokio::join!(host.hold("pit"), archiving);
    assert_eq!(loaded.unwrap_err().code(), "NotFound");
    host.drain().await;
}

async fn a_sleeping_host_wakes_the_room_that_it_let_go(database: &TestDatabase) {
    let (host, store) = room_let_go(database).await;
    eventually(async || store.head("pit").await.unwrap().next_due.is_none()).await;
    host.drain().await;
}

async fn an_awake_host_wakes_a_room_whose_host_is_gone(database: &TestDatabase) {
    let (heir, _) = start(database, "heir", HostOptions::default(), NoPeers).await;
    heir.wakefulness().extend(Duration::from_secs(60));
    let (host, store) = room_let_go(database).await;
    host.drain().await;
    eventually(async || store.head("pit").await.unwrap().next_due.is_none()).await;
    heir.drain().await;
}
