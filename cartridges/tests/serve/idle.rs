use std::time::Duration;

use roomlog::serde_json::json;
use test_support::OwnPostgres;

use crate::support::*;

pub const BRISK: &str = "--room-dormant-after-ms 200 --keepalive-after-dormant-ms 300 --upkeep-interval-ms 50 --recheck-interval-ms 50 \
                     --poll 50ms --lease 1s --seal-after 0s --seal-rate 1";

/// Many times longer than every interval above.
const SILENCE: Duration = Duration::from_secs(2);

#[test]
fn an_idle_host_sends_nothing_to_the_database_and_then_serves_the_next_command() {
    let server = OwnPostgres::start();
    let (host, gm) = hosting(server.url(), BRISK);
    let mut hidden = host.live("r", &gm);
    hidden.catch_up(&host.command("r", &gm, "k1", &set("a", 1)).ok()["at"]);
    hidden.send(&json!({ "type": "visibility", "visible": false }));
    host.create("unloaded", "document", &gm);
    host.command("unloaded", &gm, "k1", &set("a", 1)).ok();

    // At that rate, the sealer is left with a backlog.
    let mut logged = Vec::new();
    wait_until(
        "the server's log went quiet, health checks, scrapes and pings notwithstanding",
        || {
            logged = server.client_log();
            for _ in 0..10 {
                assert_eq!(
                    [
                        host.get("/healthz", "").status,
                        host.get("/metrics", "").status
                    ],
                    [200; 2]
                );
                hidden.send(&json!({ "type": "ping" }));
                hidden.expect("pong");
                std::thread::sleep(SILENCE / 10);
            }
            // A failure shows what kept the database awake.
            let since = server.client_log().split_off(logged.len());
            println!(
                "{} statements, the last: {:#?}",
                since.len(),
                since.last_chunk::<5>()
            );
            since.is_empty()
        },
    );
    assert!(
        logged.iter().any(|line| line.contains("roomlog_records")),
        "the log shows statements"
    );
    assert_eq!(
        [
            host.metric("rooms{liveness=\"dormant\"}"),
            host.metric("rooms{liveness=\"active\"}")
        ],
        [1.0, 0.0]
    );
    assert_eq!(
        host.metric("room_dormant_total{reason=\"grace_elapsed\"}"),
        1.0
    );

    // A suspended database comes back as a new server, and that is no fault while no room is
    // Active.
    server.crash_and_restart();
    assert_eq!(host.command("r", &gm, "k2", &set("a", 2)).ok()["at"], "1@2");
    hidden.send(&json!({ "type": "visibility", "visible": true }));
    assert_eq!(hidden.expect("view")["at"], "1@2");
    wait_until("it was projected", || {
        stock(server.url()).list("projections query activity --room r")[0]["events"] == 2
    });
    assert_eq!(
        host.metric("campaign_branch_suspended_while_rooms_active_total"),
        0.0
    );

    let pings = || {
        server
            .client_log()
            .iter()
            .filter(|line| line.contains("pg_postmaster_start_time"))
            .count()
    };
    let before = pings();
    wait_until("the host pinged", || pings() > before + 1);
    server.crash_and_restart();
    wait_until("the restart was noticed", || {
        host.metric("campaign_branch_suspended_while_rooms_active_total") == 1.0
    });
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_host_does_not_sleep_on_an_append_that_another_worker_never_gets_to() {
    let database = TestDatabase::sqlite();
    let roomlog = stock(database.location());
    let (host, gm) = hosting(database.location(), BRISK);
    let mut player = host.live("r", &gm);
    player.catch_up(&host.command("r", &gm, "k1", &set("a", 1)).ok()["at"]);
    let has_caught_up = || {
        let builds = roomlog.list("projections status");
        !builds.is_empty() && builds.iter().all(|build| build["lag"] == 0)
    };
    wait_until("the read models caught up", has_caught_up);

    // Its leases outlast the host's wakefulness.
    let take_over =
        "UPDATE roomlog_leases SET owner = 'another', token = token + 1, expires = {now} + 4000000";
    run_sql(database.location(), take_over);
    host.command("r", &gm, "k2", &set("a", 2)).ok();
    drop(player);
    wait_until("they did so again, with no request", has_caught_up);
}

#[test]
fn a_host_that_gets_no_request_looks_for_work_once_and_then_sleeps() {
    let server = OwnPostgres::start();
    let roomlog = stock(server.url());
    roomlog.import(&json!({ "room": "r", "cartridge": "document", "type": "Set", "data": { "key": "k", "value": 1 } }).to_string());
    let _host = Served::start(&roomlog, "");

    wait_until("the server's log went quiet", || {
        let before = server.client_log().len();
        std::thread::sleep(SILENCE);
        server.client_log().len() == before
    });
    // Each look starts to listen afresh.
    let log = server.client_log();
    let looks = log
        .iter()
        .filter(|line| line.contains("LISTEN \"roomlog\""));
    assert!(looks.count() <= 4);
}
