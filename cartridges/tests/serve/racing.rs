//! Choosing a lobby's rounds.

use std::collections::BTreeSet;

use roomlog::serde_json::json;
use roomlog_cartridges::route::rounds;

use crate::support::*;

#[test]
fn a_gm_starts_no_round_twice_for_the_racers_even_after_a_crash() {
    let database = TestDatabase::sqlite();
    let roomlog = stock(database.location());
    let mut clock = SkippingClock::default();
    let skipping = clock.given_to(&roomlog);
    let mut host = Served::start(&skipping, "--lease 1s");
    let gm = token(&roomlog, "gm", "gm", "");
    host.create("lobby", "route", &gm);
    let ann = token(&roomlog, "ann", "player", "");
    host.command("lobby", &ann, "join", &json!({ "type": "Join" }))
        .ok();

    let kind = &rounds()[0];
    let pool = rounds()
        .iter()
        .filter(|round| (round.category, round.difficulty) == (kind.category, kind.difficulty));
    let pool: BTreeSet<_> = pool.map(|round| round.id.clone()).collect();
    let [category, difficulty] = [json!(kind.category), json!(kind.difficulty)];
    let next = format!(
        "/v1/rooms/lobby/lookups/next_round?category={}&difficulty={}",
        category.as_str().unwrap(),
        difficulty.as_str().unwrap()
    );

    let mut started = BTreeSet::new();
    for number in 0..pool.len() {
        let round = host.get(&next, &gm).ok()["id"].take();
        let start = json!({ "type": "Start", "mode": "lobby", "round": round, "interrupt": true });
        host.command("lobby", &gm, &number.to_string(), &start).ok();
        started.insert(round.as_str().unwrap().to_string());

        if number == 1 {
            host.process.signal("KILL");
            host = Served::start(&skipping, "--lease 1s");
        }
        clock.skip(6, &host);
    }
    assert!(pool.len() > 2);
    assert_eq!(started, pool);
}
