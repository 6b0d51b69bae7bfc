//! The real hosts, workers and SQL on one thread and virtual time, with faults between each of them
//! and the database. A seed decides everything, so a failure replays exactly.

mod blocking;
mod check;
mod client;
mod cluster;
mod database;
mod determinism;
mod faults;
mod game;
mod history;
mod model;
mod run;
mod sqlite;
mod world;

use std::collections::BTreeMap;
use std::process::{Command, ExitCode, Stdio};
use std::sync::Mutex;

use clap::{Parser, ValueEnum};

use crate::world::{Bug, DIGEST};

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
        report(panic);
        std::process::exit(1)
    }));

    let simulation = run::simulate(seed, arguments.plant, arguments.trace);
    let outcome = determinism::runtime(seed).block_on(simulation);
    match &outcome {
        Ok(counts) => println!("{}", serde_json::json!(counts)),
        Err(broken) => eprintln!("seed {seed}: {broken:#}"),
    }
    outcome.is_ok()
}

fn run_many(arguments: &Arguments) -> bool {
    let seeds = Mutex::new(arguments.from..arguments.from + arguments.seeds);
    let totals = Mutex::new(BTreeMap::new());
    let next_seed = || seeds.lock().expect("no worker panics").next();
    let work = || {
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
        for _ in 0..cores {
            scope.spawn(work);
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
        return BTreeMap::from([(FAILED.into(), 1)]);
    };
    counts.remove(DIGEST);
    counts
}
