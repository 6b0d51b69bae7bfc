//! The command line, and the processes that the suites give their jobs to.

use std::path::PathBuf;
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};
use tokio::process::Command;
use workload::{Job, Store};

/// Set for a copy of this program that stands for a writer's process.
pub const JOB_VARIABLE: &str = "ROOMLOG_BENCH_JOB";

/// Set for a copy of this program that stands for a host's process.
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
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Suite {
    Append,
    Replay,
    Release,
    Wake,
    Lineage,
    Host,
}

impl Bench {
    pub fn suites(&self) -> &[Suite] {
        if self.suites.is_empty() {
            Suite::value_variants()
        } else {
            &self.suites
        }
    }

    pub fn size(&self, full: u64) -> u64 {
        full.div_ceil(self.shrink.into())
    }

    /// Runs a job in a process of its own, and returns its events a second.
    pub async fn delegate(&self, job: Job) -> Result<f64> {
        let program = match job {
            Job::Append(Store::Roomlog | Store::BareInsert, _) => std::env::current_exe()?,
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
