//! Rows follow appends, checkouts and restores.

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use roomlog_core::{At, Entry, Refusal};
use roomlog_event_store::Worker;
use roomlog_event_store::db::sql;
use roomlog_projections::{Definition, Projection, Projector, Rows};
use test_support::{TestDatabase, on_both_backends};

use crate::model::{ModelRoom, expected_ever_added, expected_totals};
use crate::support::*;

on_both_backends!(
    rows_equal_a_model_after_any_appends_and_checkouts,
    a_room_longer_than_a_batch_is_projected_once,
    a_key_that_depends_on_another_row_is_loaded_in_turn,
    a_checkpoint_from_before_a_restore_is_another_history,
);

async fn rows_equal_a_model_after_any_appends_and_checkouts(database: &TestDatabase) {
    let service = Service::with(
        database,
        [
            Definition::of::<Totals>().unwrap(),
            Definition::of::<EverAdded>().unwrap(),
        ],
    )
    .await;
    let mut random = ChaCha8Rng::seed_from_u64(5);
    let mut rooms = Vec::new();
    for name in ["a", "b", "c"] {
        rooms.push(ModelRoom::open(&service, name).await);
    }
    for step in 0..150 {
        let room = &mut rooms[random.random_range(0..3)];
        if random.random_ratio(1, 5) {
            room.check_out(&mut random).await;
        } else {
            room.append(&mut random, &["", "x", "y", "é"], step).await;
        }
        if random.random_ratio(1, 8) || step == 149 {
            service.catch_up().await;
            let current = expected_totals(&rooms);
            let ever = expected_ever_added(&rooms);
            assert_eq!(service.totals("totals").await, current, "step {step}");
            assert_eq!(service.totals("ever_added").await, ever, "step {step}");
            assert_eq!(service.standing().await, (0, 0));
        }
    }
}

async fn a_room_longer_than_a_batch_is_projected_once(database: &TestDatabase) {
    let service = Service::open::<Totals>(database).await;
    let mut writer = service.writer("r").await;
    let mut end = At::START;
    for _ in 0..7 {
        end = commit(&mut writer, &vec![added("x", 1); 10_000]).await;
    }
    commit(&mut writer, &[added("undone", 1)]).await;
    writer.checkout("undo", &origin(), end).await.unwrap();
    commit(&mut writer, &[added("x", 1)]).await;
    assert_eq!(service.standing().await, (70_003, 0));

    service.catch_up().await;
    assert_eq!(service.totals("totals").await, totals([("r/x", 70_001)]));
    assert_eq!(service.standing().await, (0, 0));

    writer.checkout("undo again", &origin(), end).await.unwrap();
    let mut worker = Projector::new(&service.projections, &cartridges(), BRISK);
    worker.step(&|_| {}).await.unwrap();
    assert_eq!(
        service.totals("totals").await,
        totals([("r/x", 70_000)]),
        "a room is redone in one step"
    );
}

/// Adds each amount to the row that the row `pointer` names, and then moves the pointer.
struct Chained;

impl Projection for Chained {
    const NAME: &str = "chained";
    type Source = Tally;
    type Row = Total;

    fn project(event: Event, _: &Entry, rows: &mut Rows<Total>) -> Result<(), Refusal> {
        let Event::Added(_, amount) = event else {
            return Ok(());
        };
        let pointer = rows.get("pointer")?.map_or(0, |row| row.total);
        rows.insert(
            "pointer",
            Total {
                total: (pointer + 1) % 5,
            },
        )?;
        add_up(added(&pointer.to_string(), amount), rows)
    }
}

async fn a_key_that_depends_on_another_row_is_loaded_in_turn(database: &TestDatabase) {
    let service = Service::open::<Chained>(database).await;
    let mut writer = service.writer("r").await;
    for amount in [1, 10] {
        commit(&mut writer, &vec![added("", amount); 7]).await;
        service.catch_up().await;
    }
    assert_eq!(
        service.totals("chained").await,
        totals([
            ("r/0", 12),
            ("r/1", 12),
            ("r/2", 21),
            ("r/3", 21),
            ("r/4", 11),
            ("r/pointer", 4)
        ])
    );
}

async fn a_checkpoint_from_before_a_restore_is_another_history(database: &TestDatabase) {
    let service = Service::open::<Totals>(database).await;
    let (db, part) = (service.store.db(), service.store.key("r").part);
    let neighbour = (0..)
        .map(|n| format!("n{n}"))
        .filter(|name| service.store.key(name).part == part);
    let [lost, quiet] = <[String; 2]>::try_from(neighbour.take(2).collect::<Vec<_>>()).unwrap();
    let mut writer = service.writer("r").await;
    commit(&mut writer, &vec![added("x", 1); 50]).await;
    let backup = writer.head().clone();
    commit(&mut service.writer(&lost).await, &[added("x", 1)]).await;
    commit(&mut writer, &vec![added("lost", 1); 50]).await;
    service.catch_up().await;

    for statement in [
        "DELETE FROM roomlog_records WHERE position > 50 OR room <> $1",
        "DELETE FROM roomlog_rooms WHERE room <> $1",
        "DELETE FROM roomlog_feed WHERE feed > 1 OR room <> $1",
        "UPDATE roomlog_partitions SET feed = 1 WHERE feed > 1 AND $1 > 0",
    ] {
        db.execute(sql(statement).bind(backup.room.key.id))
            .await
            .unwrap();
    }
    db.execute(
        sql("UPDATE roomlog_rooms SET position = 50, seq = 50, hash = $1").bind(&backup.hash.0[..]),
    )
    .await
    .unwrap();
    commit(&mut service.writer(&quiet).await, &[added("x", 7)]).await;
    let mut writer = service.writer("r").await;
    for _ in 0..2 {
        commit(&mut writer, &vec![added("y", 1); 30]).await;
    }

    service.catch_up().await;
    assert_eq!(
        service.totals("totals").await,
        totals([(&format!("{quiet}/x"), 7), ("r/x", 50), ("r/y", 60)])
    );
    assert_eq!(
        db.read::<(i64,)>(sql("SELECT count(*) FROM roomlog_rows"))
            .await
            .unwrap(),
        [(3,)]
    );
}
