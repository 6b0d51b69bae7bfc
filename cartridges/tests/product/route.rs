use std::collections::BTreeSet;
use std::time::Duration;

use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use roomlog::serde_json::json;
use roomlog::{Caller, Store, TestRoom};
use roomlog_cartridges::route::*;
use test_support::{TestDatabase, on_both_backends};

use crate::support::stock;

on_both_backends!(history_from_every_room_steers_the_next_round);

const COUNTDOWN: Duration = Duration::from_secs(5);

fn any_filter(random: &mut ChaCha8Rng) -> Filter {
    let Round {
        category,
        difficulty,
        ..
    } = *rounds().choose(random).unwrap();
    Filter {
        category: random.random::<bool>().then_some(category),
        difficulty: random.random::<bool>().then_some(difficulty),
    }
}

#[test]
fn every_round_starts_with_a_choice_and_every_filter_has_rounds() {
    assert_eq!(
        targets("lonefang").len(),
        1,
        "the graph has a start that is not eligible"
    );
    assert!(
        rounds()
            .iter()
            .all(|round| targets(&round.start).len() >= 2)
    );
    assert_eq!(
        rounds()
            .iter()
            .map(|round| (round.category, round.difficulty))
            .collect::<BTreeSet<_>>()
            .len(),
        9
    );
}

#[test]
fn under_one_filter_each_cycle_has_every_round_once() {
    for seed in 0..40 {
        let random = &mut ChaCha8Rng::seed_from_u64(seed);
        let (filter, mut history) = (any_filter(random), Vec::new());
        let pool: BTreeSet<_> = rounds()
            .iter()
            .filter(|round| filter.admits(round))
            .map(|round| &round.id)
            .collect();
        for _ in 0..3 * pool.len() {
            history.push(
                select(rounds(), filter, &history, |count| {
                    random.random_range(0..count)
                })
                .unwrap()
                .id
                .clone(),
            );
        }
        assert!(
            history
                .chunks(pool.len())
                .all(|cycle| cycle.iter().collect::<BTreeSet<_>>() == pool),
            "seed {seed}"
        );
        assert!(
            pool.len() == 1 || history.windows(2).all(|pair| pair[0] != pair[1]),
            "seed {seed}"
        );
    }
}

#[test]
fn changing_the_filter_makes_no_round_fresh() {
    for seed in 0..100 {
        let (random, mut history) = (&mut ChaCha8Rng::seed_from_u64(seed), Vec::new());
        let few: Vec<_> = rounds()
            .sample(random, seed as usize % 12)
            .cloned()
            .collect();
        for _ in 0..30 {
            let filter = any_filter(random);
            let pool: Vec<_> = few.iter().filter(|round| filter.admits(round)).collect();
            let chosen = select(&few, filter, &history, |count| {
                random.random_range(0..count)
            });
            assert_eq!(chosen.is_none(), pool.is_empty(), "seed {seed}");
            let Some(chosen) = chosen else { continue };
            let all_played = pool.iter().all(|round| history.contains(&round.id));
            assert!(
                pool.contains(&chosen) && (all_played || !history.contains(&chosen.id)),
                "seed {seed}"
            );
            assert!(
                pool.len() == 1 || history.last() != Some(&chosen.id),
                "seed {seed}"
            );
            history.push(chosen.id.clone());
        }
    }
}

#[test]
fn a_pool_of_one_repeats_and_a_pool_of_none_gives_nothing() {
    let one = &rounds()[..1];
    assert_eq!(
        select(one, Filter::default(), &[one[0].id.clone()], |_| 0),
        one.first()
    );
    assert_eq!(
        select(&[], Filter::default(), &[], |_| unreachable!()),
        None
    );
}

#[test]
fn a_friend_who_joins_a_solo_waits_for_the_next_round_and_nobody_is_cut_off_unasked() {
    let mut room = TestRoom::<Race>::with_seed(1);
    let [ann, bob] = ["ann", "bob"].map(Caller::player);
    for _ in 0..2 {
        room.when(&ann, start(Mode::Solo, &rounds()[0])).accepted();
        room.advance(COUNTDOWN);
    }
    room.when(&bob, Command::Join).accepted();
    let client = room.connect(&bob);
    assert_eq!(room.view(client)["racers"]["bob"]["waiting"], true);

    room.when(&ann, start(Mode::Lobby, &rounds()[1])).accepted();
    room.advance(COUNTDOWN);
    room.when(&ann, start(Mode::Lobby, &rounds()[2]))
        .refused("AlreadyStarted");
    room.when(&bob, Command::GiveUp).accepted();
    room.when(&ann, start(Mode::Lobby, &rounds()[2])).accepted();
}

#[test]
fn a_friend_joins_during_the_countdown_and_races() {
    let mut room = TestRoom::<Race>::with_seed(1);
    let [ann, bob] = ["ann", "bob"].map(Caller::player);
    room.when_creating(&ann, Command::Open { listed: true })
        .accepted();
    room.when(&ann, start(Mode::Lobby, &rounds()[0])).accepted();
    room.when_joining(&bob, Command::Join).accepted();

    let client = room.connect(&bob);
    assert_eq!(room.view(client)["trail"], json!([rounds()[0].start]));
}

#[test]
fn the_lead_passes_on_when_its_holder_is_away_or_leaves() {
    let mut room = TestRoom::<Race>::with_seed(1);
    let [ann, bob] = ["ann", "bob"].map(Caller::player);
    let watching = room.connect(&bob);
    for player in [&ann, &bob] {
        room.when(player, Command::Join).accepted();
    }
    assert_eq!(room.view(watching)["lead"], "ann");

    room.advance(Duration::from_secs(11));
    assert_eq!(room.view(watching)["lead"], "bob");
    room.when(&bob, start(Mode::Lobby, &rounds()[0])).accepted();

    room.connect(&ann);
    room.advance(COUNTDOWN + Duration::from_secs(1));
    assert_eq!(room.view(watching)["lead"], "ann");
    room.when(&ann, Command::Leave).accepted();
    assert_eq!(room.view(watching)["lead"], "bob");
}

#[test]
fn leaving_and_coming_back_gives_no_second_try() {
    let mut room = TestRoom::<Race>::with_seed(1);
    let [ann, bob] = ["ann", "bob"].map(Caller::player);
    let watching = room.connect(&ann);
    for player in [&ann, &bob] {
        room.when(player, Command::Join).accepted();
    }
    room.when(&ann, start(Mode::Lobby, &rounds()[0])).accepted();
    room.advance(COUNTDOWN);
    room.when(&bob, Command::Leave).accepted();
    let player = "bob".into();
    room.when(&bob, Command::Join)
        .then([Event::Joined { player }]);
    assert_eq!(room.view(watching)["departed"], json!({ "bob": null }));

    room.when(&ann, start(Mode::Lobby, &rounds()[1])).accepted();
    assert_eq!(room.view(watching)["departed"], json!({}));
}

#[test]
fn a_full_lobby_gives_up_the_place_of_someone_who_is_away() {
    let joined = |number: u32| Event::Joined {
        player: number.to_string(),
    };
    let mut room = TestRoom::<Race>::given((0..100).map(joined));
    let ann = Caller::player("ann");
    room.when(&ann, Command::Join).refused("RaceFull");
    room.advance(Duration::from_secs(30));
    room.when(&ann, Command::Join).accepted();
}

fn start(mode: Mode, round: &Round) -> Command {
    Command::Start {
        mode,
        round: Some(round.id.clone()),
        interrupt: false,
    }
}

#[test]
fn a_lobby_shares_one_start_that_no_reload_or_late_join_moves() {
    let (mut room, [ann, bob, cy]) = (
        TestRoom::<Race>::with_seed(1),
        ["ann", "bob", "cy"].map(Caller::player),
    );
    let round = rounds()
        .iter()
        .find(|round| round.difficulty == Difficulty::Easy)
        .unwrap();
    let halfway = targets(&round.start)
        .into_iter()
        .find(|place| targets(place).contains(&*round.goal))
        .unwrap();
    let go = |to: &str| Command::Go { to: to.into() };
    [&ann, &bob]
        .into_iter()
        .for_each(|player| drop(room.when(player, Command::Join).accepted()));
    room.when(&bob, start(Mode::Lobby, round))
        .refused("Forbidden");
    room.when(&ann, start(Mode::Solo, round))
        .refused("NotAlone");
    room.when(&ann, start(Mode::Lobby, round)).accepted();
    let started_at = room.records().last().unwrap().time + Duration::from_secs(5);

    room.crash_and_reload();
    room.advance(started_at.since(room.rig.now()) - Duration::from_micros(1));
    room.when(&bob, go(halfway)).refused("NotStarted");
    room.advance(Duration::from_micros(1));
    room.when(&bob, go(halfway)).accepted();
    room.advance(Duration::from_secs(2));
    room.when(&ann, go(&round.goal)).refused("NoCrossing");
    room.when(&ann, start(Mode::Lobby, round))
        .refused("AlreadyStarted");
    assert_eq!(
        room.when(&bob, go(&round.goal)).accepted()[1],
        Event::Finished {
            player: "bob".into(),
            after_ms: 2000
        }
    );
    room.when(&cy, Command::Join).accepted();

    let client = room.connect(&cy);
    let view = room.view(client);
    assert_eq!(
        [&view["started_at"], &view["round"], &view["targets"]],
        [
            &json!(started_at),
            &json!(round),
            &json!(targets(&round.start))
        ]
    );
    assert_eq!(
        view["racers"]["bob"],
        json!({ "place": null, "moves": 2, "finished_after_ms": 2000 })
    );
    assert_eq!(
        view["crossings"],
        json!({ &round.start: targets(&round.start) })
    );

    let interrupting = Command::Start {
        mode: Mode::Lobby,
        round: Some(rounds()[1].id.clone()),
        interrupt: true,
    };
    room.when(&ann, interrupting).accepted();
    let client = room.connect(&bob);
    assert_eq!(
        room.view(client)["racers"]["bob"],
        json!({ "place": rounds()[1].start, "moves": 0, "finished_after_ms": null })
    );
}

#[test]
fn a_daily_depends_on_the_day_alone() {
    let daily = |seed, hours: u64| {
        let mut room = TestRoom::<Race>::with_seed(seed);
        room.advance(Duration::from_secs(hours * 3600));
        room.when(
            &Caller::player("ann"),
            Command::Start {
                mode: Mode::Daily,
                round: None,
                interrupt: false,
            },
        )
        .accepted()
        .pop()
    };
    assert_eq!(daily(1, 0), daily(2, 23));
    assert_ne!(daily(1, 0), daily(1, 24));
    let days = (0..rounds().len() as u64)
        .map(|day| roomlog::Time::from_micros(0) + Duration::from_secs(day * 86_400));
    assert_eq!(
        days.map(|day| &roomlog_cartridges::route::daily(day).id)
            .collect::<BTreeSet<_>>()
            .len(),
        rounds().len()
    );
}

async fn history_from_every_room_steers_the_next_round(database: &TestDatabase) {
    let (roomlog, store) = (
        stock(database.location()),
        Store::open(database.location()).await.unwrap(),
    );
    let read_models = roomlog_cartridges::app().read_models(&store).unwrap();
    let lines = ["a", "b"].iter().zip(rounds()).flat_map(|(room, round)| {
        let events = [
            ("Joined", json!({ "player": "ann" })),
            (
                "RoundStarted",
                json!({ "mode": "solo", "round": round, "started_at": "2026-01-01T00:00:05Z" }),
            ),
            (
                "Entered",
                json!({ "player": "ann", "graph": GRAPH, "round": round.id }),
            ),
        ];
        events.map(|(kind, data)| {
            json!({ "room": room, "cartridge": "route", "type": kind, "data": data }).to_string()
                + "\n"
        })
    });
    roomlog.import(&(lines.collect::<String>() + r#"{"room":"b","checkout":"1@0"}"#));
    roomlog.get("projections run --until-idle");
    for (player, expected) in [("ann", 2), ("bob", 0)] {
        let next = next_round(&read_models, &[player.into()], Filter::default(), |_| 0)
            .await
            .unwrap();
        assert_eq!(next, rounds().get(expected));
    }
}
