//! roomlog and its peers on the same work. `bench/run` builds both and starts this.

mod appending;
mod bench;
mod chart;
mod fill;
mod full;
mod game;
mod hosting;
mod lineage;
mod releasing;
mod replaying;
mod report;
mod script;
mod socket;
mod targets;
mod usage;
mod views;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use roomlog::App;
use tokio::runtime::Runtime;

use crate::bench::{Bench, HOST_VARIABLE, JOB_VARIABLE, Suite};
use crate::game::Game;
use crate::report::Report;

fn main() -> Result<ExitCode> {
    match std::env::var(HOST_VARIABLE).as_deref() {
        Ok("views") => return Ok(views::app().run()),
        Ok(_) => return Ok(App::new().cartridge::<Game>().run()),
        Err(_) => {}
    }

    let runtime = Runtime::new()?;
    if let Ok(job) = std::env::var(JOB_VARIABLE) {
        let job = serde_json::from_str(&job)?;
        let rate = runtime.block_on(appending::run_job(job))?;
        println!("{rate}");
    } else {
        runtime.block_on(run_suites(&Bench::parse()))?;
    }
    Ok(ExitCode::SUCCESS)
}

async fn run_suites(bench: &Bench) -> Result<()> {
    let mut report = Report::default();
    for suite in bench.suites() {
        match suite {
            Suite::Append => appending::measure(bench, &mut report).await?,
            Suite::Full => full::measure(bench, &mut report).await?,
            Suite::Replay => replaying::measure(bench, &mut report).await?,
            Suite::Release => releasing::long_room(bench, &mut report).await?,
            Suite::Wake => releasing::waking(bench, &mut report).await?,
            Suite::Lineage => lineage::measure(bench, &mut report).await?,
            Suite::Host => hosting::measure(bench, &mut report).await?,
            Suite::Sealing => hosting::beside_sealing(bench, &mut report).await?,
            Suite::Views => views::measure(bench, &mut report).await?,
            Suite::Scripts => script::measure(bench, &mut report).await?,
        }
    }

    report.print()?;
    if let Some(file) = &bench.json {
        std::fs::write(file, format!("{:#}\n", report.json()))?;
    }
    if let Some(file) = &bench.chart {
        std::fs::write(file, chart::draw(&report))?;
    }
    Ok(())
}
