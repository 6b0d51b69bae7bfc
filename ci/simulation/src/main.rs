//! The real hosts, workers and SQL on one thread and virtual time, with faults between each of them and the database.
//! A seed decides everything, so a failure replays exactly.

mod check;
mod client;
mod cluster;
mod database;
mod determinism;
mod faults;
mod game;
mod world;

use std::collections::BTreeMap;
use std::process::{Command, ExitCode, Stdio};
use std::sync::Mutex;

use clap::{Parser, ValueEnum};

use crate::world::Bug;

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
    let kept = match arguments.seed {
        Some(seed) => run_one(seed, &arguments),
        None => run_many(&arguments),
    };
    if kept {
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
    let outcome = determinism::runtime(seed).block_on(world::simulate(
        seed,
        arguments.plant,
        arguments.trace,
    ));
    match &outcome {
        Ok(counts) => println!("{}", serde_json::json!(counts)),
        Err(broken) => eprintln!("seed {seed}: {broken:#}"),
    }
    outcome.is_ok()
}

/// Each seed gets a process, since libraries keep random state that lasts as long as one.
fn run_many(arguments: &Arguments) -> bool {
    let (seeds, totals) = (
        Mutex::new(arguments.from..arguments.from + arguments.seeds),
        Mutex::new(BTreeMap::new()),
    );
    let plant = arguments
        .plant
        .and_then(|bug| bug.to_possible_value())
        .map(|bug| format!("--plant={}", bug.get_name()));
    let work = || {
        while let Some(seed) = { || seeds.lock().expect("no worker panics").next() }() {
            let mut command =
                Command::new(std::env::current_exe().expect("the program has a path"));
            let ran = command
                .arg(format!("--seed={seed}"))
                .args(&plant)
                .stderr(Stdio::inherit())
                .output();
            let counts: Option<BTreeMap<String, u64>> =
                serde_json::from_slice(&ran.expect("it starts").stdout).ok();
            let mut counts = counts.unwrap_or_else(|| [(FAILED.into(), 1)].into());
            counts.remove(world::DIGEST);
            let mut totals = totals.lock().expect("no worker panics");
            counts
                .into_iter()
                .for_each(|(name, count)| *totals.entry(name).or_insert(0) += count);
        }
    };
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    std::thread::scope(|scope| (0..cores).for_each(|_| _ = scope.spawn(work)));
    let totals = totals.into_inner().expect("no worker panics");
    totals
        .iter()
        .for_each(|(name, count)| println!("{count:>12}  {name}"));
    !totals.contains_key(FAILED)
}

const FAILED: &str = "seeds that failed; replay one with --seed N --trace";
