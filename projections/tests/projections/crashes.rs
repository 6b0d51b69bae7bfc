//! Workers that are cut short at random, while versions change.

use std::time::Duration;

use futures_util::FutureExt;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use roomlog_event_store::{Worker, WorkerOptions};
use roomlog_projections::{BuildState, Definition, Projector};
use test_support::{TestDatabase, on_both_backends};

use crate::model::{ModelRoom, expected_ever_added, expected_totals};
use crate::support::*;

on_both_backends!(
    rows_equal_a_model_and_a_rebuild_after_any_crashes_and_version_changes,
    a_worker_that_is_stopped_while_it_leaves_keeps_no_lease,
);

const SHORT_LEASE: WorkerOptions = WorkerOptions {
    lease: Duration::from_millis(300),
    ..BRISK
};

async fn rows_equal_a_model_and_a_rebuild_after_any_crashes_and_version_changes(
    database: &TestDatabase,
) {
    let (mut binaries, mut rooms) = (Vec::new(), Vec::new());
    for totals in [
        Definition::of::<Scaled<1>>(),
        Definition::of::<Scaled<2>>(),
        Definition::of::<Scaled<3>>(),
    ] {
        binaries.push(
            Service::with(
                database,
                [totals.unwrap(), Definition::of::<EverAdded>().unwrap()],
            )
            .await,
        );
    }
    for name in ["a", "b", "c", "d"] {
        rooms.push(ModelRoom::open(&binaries[0], name).await);
    }
    let mut random = ChaCha8Rng::seed_from_u64(11);
    for round in 0..6 {
        let scale = [1, 2, 1, 3, 2, 3][round];
        let service = &binaries[scale - 1];
        let mut worker = Projector::new(&service.projections, &cartridges(), SHORT_LEASE);
        for amount in 1..40 {
            let room = &mut rooms[random.random_range(0..4)];
            match random.random_range(0..20) {
                0 => {
                    worker = Projector::new(
                        &binaries[random.random_range(0..scale)].projections,
                        &cartridges(),
                        SHORT_LEASE,
                    )
                }
                1 => service.projections.rebuild("totals").await.unwrap(),
                2 => service
                    .projections
                    .rebuild_room("totals", room.name)
                    .await
                    .unwrap(),
                3..6 => room.check_out(&mut random).await,
                6..12 => _ = step_cut_short(&mut worker, random.random_range(0..150)).await,
                _ => room.append(&mut random, &["x", "y", "é"], amount).await,
            }
        }
        drop(worker);
        let ever = expected_ever_added(&rooms);
        let mut current = expected_totals(&rooms);
        current
            .values_mut()
            .for_each(|total| *total *= scale as u64);

        service.projections.activate("totals").await.unwrap();
        for rebuilt in [false, true] {
            if rebuilt {
                service.projections.rebuild("totals").await.unwrap();
                service.projections.rebuild("ever_added").await.unwrap();
            }
            service.catch_up().await;
            let context = format!("round {round}, rebuilt: {rebuilt}");
            assert_eq!(service.totals("totals").await, current, "{context}");
            assert_eq!(service.view("totals").await.unwrap(), current, "{context}");
            assert_eq!(service.totals("ever_added").await, ever, "{context}");
            let mut own = service.projections.status().await.unwrap();
            own.retain(|status| service.projections.has(status));
            let own: Vec<_> = own
                .iter()
                .map(|status| (status.state, status.lag))
                .collect();
            assert_eq!(own, [(BuildState::Live, 0); 2], "{context}");
        }
    }
}

/// A drain sends a host's workers to sleep, and then stops them.
async fn a_worker_that_is_stopped_while_it_leaves_keeps_no_lease(database: &TestDatabase) {
    let service = Service::open::<Totals>(database).await;
    let mut worker = Projector::new(&service.projections, &cartridges(), BRISK);
    worker.step(&|_| {}).await.unwrap();
    assert_eq!(service.count("roomlog_workers").await, 1);

    worker.leave().now_or_never();
    worker.leave().await.unwrap();
    assert_eq!(service.count("roomlog_workers").await, 0);
    assert_eq!(service.count("roomlog_leases WHERE owner <> ''").await, 0);
}
