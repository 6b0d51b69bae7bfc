//! The short run, and proof that it can fail.

use std::process::Command;

/// Each bug, a piece of the message of the check that must catch it, and the seed to try first.
const PLANTED: [(&str, &str, u64); 29] = [
    ("no-epoch-check", "two writers", 0),
    ("no-deduplication", "applied twice", 0),
    ("sealed-ids-forgotten", "applied twice", 0),
    ("late-commit-denied", "only ever refused", 48),
    ("own-clock", "not the database's", 0),
    ("snapshot-past-fork", "its tail differs from replay", 71),
    ("seen-through-fog", "the view of player", 0),
    ("patch-of-no-change", "a change that they cannot see", 0),
    ("preview-incomplete", "a preview differs", 0),
    ("explored-in-the-dark", "never lit", 0),
    ("secret-in-refusal", "tell twins apart", 0),
    ("plain-positions", "was told the position", 0),
    ("explored-not-stored", "remembers only", 0),
    ("unwatched-premise", "on a stale premise", 6),
    ("needless-premise", "looks the same", 2),
    ("timers-not-scanned", "never fired", 0),
    ("timer-early", "a timer was early", 0),
    ("timer-twice", "a timer was applied twice", 0),
    ("never-sleeps", "never let the database sleep", 0),
    ("change-not-queued", "the totals are", 0),
    ("failed-delivery-skipped", "was not delivered", 0),
    ("feed-trimmed-inside", "read model is", 1),
    ("archive-misses-append", "another history", 3),
    ("text-not-erased", "was not erased", 31),
    ("others-erased", "was not to be erased", 0),
    ("snapshots-not-deleted", "has rows left", 0),
    ("update-not-stored", "the document has lost", 0),
    ("no-relay", "do not converge", 0),
    ("script-keeps-variable", "attic: the view", 0),
];

struct Ran {
    passed: bool,
    printed: String,
}

fn simulate(arguments: &str) -> Ran {
    let mut command = Command::new(env!("CARGO_BIN_EXE_simulation"));
    let output = command.args(arguments.split(' ')).output().unwrap();
    Ran {
        passed: output.status.success(),
        printed: String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
    }
}

#[test]
fn no_promise_is_broken() {
    let Ran { passed, printed } = simulate("--seeds 60");
    assert!(passed, "{printed}");
    for happened in [
        "attacks from offline applied",
        "attacks from offline stale",
        "checkouts",
        "confirmations of a document",
        "crashes",
        "deliveries",
        "processes cut off",
        "replies lost",
        "rooms deleted",
        "rooms restored",
        "runs of compact that sealed",
        "runs of compact that trimmed",
        "seeds compared with a twin",
        "steps of a host's clock",
        "texts erased",
        "timers fired",
        "unknown outcomes",
        "version changes",
        "writes left to land late",
    ] {
        assert!(printed.contains(happened), "no {happened} in {printed}");
    }
}

#[test]
fn a_restore_brings_back_no_erased_text_whatever_the_clocks_say() {
    let Ran { passed, printed } = simulate("--seed 0 --scenario");
    assert!(passed, "{printed}");
}

#[test]
fn a_dead_hosts_late_append_is_projected_once_a_host_wakes() {
    let Ran { passed, printed } = simulate("--seed 2036");
    assert!(passed, "{printed}");
}

#[test]
fn a_seed_replays_exactly() {
    let trace = |seed| simulate(&format!("--seed {seed} --trace")).printed;
    let traces: Vec<_> = (0..4).map(trace).collect();
    for (seed, first) in (0..).zip(&traces) {
        assert!(trace(seed) == *first, "seed {seed} ran otherwise");
    }
    assert!(traces[0] != traces[1]);
}

#[test]
fn each_planted_bug_is_caught() {
    for (bug, symptom, first) in PLANTED {
        let is_caught = |seed| {
            let ran = simulate(&format!("--seed {seed} --plant {bug}"));
            !ran.passed && ran.printed.contains(symptom)
        };
        // A change of the engine can move the faults of every seed.
        assert!((first..first + 200).any(is_caught), "{bug}");
    }
}
