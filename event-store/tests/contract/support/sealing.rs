//! Running a test a second time, with its records sealed at random points into tiny segments.

use std::cell::RefCell;
use std::time::Duration;

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use roomlog_core::Result;
use roomlog_event_store::Store;

tokio::task_local! {
    static DICE: RefCell<ChaCha8Rng>;
}

/// As `on_both_backends!`, and adds `name::sealed::sqlite` and `name::sealed::postgres`.
macro_rules! sealed_too {
    ($($name:ident),+ $(,)?) => {$(
        mod $name {
            use test_support::TestDatabase;

            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn sqlite() {
                super::$name(&TestDatabase::sqlite()).await;
            }

            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn postgres() {
                super::$name(&TestDatabase::postgres().await).await;
            }

            async fn sealed(database: &TestDatabase) {
                $crate::support::sealing::scope(super::$name(database)).await;
            }

            test_support::on_both_backends!(sealed);
        }
    )+};
}
pub(crate) use sealed_too;

pub async fn scope(test: impl Future<Output = ()>) {
    let dice = RefCell::new(ChaCha8Rng::seed_from_u64(1));
    DICE.scope(dice, Box::pin(test)).await;
}

fn fork_dice() -> Option<ChaCha8Rng> {
    let fork = DICE.try_with(|dice| ChaCha8Rng::seed_from_u64(dice.borrow_mut().random()));
    fork.ok()
}

/// In a test's sealed run, seals some of each room. The helpers call it before they read.
pub async fn at_random(store: &Store) {
    if let Some(mut dice) = fork_dice() {
        seal_some(store, &mut dice).await.unwrap();
    }
}

/// In a test's sealed run, does that over and over beside the test.
pub fn meanwhile(store: &Store) {
    let Some(mut dice) = fork_dice() else { return };
    let store = store.clone();
    tokio::spawn(async move {
        // It fails once the test's database is dropped.
        while seal_some(&store, &mut dice).await.is_ok() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    });
}

async fn seal_some(store: &Store, dice: &mut ChaCha8Rng) -> Result<()> {
    for head in store.rooms().by_name("", 10).await? {
        if dice.random_ratio(2, 3) {
            let segment = dice.random_range(1..=5) + head.position / 100;
            let most = dice.random_range(1..=head.position / 2 + 2);
            let sealer = store.sealer().with_segments_of(segment);
            sealer.seal(&head, most).await?;
        }
    }
    Ok(())
}
