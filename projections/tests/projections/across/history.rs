//! Whatever happens to rooms and to workers, the results are those of the rows.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use roomlog_core::{At, Origin, Time};
use roomlog_event_store::{Worker, import};
use roomlog_projections::Projector;
use serde_json::json;
use test_support::{TestDatabase, on_both_backends};

use crate::league::*;
use crate::support::*;

on_both_backends!(
    results_equal_a_model_and_their_rebuild,
    a_worker_that_dies_at_any_point_counts_each_row_once,
);

const PLAYERS: [&str; 9] = ["a", "b", "c", "d", "e", "f", "g", "h", "é/%"];

type Lineage = Vec<(Event, Time)>;

struct Room {
    name: String,
    /// The end of each commit, with the events that lead to it. The last is the head.
    commits: Vec<(At, Lineage)>,
    archive: Option<PathBuf>,
}

struct World<'a> {
    database: &'a TestDatabase,
    service: Service,
    rooms: Vec<Room>,
    random: ChaCha8Rng,
    /// Seconds. Several commits share each, so that the order has ties.
    clock: i64,
}

fn seconds(seconds: i64) -> Time {
    Time::from_micros(seconds * 1_000_000)
}

impl<'a> World<'a> {
    async fn new(database: &'a TestDatabase, seed: u64) -> Self {
        Self {
            database,
            service: league::<1>(database).await,
            rooms: Vec::new(),
            random: ChaCha8Rng::seed_from_u64(seed),
            clock: 1000,
        }
    }

    fn worker(&self) -> Projector {
        Projector::new(&self.service.projections, &cartridges(), BRISK)
    }

    /// Some are long enough to cross the stretches that a checkout goes back by.
    fn events(&mut self) -> Vec<Event> {
        let most = if self.random.random_ratio(1, 4) {
            900
        } else {
            6
        };
        let mut events = Vec::new();
        for _ in 0..self.random.random_range(1..most) {
            let player = PLAYERS[self.random.random_range(0..PLAYERS.len())];
            events.push(match self.random.random_range(0..12) {
                0 => Event::Cleared(player.into()),
                amount => added(player, amount),
            });
        }
        events
    }

    /// A room whose games are earlier than some that have been folded.
    async fn import_late(&mut self) {
        let name = format!("room-{}", self.rooms.len());
        let time = seconds(self.random.random_range(0..self.clock));
        let events = self.events();

        let mut history = String::new();
        for event in &events {
            let variant = serde_json::to_value(event).unwrap();
            let (kind, data) = variant.as_object().unwrap().iter().next().unwrap();
            let line = json!({
                "room": name, "cartridge": "tally", "type": kind, "data": data, "time": time,
            });
            history += &format!("{line}\n");
        }
        let history = std::io::Cursor::new(history);
        import(&self.service.store, &cartridges(), history)
            .await
            .unwrap();

        let at = self.service.store.head(&name).await.unwrap().at;
        let lineage = events.into_iter().map(|event| (event, time)).collect();
        self.rooms.push(Room {
            name,
            commits: vec![(At::START, Vec::new()), (at, lineage)],
            archive: None,
        });
    }

    async fn play(&mut self, nth: usize) {
        self.clock += self.random.random_range(0..2);
        let origin = Origin::new("ann", seconds(self.clock));
        let events = self.events();

        let room = &mut self.rooms[nth];
        let mut writer = self.service.writer(&room.name).await;
        let receipt = writer.commit(&fresh_id(), &origin, &events).await.unwrap();
        let mut lineage = room.commits.last().unwrap().1.clone();
        lineage.extend(events.into_iter().map(|event| (event, receipt.time)));
        room.commits.push((receipt.at, lineage));
    }

    async fn check_out(&mut self, nth: usize) {
        let room = &mut self.rooms[nth];
        let (to, lineage) = room.commits[self.random.random_range(0..room.commits.len())].clone();
        let origin = Origin::new("ann", seconds(self.clock));
        let mut writer = self.service.writer(&room.name).await;
        let receipt = writer.checkout(&fresh_id(), &origin, to).await.unwrap();
        room.commits.push((receipt.at, lineage));
    }

    async fn change_a_room(&mut self) {
        // The first few rooms get most of it, and so grow long.
        let among = if self.random.random() {
            3
        } else {
            self.rooms.len()
        };
        let nth = self.random.random_range(0..among);
        if let Some(file) = self.rooms[nth].archive.take() {
            return self.service.restore(&file).await;
        }
        match self.random.random_range(0..12) {
            0 => self.import_late().await,
            1 => {
                let file = self
                    .service
                    .archive(self.database, &self.rooms[nth].name)
                    .await;
                self.rooms[nth].archive = Some(file);
            }
            2..5 => self.check_out(nth).await,
            _ => self.play(nth).await,
        }
    }

    /// Cuts a step short, and replaces the worker as its leases' expiry would.
    async fn kill(&mut self, worker: &mut Projector, waits: u32) -> bool {
        let has_ended = step_cut_short(worker, waits).await;
        // A combiner or a refold goes on meanwhile, and so is stopped at another point each time.
        tokio::time::sleep(Duration::from_micros(self.random.random_range(0..4000))).await;
        worker.leave().await.unwrap();
        *worker = self.worker();
        has_ended
    }

    fn scores(&self) -> AllScores {
        let mut scores = AllScores::new();
        for room in &self.rooms {
            for (event, time) in &room.commits.last().unwrap().1 {
                let place = |player: &String| (room.name.clone(), player.clone());
                match event {
                    Event::Added(player, amount) => {
                        let earlier = scores.get(&place(player)).map_or(0, |score| score.points);
                        let points = earlier + amount;
                        scores.insert(
                            place(player),
                            Score {
                                points,
                                last: *time,
                            },
                        );
                    }
                    Event::Cleared(player) => _ = scores.remove(&place(player)),
                }
            }
        }
        scores
    }

    async fn check(&self, context: &str) {
        let service = &self.service;
        service.catch_up().await;
        let scores = self.scores();
        let careers: BTreeMap<_, Career> = service.results("careers").await;
        assert_eq!(careers, expected_careers(&scores), "{context}");
        let chain: BTreeMap<_, Link> = service.results("chain").await;
        assert_eq!(chain, expected_chain(&scores), "{context}");
    }
}

async fn results_equal_a_model_and_their_rebuild(database: &TestDatabase) {
    let mut world = World::new(database, 17).await;
    for _ in 0..20 {
        world.import_late().await;
    }

    for round in 0..6 {
        let mut workers = [world.worker(), world.worker()];
        for _ in 0..50 {
            world.change_a_room().await;
            let waits = world.random.random_range(0..120);
            let [one, other] = &mut workers;
            match world.random.random_range(0..8) {
                0 => _ = world.kill(one, waits).await,
                1 => _ = step_cut_short(other, waits).await,
                2..5 => _ = tokio::join!(step_cut_short(one, 9999), step_cut_short(other, 9999)),
                _ => {}
            }
        }
        for worker in &mut workers {
            worker.leave().await.unwrap();
        }

        world.check(&format!("round {round}")).await;
        if round % 2 == 1 {
            world.service.projections.rebuild("scores").await.unwrap();
            world.check(&format!("round {round}, rebuilt")).await;
        }
    }
    assert!(world.rooms.iter().any(|room| room.archive.is_some()));
    assert!(world.service.count("roomlog_undo").await > 0);
    assert!(world.service.count("roomlog_fold_undo").await > 3);
}

async fn a_worker_that_dies_at_any_point_counts_each_row_once(database: &TestDatabase) {
    let options = roomlog_event_store::StoreOptions {
        partitions: 1,
        ..Default::default()
    };
    roomlog_event_store::Store::open_with(database.location(), &options)
        .await
        .unwrap();
    let mut world = World::new(database, 3).await;
    for _ in 0..3 {
        world.import_late().await;
    }
    world.check("at first").await;

    let mut worker = world.worker();
    let mut cut_short = 0;
    for waits in 0.. {
        // It has its leases, so that the step which is cut short is one that works.
        step_cut_short(&mut worker, u32::MAX).await;
        world.play(waits as usize % 3).await;
        let has_ended = world.kill(&mut worker, waits).await;
        world.check(&format!("after {waits} waits")).await;
        // How often a step has to wait depends on the machine's load.
        cut_short += u32::from(!has_ended);
        if has_ended && waits >= 30 {
            break;
        }
    }
    assert!(cut_short > 0);
}
