//! Keeps the targets working between runs of `ci/fuzz`.

use std::collections::BTreeSet;
use std::panic::catch_unwind;

use fuzz_targets::{Target, targets};
use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

const MUTANTS: usize = 200;

fn mutant(random: &mut ChaCha8Rng, seed: &[u8]) -> Vec<u8> {
    let mut bytes = seed.to_vec();
    let start = random.random_range(0..=seed.len());
    let end = seed.len().min(start + random.random_range(1..9));
    match random.random_range(0..6) {
        0 | 1 if start < end => bytes[start] ^= 1 << random.random_range(0..8),
        2 => bytes.truncate(start),
        3 => drop(bytes.drain(start..end)),
        4 => drop(bytes.splice(start..start, seed[start..end].iter().copied())),
        _ => bytes.insert(start, random.random()),
    }
    bytes
}

/// Returns what went wrong first.
fn try_out(target: &Target) -> Result<(), String> {
    let run = |input: &[u8]| {
        catch_unwind(|| (target.run)(input))
            .map_err(|_| format!("it failed at b\"{}\"", input.escape_ascii()))
    };

    let seeds = (target.seeds)();
    let mut has_accepted = false;
    for seed in &seeds {
        has_accepted |= run(seed)?;
    }
    if !has_accepted {
        return Err("it accepted none of its seeds".into());
    }

    let mut random = ChaCha8Rng::seed_from_u64(1);
    for _ in 0..MUTANTS {
        let seed = seeds.choose(&mut random).expect("one was accepted");
        run(&mutant(&mut random, seed))?;
    }
    Ok(())
}

#[test]
fn each_target_accepts_a_seed_and_withstands_mutants() {
    let mut names = BTreeSet::new();
    let mut faults = Vec::new();
    for target in targets() {
        assert!(names.insert(target.name), "two are named {}", target.name);
        if let Err(fault) = try_out(target) {
            faults.push(format!("{}: {fault}", target.name));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
