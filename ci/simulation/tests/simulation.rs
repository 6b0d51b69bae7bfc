//! The short run, and proof that it can fail.

use std::process::{Command, Output};

fn simulate(arguments: &str) -> (bool, String) {
    let Output {
        status,
        stdout,
        stderr,
    } = Command::new(env!("CARGO_BIN_EXE_simulation"))
        .args(arguments.split(' '))
        .output()
        .unwrap();
    (
        status.success(),
        String::from_utf8([stdout, stderr].concat()).unwrap(),
    )
}

#[test]
fn no_promise_is_broken() {
    let (kept, report) = simulate("--seeds 60");
    assert!(kept, "{report}");
    for happened in [
        "crashes",
        "processes cut off",
        "timers fired",
        "version changes",
        "replies lost",
        "unknown outcomes",
        "checkouts",
        "views",
    ] {
        assert!(report.contains(happened), "no {happened} in {report}");
    }
}

#[test]
fn a_seed_replays_exactly() {
    let runs = [1, 1, 2, 2, 3, 3].map(|seed| simulate(&format!("--seed {seed} --trace")));
    assert!(runs.chunks(2).all(|pair| pair[0] == pair[1]) && runs[0] != runs[2]);
}

#[test]
fn each_planted_bug_is_caught() {
    for (bug, symptom) in [
        ("no-epoch-check", "two writers"),
        ("no-deduplication", "applied twice"),
        ("snapshot-past-fork", "differs from replay"),
    ] {
        let caught = |seed| {
            simulate(&format!("--seed {seed} --plant {bug}"))
                .1
                .contains(symptom)
        };
        assert!((0..60).any(caught), "{bug}");
    }
}
