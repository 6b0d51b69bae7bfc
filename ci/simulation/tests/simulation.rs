//! The short run, and proof that it can fail.

use std::process::Command;

/// Each bug, and a piece of the message of the check that must catch it.
const PLANTED: [(&str, &str); 29] = [
    ("no-epoch-check", "two writers"),
    ("no-deduplication", "applied twice"),
    ("sealed-ids-forgotten", "applied twice"),
    ("late-commit-denied", "only ever refused"),
    ("own-clock", "not the database's"),
    ("snapshot-past-fork", "its tail differs from replay"),
    ("seen-through-fog", "the view of player"),
    ("patch-of-no-change", "a change that they cannot see"),
    ("preview-incomplete", "a preview differs"),
    ("explored-in-the-dark", "never lit"),
    ("secret-in-refusal", "tell twins apart"),
    ("plain-positions", "was told the position"),
    ("explored-not-stored", "remembers only"),
    ("unwatched-premise", "on a stale premise"),
    ("needless-premise", "looks the same"),
    ("timers-not-scanned", "never fired"),
    ("timer-early", "a timer was early"),
    ("timer-twice", "a timer was applied twice"),
    ("never-sleeps", "never let the database sleep"),
    ("change-not-queued", "the totals are"),
    ("failed-delivery-skipped", "was not delivered"),
    ("feed-trimmed-inside", "read model is"),
    ("archive-misses-append", "another history"),
    ("text-not-erased", "was not erased"),
    ("others-erased", "was not to be erased"),
    ("snapshots-not-deleted", "has rows left"),
    ("update-not-stored", "the document has lost"),
    ("no-relay", "do not converge"),
    ("script-keeps-variable", "attic: the view"),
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
    for (bug, symptom) in PLANTED {
        let is_caught = |seed| {
            let ran = simulate(&format!("--seed {seed} --plant {bug}"));
            !ran.passed && ran.printed.contains(symptom)
        };
        assert!((0..200).any(is_caught), "{bug}");
    }
}
