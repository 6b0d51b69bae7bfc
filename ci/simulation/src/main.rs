//! Whole servers and their SQL on one thread and virtual time, with faults between each of them and
//! the database. A seed decides everything, so a failure replays exactly.

mod blocking;
mod bugs;
mod checks;
mod clients;
mod cluster;
mod determinism;
mod facts;
mod faults;
mod game;
mod history;
mod link;
mod mix;
mod model;
mod operators;
mod process;
mod run;
mod scenario;
mod session;
mod sqlite;
mod subscriber;
mod twin;
mod world;

use std::collections::BTreeMap;
use std::process::{Command, ExitCode, Stdio};
use std::sync::Mutex;

use clap::{Parser, ValueEnum};

use crate::bugs::Bug;
use crate::world::{DIGEST, Setup};

const FAILED: &str = "seeds that failed; replay one with --seed N --trace";

/// Simulates hosts, workers and clients under faults, and checks roomlog's promises
#[derive(Parser)]
struct Arguments {
    /// How many seeds to run
    #[arg(long, default_value_t = 10_000)]
    seeds: u64,
    /// The first seed
    #[arg(long, default_value_t = 0)]
    from: u64,
    /// Run this seed alone, and print its counts
    #[arg(long)]
    seed: Option<u64>,
    /// With --seed: print each statement, fault and answer
    #[arg(long, requires = "seed")]
    trace: bool,
    /// With --seed: run its twin, which has other secrets, and print what the players heard
    #[arg(long, requires = "seed")]
    twin: bool,
    /// With --seed: play a fixed scenario with wrong clocks, in place of a random run
    #[arg(long, requires = "seed")]
    scenario: bool,
    /// Plant a bug, which the checks should catch
    #[arg(long)]
    plant: Option<Bug>,
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let passed = match arguments.seed {
        Some(seed) => run_one(seed, &arguments),
        None => run_many(&arguments),
    };
    if passed {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}

fn run_one(seed: u64, arguments: &Arguments) -> bool {
    // A task's panic would else be only that task's end.
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        eprint!("seed {seed}: ");
        report(panic);
        std::process::exit(1)
    }));

    let outcome = simulate(seed, arguments);
    match &outcome {
        Ok(report) => println!("{report}"),
        Err(broken) => eprintln!("seed {seed}: {broken:#}"),
    }
    outcome.is_ok()
}

/// Returns what is to be printed.
fn simulate(seed: u64, arguments: &Arguments) -> anyhow::Result<serde_json::Value> {
    let mut setup = Setup {
        seed,
        wanted: Vec::new(),
        is_twin: arguments.twin,
        trace: arguments.trace,
    };
    if let Some(bug) = arguments.plant {
        bug.plant();
        setup.wanted.extend(bug.needs());
    }

    let runtime = determinism::runtime(seed);
    if arguments.scenario {
        runtime.block_on(scenario::erasure_with_wrong_clocks(&setup))?;
        return Ok("passed".into());
    }
    let outcome = runtime.block_on(run::simulate(&setup))?;
    drop(runtime);
    if setup.is_twin {
        return Ok(serde_json::json!(outcome.heard_by_players));
    }
    if let Some(heard) = &outcome.heard_by_players {
        twin::compare(heard)?;
    }
    Ok(serde_json::json!(outcome.counts))
}

fn run_many(arguments: &Arguments) -> bool {
    let seeds = Mutex::new(arguments.from..arguments.from + arguments.seeds);
    let totals = Mutex::new(BTreeMap::new());
    let next_seed = || seeds.lock().expect("no worker panics").next();
    let work = |core| {
        determinism::stay_on_one_core(core);
        while let Some(seed) = next_seed() {
            let counts = run_in_child(seed, arguments.plant);
            let mut totals = totals.lock().expect("no worker panics");
            for (name, count) in counts {
                *totals.entry(name).or_insert(0) += count;
            }
        }
    };

    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    std::thread::scope(|scope| {
        for core in 0..cores {
            scope.spawn(move || work(core));
        }
    });

    let totals = totals.into_inner().expect("no worker panics");
    for (name, count) in &totals {
        println!("{count:>12}  {name}");
    }
    !totals.contains_key(FAILED)
}

/// Each seed gets a process, since libraries keep random state that lasts as long as one.
fn run_in_child(seed: u64, plant: Option<Bug>) -> BTreeMap<String, u64> {
    let mut command = Command::new(std::env::current_exe().expect("the program has a path"));
    command.arg(format!("--seed={seed}"));
    if let Some(bug) = plant {
        let value = bug.to_possible_value().expect("every bug has a name");
        command.arg(format!("--plant={}", value.get_name()));
    }
    let output = command
        .stderr(Stdio::inherit())
        .output()
        .expect("it starts");

    let Ok(mut counts) = serde_json::from_slice::<BTreeMap<String, u64>>(&output.stdout) else {
        // Killed by a signal, it could not name itself.
        if output.status.code().is_none() {
            eprintln!("seed {seed}: {}", output.status);
        }
        return BTreeMap::from([(FAILED.into(), 1)]);
    };
    counts.remove(DIGEST);
    counts
}
