//! roomlog and its peers on the same work. `bench/run` builds both and starts this.

mod appending;
mod chart;
mod fill;
mod game;
mod hosting;
mod lineage;
mod releasing;
mod replaying;
mod report;
mod targets;

use std::path::PathBuf;
use std::process::{ExitCode, Stdio};

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};
use test_support::TestDatabase;
use workload::{Job, Store};

use crate::report::Report;

/// Set for the copies of this program that stand for a writer's process, and for a host's.
const JOB: &str = "ROOMLOG_BENCH_JOB";
const HOST: &str = "ROOMLOG_BENCH_HOST";

/// Runs roomlog and its peers in turn on the same work, and prints medians, spread and ratios
#[derive(Parser)]
#[command(name = "bench/run")]
struct Bench {
    /// What to measure [default: all]
    suites: Vec<Suite>,
    /// Times that each figure is measured
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// Divide every size and duration by this
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=200))]
    shrink: u32,
    /// Also write the figures here, as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Also draw the comparisons here, as SVG
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
    #[arg(long, hide = true)]
    peers: PathBuf,
    #[arg(long, hide = true)]
    umadb: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Suite {
    Append,
    Replay,
    Release,
    Wake,
    Lineage,
    Host,
}

fn main() -> Result<ExitCode> {
    if std::env::var_os(HOST).is_some() {
        return Ok(roomlog::App::new().cartridge::<game::Game>().run());
    }
    let runtime = tokio::runtime::Runtime::new()?;
    match std::env::var(JOB) {
        Ok(job) => println!(
            "{}",
            runtime.block_on(appending::job(serde_json::from_str(&job)?))?
        ),
        Err(_) => runtime.block_on(Bench::parse().run())?,
    }
    Ok(ExitCode::SUCCESS)
}

impl Bench {
    async fn run(self) -> Result<()> {
        let mut report = Report::default();
        for suite in if self.suites.is_empty() {
            Suite::value_variants()
        } else {
            &self.suites
        } {
            match suite {
                Suite::Append => appending::measure(&self, &mut report).await?,
                Suite::Replay => replaying::measure(&self, &mut report).await?,
                Suite::Release => releasing::long_room(&self, &mut report).await?,
                Suite::Wake => releasing::waking(&self, &mut report).await?,
                Suite::Lineage => lineage::measure(&self, &mut report).await?,
                Suite::Host => hosting::measure(&self, &mut report).await?,
            }
        }
        report.print()?;
        self.json
            .map(|file| std::fs::write(file, format!("{:#}\n", report.json())))
            .transpose()?;
        self.chart
            .map(|file| std::fs::write(file, chart::draw(&report)))
            .transpose()?;
        Ok(())
    }

    fn size(&self, full: u64) -> u64 {
        full.div_ceil(self.shrink.into())
    }

    /// Runs a job in a process of its own, and returns its events a second.
    async fn delegate(&self, job: Job) -> Result<f64> {
        let (text, ours) = (serde_json::to_string(&job)?, std::env::current_exe()?);
        let mut command = tokio::process::Command::new(match job {
            Job::Append(Store::Roomlog | Store::BareInsert, _) => &ours,
            _ => &self.peers,
        });
        let output = command
            .env(JOB, &text)
            .arg(&text)
            .stdout(Stdio::piped())
            .spawn()?
            .wait_with_output()
            .await?;
        ensure!(output.status.success(), "a store failed its job");
        String::from_utf8(output.stdout)?
            .trim()
            .parse()
            .context("a job prints its rate")
    }
}

/// An empty database on each backend, with the name that its figures go by.
async fn backends() -> [(&'static str, TestDatabase); 2] {
    [
        ("PostgreSQL", TestDatabase::postgres().await),
        ("SQLite", TestDatabase::sqlite()),
    ]
}
