use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};

use roomlog::serde_json::json;

use crate::support::*;

on_both_backends!(a_host_redirects_to_the_owner_and_takes_over_a_frozen_one);

async fn a_host_redirects_to_the_owner_and_takes_over_a_frozen_one(database: &TestDatabase) {
    let ((first, gm), (second, _)) = (
        hosting(database.location(), "--recheck-interval-ms 100"),
        hosting(database.location(), ""),
    );
    let mut client = first.live("r", &gm);
    client.catch_up(&first.command("r", &gm, "k1", &set("a", 1)).ok()["at"]);
    let redirect = second.command("r", &gm, "k2", &set("a", 2));
    assert_eq!(redirect.problem(307, "Moved")["owner"], first.url);
    assert_eq!(
        redirect.headers["location"],
        format!("{}/v1/rooms/r/commands", first.url)
    );
    assert_eq!(second.live("r", &gm).expect("moved")["owner"], first.url);

    // On SQLite a process that is frozen inside a transaction stops everyone, so it is frozen under
    // our own lock.
    let store = roomlog::Store::open(database.location()).await.unwrap();
    let lock = store
        .db()
        .begin(std::time::Duration::from_secs(60))
        .await
        .unwrap();
    first.process.signal("STOP");
    lock.rollback().await.unwrap();
    assert_eq!(
        second.command("r", &gm, "k2", &set("a", 2)).ok()["at"],
        "1@2"
    );
    first.process.signal("CONT");
    assert_eq!(client.expect("moved")["owner"], second.url);
    first
        .command("r", &gm, "k3", &set("a", 3))
        .problem(307, "Moved");
}

#[tokio::test(flavor = "multi_thread")]
async fn killing_the_owner_mid_fight_loses_and_repeats_nothing() {
    const PLAYERS: usize = 4;
    const TURNS: usize = 60;
    let database = TestDatabase::postgres().await;
    let roomlog = stock(database.location());
    let (hosts, gm) = (
        [(); 2].map(|()| Served::start(&roomlog, "--snapshot-every 20")),
        token(&roomlog, "gm", "gm", ""),
    );
    hosts[0].create("fight", "tabletop", &gm);
    let ogre = r#"{"creature":"ogre","name":"Ogre","side":"monster","max_hp":1000000,"armour":5,"cell":{"x":0,"y":0}}"#;
    let add = |id: &str| {
        format!(
            r#"{{"room":"fight","type":"CreatureAdded","data":{}}}"#,
            ogre.replace("\"ogre\"", &format!("{id:?}"))
        ) + "\n"
    };
    roomlog.import(&(add("ogre") + &add("troll")));
    hosts[0].get("/v1/rooms/fight/view", &gm).ok();

    let answered = AtomicUsize::new(0);
    let fight = |player: usize| {
        let turn = |turn| {
            let (key, attack) = (
                format!("{player}-{turn}"),
                json!({ "type": "Attack", "by": "troll", "target": "ogre", "damage": { "count": 2, "sides": 6 } }),
            );
            let mut tries = hosts
                .iter()
                .cycle()
                .skip(player)
                .take(2000)
                .filter_map(|host| host.try_command("fight", &gm, &key, &attack));
            let at = tries
                .find(|reply| ![307, 503].contains(&reply.status))
                .unwrap()
                .ok()["at"]
                .take();
            answered.fetch_add(1, Ordering::Relaxed);
            (key, at)
        };
        (0..TURNS).map(turn).collect::<Vec<_>>()
    };
    let acknowledged: BTreeMap<_, _> = std::thread::scope(|scope| {
        let players: Vec<_> = (0..PLAYERS)
            .map(|player| scope.spawn(move || fight(player)))
            .collect();
        while answered.load(Ordering::Relaxed) < TURNS && !players[0].is_finished() {
            std::thread::yield_now();
        }
        hosts[0].process.signal("KILL");
        players
            .into_iter()
            .flat_map(|player| player.join().unwrap())
            .collect()
    });

    let records = roomlog.list("export").split_off(2);
    let commits = records
        .iter()
        .filter(|record| record["commit_index"].as_u64().unwrap() + 1 == record["commit_size"]);
    let commits: Vec<_> = commits
        .map(|last| {
            (
                last["command"].as_str().unwrap().to_owned(),
                last["at"].clone(),
            )
        })
        .collect();
    assert_eq!(commits.len(), PLAYERS * TURNS);
    assert_eq!(
        commits.into_iter().collect::<BTreeMap<_, _>>(),
        acknowledged
    );
    assert!(
        hosts[1].metric("appends_total{outcome=\"stored\"}") > 0.0,
        "the kill came after the fight"
    );
    assert_eq!(
        roomlog.get("state fight")["state"],
        roomlog.get("state fight --replay")["state"]
    );
}
