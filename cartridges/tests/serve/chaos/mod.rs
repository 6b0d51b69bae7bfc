//! Hosts and workers under faults, with clients playing throughout. `ci/chaos` runs it for longer.

mod aftermath;
mod caller;
mod cluster;
mod doctored;
mod faults;
mod history;
mod journal;
mod players;

use std::collections::BTreeMap;

use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;

use self::cluster::{Backend, Cluster};
use self::faults::Fault;
use self::players::play;
use crate::support::wait_until;

#[test]
fn nothing_is_lost_or_repeated_on_sqlite() {
    play_through_faults(Backend::Sqlite);
}

#[test]
fn nothing_is_lost_or_repeated_on_postgres() {
    play_through_faults(Backend::Postgres);
}

fn play_through_faults(backend: Backend) {
    let setting = |name, default| {
        std::env::var(name).map_or(default, |text| text.parse().expect("a whole number"))
    };
    let (count, seed) = (
        setting("ROOMLOG_CHAOS_FAULTS", 7),
        setting("ROOMLOG_CHAOS_SEED", 1),
    );
    let (mut cluster, mut random) = (Cluster::start(backend), ChaCha8Rng::seed_from_u64(seed));
    let mut counts = BTreeMap::<Fault, u32>::new();
    let history = play(cluster.entrance(), seed, |players| {
        for fault in Fault::schedule(backend, count as usize, &mut random) {
            fault.inflict(&mut cluster, &mut random);
            *counts.entry(fault).or_default() += 1;
            // The next fault should find the system at work, though not always recovered.
            players.await_commands(10);
            cluster.assert_running();
        }
    });
    let journal = aftermath::check(cluster, &history);
    println!(
        "{backend:?}, seed {seed}: intact after {counts:?}\n{}",
        history.summary(&journal)
    );
}

#[test]
fn writes_recover_in_the_same_processes_after_a_restart_and_a_spell_of_read_only() {
    let mut cluster = Cluster::start(Backend::Postgres);
    let history = play(cluster.entrance(), 1, |players| {
        cluster.postgres().crash_and_restart();
        players.await_commands(30);

        cluster.postgres().turn_read_only();
        for process in cluster::PROCESSES {
            wait_until("each process logged the cause", || {
                cluster.log(process).contains("read-only transaction")
            });
        }
        cluster.postgres().turn_writable();
        players.await_commands(30);
        cluster.assert_running();
    });
    aftermath::check(cluster, &history);
}
