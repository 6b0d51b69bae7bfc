//! Hosts and workers under faults, with clients playing throughout. `ci/chaos` runs it for longer.

mod aftermath;
mod caller;
mod cluster;
mod database;
mod doctored;
mod faults;
mod history;
mod journal;
mod players;
mod socket;
mod standstills;

use std::time::Instant;

use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;

use self::cluster::Cluster;
use self::database::Backend;
use self::players::play;
use self::standstills::Standstills;
use crate::support::wait_until;

#[test]
fn nothing_is_lost_or_repeated_on_sqlite() {
    play_through_faults(Backend::Sqlite);
}

#[test]
fn nothing_is_lost_or_repeated_on_postgres() {
    play_through_faults(Backend::Postgres);
}

#[test]
fn nothing_is_lost_or_repeated_on_pgbouncer() {
    play_through_faults(Backend::PgBouncer);
}

#[test]
#[ignore = "it needs a Citus cluster: see ci/chaos"]
fn nothing_is_lost_or_repeated_on_citus() {
    play_through_faults(Backend::Citus);
}

fn setting(name: &str) -> Option<u64> {
    let text = std::env::var(name).ok()?;
    Some(text.parse().expect("a whole number"))
}

fn play_through_faults(backend: Backend) {
    let seed = setting("ROOMLOG_CHAOS_SEED").unwrap_or(1);
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let mut cluster = Cluster::start(backend);
    let count = setting("ROOMLOG_CHAOS_FAULTS");
    let rounds = faults::schedule(&cluster.database, count, &mut random);

    let mut standstills = Standstills::default();
    let history = play(cluster.entrance(), seed, |players| {
        for faults in &rounds {
            let began = Instant::now();
            let lasted = faults::inflict(faults, &mut cluster, &mut random);
            let standstill = players.standstill_since(began);
            eprintln!("{faults:?} lasted {lasted:.1?}, and play stood still for {standstill:.1?}");
            standstills.add(faults, lasted, standstill);
            cluster.assert_running();
        }
    });

    let journal = aftermath::check(cluster, &history);
    let faults: usize = rounds.iter().map(Vec::len).sum();
    println!("\n{backend:?}, seed {seed}: intact after {faults} faults");
    println!("{}\n{standstills}", history.summary(&journal));
}

#[test]
fn writes_recover_in_the_same_processes_after_a_restart_and_a_spell_of_read_only() {
    let mut cluster = Cluster::start(Backend::Postgres);
    let history = play(cluster.entrance(), 1, |players| {
        cluster.database.primary().crash_and_restart();
        players.await_commands(30);

        cluster.database.primary().turn_read_only();
        for process in cluster::PROCESSES {
            wait_until("each process logged the cause", || {
                cluster.log(process).contains("read-only transaction")
            });
        }
        cluster.database.primary().turn_writable();
        players.await_commands(30);
        cluster.assert_running();
    });
    aftermath::check(cluster, &history);
}
