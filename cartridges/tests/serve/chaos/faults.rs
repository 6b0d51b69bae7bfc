//! What goes wrong. Each fault is over when it returns; its consequences may not be.

use std::thread::sleep;
use std::time::Duration;

use rand::RngExt;
use rand::rngs::ChaCha8Rng;
use rand::seq::{IndexedRandom, SliceRandom};
use test_support::Flow;

use super::cluster::Process::{FirstHost, Pregenerator, Projector, SecondHost};
use super::cluster::{Backend, Cluster, PROCESSES};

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
}

impl Fault {
    /// Even a short schedule has every kind. A long one is mostly kills and cuts.
    pub fn schedule(backend: Backend, count: usize, random: &mut ChaCha8Rng) -> Vec<Self> {
        use Fault::*;
        let round: &[Self] = match backend {
            Backend::Sqlite => &[Kill, Freeze, Drain, Kill, Kill, Kill, Kill],
            Backend::Postgres => &[
                Kill,
                Cut,
                Freeze,
                Stall,
                Silence,
                ServerCrash,
                Drain,
                Kill,
                Cut,
                Kill,
                Cut,
                Kill,
                Cut,
                Kill,
                Cut,
            ],
        };
        let mut faults: Vec<_> = round.iter().copied().cycle().take(count).collect();
        faults.shuffle(random);
        faults
    }

    pub fn inflict(self, cluster: &mut Cluster, random: &mut ChaCha8Rng) {
        let victim = *[
            FirstHost,
            SecondHost,
            FirstHost,
            SecondHost,
            Projector,
            Pregenerator,
        ]
        .choose(random)
        .unwrap();
        let cut_off = if random.random_ratio(1, 4) {
            PROCESSES.to_vec()
        } else {
            vec![victim]
        };
        let links = || cut_off.iter().map(|process| cluster.link(*process));
        let mut pause =
            |milliseconds| sleep(Duration::from_millis(random.random_range(milliseconds)));
        pause(0..300);
        match self {
            Self::Kill | Self::Drain => {
                cluster.stop(victim, if self == Self::Kill { "KILL" } else { "TERM" });
                pause(0..300);
                cluster.launch(victim);
            }
            Self::Freeze => {
                cluster.signal(victim, "STOP");
                pause(1000..3500);
                cluster.signal(victim, "CONT");
            }
            Self::Cut => {
                links().for_each(|link| link.set_flow(Flow::RequestsOnly));
                pause(0..100);
                links().for_each(|link| link.cut());
                links().for_each(|link| link.set_flow(Flow::Both));
            }
            Self::Stall => {
                links().for_each(|link| link.set_flow(Flow::Stalled));
                pause(500..2000);
                links().for_each(|link| link.set_flow(Flow::Both));
            }
            Self::Silence => links().for_each(|link| link.lose_connections()),
            Self::ServerCrash => cluster.postgres().crash_and_restart(),
        }
    }
}
