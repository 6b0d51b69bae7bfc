//! What goes wrong, one fault or two at a time.

use std::ops::Range;
use std::thread::sleep;
use std::time::{Duration, Instant};

use rand::RngExt;
use rand::rngs::ChaCha8Rng;
use rand::seq::{IndexedRandom, SliceRandom};
use test_support::{Flow, OwnPostgres};

use super::cluster::Process::{self, FirstHost, Pregenerator, Projector, SecondHost};
use super::cluster::{Cluster, PROCESSES};
use super::database::{Backend, Database};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    /// SIGKILL, and a new process.
    Kill,
    /// SIGTERM, and a new process.
    Drain,
    /// SIGSTOP, at times for long enough that rooms and leases are taken over.
    Freeze,
    /// Database connections close, just after statements whose replies never come.
    Cut,
    /// Database connections hold their bytes, at times past the timeout, and then deliver them.
    Stall,
    /// Database connections go silent for good. New ones work.
    Silence,
    /// PostgreSQL stops with no checkpoint, and recovers.
    ServerCrash,
    /// SIGKILL for PgBouncer, and a new one.
    PoolerKill,
    /// The disk under PostgreSQL fills up, and is freed.
    FullDisk,
    /// The standby is promoted and given the address. The old primary goes on running for a while,
    /// and keeps the connections that it has.
    Failover,
}

impl Fault {
    fn all_for(database: &Database) -> Vec<Self> {
        let mut faults = vec![Self::Kill, Self::Drain, Self::Freeze];
        if database.backend != Backend::Sqlite {
            faults.extend([Self::Cut, Self::Stall, Self::Silence, Self::ServerCrash]);
        }
        match database.backend {
            Backend::Postgres => faults.push(Self::Failover),
            Backend::PgBouncer => faults.push(Self::PoolerKill),
            Backend::Sqlite | Backend::Citus => {}
        }
        if database.has_small_disk() {
            faults.push(Self::FullDisk);
        }
        faults
    }

    fn is_of_the_database(self) -> bool {
        matches!(
            self,
            Self::ServerCrash | Self::PoolerKill | Self::FullDisk | Self::Failover
        )
    }

    /// How long it goes on, besides what beginning and ending it take.
    fn milliseconds(self) -> Range<u64> {
        match self {
            Self::Silence | Self::ServerCrash => 0..1,
            Self::Cut => 0..100,
            Self::Kill | Self::Drain | Self::PoolerKill => 0..300,
            Self::Stall | Self::FullDisk => 500..2000,
            Self::Freeze => 1000..3500,
            Self::Failover => 2000..5000,
        }
    }
}

/// The faults of each round. A pass has every kind alone, and then some pairs. Unless a `count` is
/// given, there is one pass.
pub fn schedule(
    database: &Database,
    count: Option<u64>,
    random: &mut ChaCha8Rng,
) -> Vec<Vec<Fault>> {
    let kinds = Fault::all_for(database);
    let mut rounds = pass(&kinds, random);
    let Some(count) = count else {
        return rounds;
    };

    let faults_in = |rounds: &[Vec<Fault>]| rounds.iter().flatten().count() as u64;
    while faults_in(&rounds) < count {
        rounds.extend(pass(&kinds, random));
    }
    while faults_in(&rounds[1..]) >= count {
        rounds.remove(0);
    }
    rounds
}

fn pass(kinds: &[Fault], random: &mut ChaCha8Rng) -> Vec<Vec<Fault>> {
    let mut rounds: Vec<_> = kinds.iter().map(|fault| vec![*fault]).collect();
    let pairs = kinds.len() / 3;
    while rounds.len() < kinds.len() + pairs {
        let mut pair = [(); 2].map(|()| *kinds.choose(random).unwrap());
        // Filling the disk waits for a write to fail, so the processes must still be able to write.
        pair.sort_by_key(|fault| *fault != Fault::FullDisk);
        // No operator could promote a standby safely with the primary's disk full, say.
        if !pair.iter().all(|fault| fault.is_of_the_database()) {
            rounds.push(pair.into());
        }
    }
    rounds.shuffle(random);
    rounds
}

/// Returns how long they lasted. They are over by then, though their consequences may not be.
pub fn inflict(faults: &[Fault], cluster: &mut Cluster, random: &mut ChaCha8Rng) -> Duration {
    sleep(Duration::from_millis(random.random_range(0..300)));
    let began = Instant::now();

    let mut victims = vec![
        FirstHost,
        SecondHost,
        FirstHost,
        SecondHost,
        Projector,
        Pregenerator,
    ];
    let mut endings = Vec::new();
    let mut milliseconds = 0;
    for fault in faults {
        let victim = *victims.choose(random).unwrap();
        victims.retain(|other| *other != victim);
        endings.push(begin(*fault, victim, cluster, random));
        milliseconds = milliseconds.max(random.random_range(fault.milliseconds()));
    }
    sleep(Duration::from_millis(milliseconds));

    // A process cannot start until the rest is over.
    endings.sort_by_key(|ending| matches!(ending, Ending::Relaunch(_)));
    for ending in endings {
        ending.carry_out(cluster);
    }
    began.elapsed()
}

/// What ends a fault.
enum Ending {
    Nothing,
    Relaunch(Process),
    Thaw(Process),
    CutLinks(Vec<Process>),
    ReleaseLinks(Vec<Process>),
    StartPooler,
    FreeDisk,
    ReplaceOldPrimary(OwnPostgres),
}

fn begin(fault: Fault, victim: Process, cluster: &mut Cluster, random: &mut ChaCha8Rng) -> Ending {
    let cut_off = if random.random_ratio(1, 4) {
        PROCESSES.to_vec()
    } else {
        vec![victim]
    };
    match fault {
        Fault::Kill => {
            cluster.stop(victim, "KILL");
            Ending::Relaunch(victim)
        }
        Fault::Drain => {
            cluster.stop(victim, "TERM");
            Ending::Relaunch(victim)
        }
        Fault::Freeze => {
            cluster.signal(victim, "STOP");
            Ending::Thaw(victim)
        }
        Fault::Cut => {
            set_flow(cluster, &cut_off, Flow::RequestsOnly);
            Ending::CutLinks(cut_off)
        }
        Fault::Stall => {
            set_flow(cluster, &cut_off, Flow::Stalled);
            Ending::ReleaseLinks(cut_off)
        }
        Fault::Silence => {
            for process in cut_off {
                cluster.link(process).lose_connections();
            }
            Ending::Nothing
        }
        Fault::ServerCrash => {
            cluster.database.crash_and_restart();
            Ending::Nothing
        }
        Fault::PoolerKill => {
            cluster.database.kill_pooler();
            cluster.move_address();
            Ending::StartPooler
        }
        Fault::FullDisk => {
            let before = writes_refused_for_space(cluster);
            let has_write_failed = || writes_refused_for_space(cluster) > before;
            cluster
                .database
                .fill_disk(random.random(), has_write_failed);
            Ending::FreeDisk
        }
        Fault::Failover => {
            let old_primary = cluster.database.promote_standby();
            cluster.move_address();
            Ending::ReplaceOldPrimary(old_primary)
        }
    }
}

impl Ending {
    fn carry_out(self, cluster: &mut Cluster) {
        match self {
            Self::Nothing => {}
            Self::Relaunch(process) => {
                cluster.wait_for_end(process);
                cluster.launch(process);
            }
            Self::Thaw(process) => cluster.signal(process, "CONT"),
            Self::CutLinks(processes) => {
                for process in &processes {
                    cluster.link(*process).cut();
                }
                set_flow(cluster, &processes, Flow::Both);
            }
            Self::ReleaseLinks(processes) => set_flow(cluster, &processes, Flow::Both),
            Self::StartPooler => {
                cluster.database.start_pooler();
                cluster.move_address();
            }
            Self::FreeDisk => cluster.database.free_disk(),
            Self::ReplaceOldPrimary(old_primary) => {
                drop(old_primary);
                cluster.database.add_standby();
            }
        }
    }
}

/// The server's own log is on the disk that is full, so it cannot tell.
fn writes_refused_for_space(cluster: &Cluster) -> usize {
    let logs = PROCESSES.map(|process| cluster.log(process)).concat();
    logs.matches("No space left on device").count()
}

fn set_flow(cluster: &Cluster, processes: &[Process], flow: Flow) {
    for process in processes {
        cluster.link(*process).set_flow(flow);
    }
}
