//! Sealing in a host's background.

use roomlog::serde_json::json;

use crate::support::*;

on_both_backends!(play_streams_and_retries_go_on_while_a_host_seals);

async fn play_streams_and_retries_go_on_while_a_host_seals(database: &TestDatabase) {
    let roomlog = stock(database.location());
    let arguments = "--seal-after 0s --poll 20ms --snapshot-every 4";
    let (host, gm) = hosting(database.location(), arguments);
    let auditor = token(&roomlog, "ann", "auditor", "");
    let mut stream = host.events("/v1/rooms/r/events", &auditor, None);

    let send = |host: &Served, number: u64| {
        let reply = host.command("r", &gm, &format!("k{number}"), &set("a", number));
        reply.ok()["at"].take()
    };
    for number in 1..=12 {
        send(&host, number);
        assert_eq!(stream.next().unwrap().0, number);
        if number.is_multiple_of(3) {
            let is_sealed = || host.metric("sealed_records_total") == number as f64;
            wait_until("the host had sealed the room", is_sealed);
        }
    }
    drop(stream);
    host.process.signal("TERM");
    host.process.finish();

    // This one has none of it in memory.
    let host = Served::start(&roomlog, "");
    assert_eq!(
        [send(&host, 2), send(&host, 13)],
        [json!("1@2"), json!("1@13")]
    );
    let resumed = host.events("/v1/rooms/r/events", &auditor, Some(7)).take(6);
    assert!(resumed.map(|(position, _)| position).eq(8..=13));
    assert!(!roomlog.get("state r")["hydration"]["snapshot"].is_null());
    roomlog.get("audit verify");
}
