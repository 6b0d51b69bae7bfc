//! The command line, and the processes that the suites give their jobs to.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};
use tokio::process::Command;
use workload::{Job, Store};

use crate::fill::Backend;

/// Set for a copy of this program that stands for a writer's process.
pub const JOB_VARIABLE: &str = "ROOMLOG_BENCH_JOB";

/// Set for a copy of this program that stands for a host's process, to the suite's name.
pub const HOST_VARIABLE: &str = "ROOMLOG_BENCH_HOST";

/// Runs roomlog and its peers in turn on the same work, and prints medians, spread and ratios
#[derive(Parser)]
#[command(name = "bench/run")]
pub struct Bench {
    /// What to measure [default: all]
    suites: Vec<Suite>,
    /// Times that each figure is measured
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    pub runs: u32,
    /// Divide every size and duration by this
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=200))]
    shrink: u32,
    /// Of `views`, measure only these [default: all]
    #[arg(long = "part", value_name = "PART", value_delimiter = ',')]
    parts: Vec<Part>,
    /// A released `roomlog` binary, for `views` to measure beside this one
    #[arg(long, value_name = "BINARY")]
    pub old: Option<PathBuf>,
    /// The database of `host` and `sealing` [default: each] and of `views` [default: sqlite]
    #[arg(long)]
    pub backend: Option<Backend>,
    /// The Active rooms of `host`
    #[arg(long, default_value_t = 3000, value_parser = clap::value_parser!(u64).range(1..))]
    pub rooms: u64,
    /// Run `host` again with this many more rooms, until a tick overruns
    #[arg(long, value_name = "ROOMS", value_parser = clap::value_parser!(u64).range(1..))]
    pub step: Option<u64>,
    /// Also write the figures here, as JSON
    #[arg(long, value_name = "FILE")]
    pub json: Option<PathBuf>,
    /// Also draw the comparisons here, as SVG
    #[arg(long, value_name = "FILE")]
    pub chart: Option<PathBuf>,
    #[arg(long, hide = true)]
    peers: PathBuf,
    #[arg(long, hide = true)]
    pub umadb: bool,
    /// Whether the peers in JavaScript have their packages
    #[arg(long, hide = true)]
    node: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Suite {
    Append,
    Full,
    Replay,
    Release,
    Wake,
    Lineage,
    Host,
    Sealing,
    Views,
    Scripts,
}

/// A part of `views`. At full size the longest take a few minutes a run.
#[derive(Clone, Copy, ValueEnum)]
pub enum Part {
    /// A shown change, with declared visibility
    Declared,
    /// The same, with hand-written views
    ByHand,
    /// The same in the stock `document`, and in that of --old
    Document,
    /// The same in Colyseus
    Colyseus,
    /// The same in a script
    Script,
    /// The same in boardgame.io
    Boardgame,
    /// A refused command, and a resent id
    Unshown,
    /// Chat at a table with fog, and at one with no map
    Chat,
    /// A quiet room's acknowledgements, alone and beside busy rooms
    Quiet,
    /// Loading a large room, and the same with --old
    Load,
}

impl Bench {
    pub fn suites(&self) -> &[Suite] {
        if self.suites.is_empty() {
            Suite::value_variants()
        } else {
            &self.suites
        }
    }

    pub fn parts(&self) -> &[Part] {
        if self.parts.is_empty() {
            Part::value_variants()
        } else {
            &self.parts
        }
    }

    pub fn backends(&self) -> Vec<Backend> {
        match self.backend {
            Some(backend) => vec![backend],
            None => Backend::value_variants().into(),
        }
    }

    /// The folder of a peer's scripts, if they can run.
    pub fn node_peer(&self, name: &str) -> Option<PathBuf> {
        self.node
            .then(|| Path::new(env!("CARGO_MANIFEST_DIR")).join(name))
    }

    pub fn size(&self, full: u64) -> u64 {
        full.div_ceil(self.shrink.into())
    }

    /// Runs a job in a process of its own, and returns its events a second.
    pub async fn delegate(&self, job: Job) -> Result<f64> {
        let program = match job {
            Job::Append(Store::Roomlog | Store::Script | Store::BareInsert, _) => {
                std::env::current_exe()?
            }
            _ => self.peers.clone(),
        };
        let job = serde_json::to_string(&job)?;
        let child = Command::new(program)
            .env(JOB_VARIABLE, &job)
            .arg(&job)
            .stdout(Stdio::piped())
            .spawn()?;

        let output = child.wait_with_output().await?;
        ensure!(output.status.success(), "a store failed its job");
        let printed = String::from_utf8(output.stdout)?;
        printed.trim().parse().context("a job prints its rate")
    }
}
