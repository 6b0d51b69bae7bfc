//! Every parser of outside or stored input, as a target for a fuzzer. `ci/fuzz` runs them under
//! libFuzzer, and this crate's test runs them briefly without it.
//!
//! To add one, write it in the module of its subject and put it in that module's `TARGETS`.

mod archives;
mod checks;
mod commands;
mod documents;
mod histories;
mod input;
mod json;
mod queries;
mod references;
mod requests;
mod samples;
mod schemas;
mod segments;
mod settings;
mod sign_in;
mod snapshots;

// Instrumented code calls into libFuzzer, so the test must link it too when it is built that way.
#[cfg(feature = "libfuzzer")]
use libfuzzer_sys as _;

/// One parser, and what must hold of it.
pub struct Target {
    /// Also names its corpus.
    pub name: &'static str,
    /// Inputs to start from: sound ones, and those that once showed a fault.
    pub seeds: fn() -> Vec<Vec<u8>>,
    /// Returns whether the parser accepted the input. Panics if something does not hold.
    pub run: fn(&[u8]) -> bool,
}

/// All of them.
pub fn targets() -> impl Iterator<Item = &'static Target> {
    let by_subject = [
        references::TARGETS,
        json::TARGETS,
        commands::TARGETS,
        histories::TARGETS,
        segments::TARGETS,
        snapshots::TARGETS,
        archives::TARGETS,
        queries::TARGETS,
        schemas::TARGETS,
        settings::TARGETS,
        sign_in::TARGETS,
        requests::TARGETS,
        documents::TARGETS,
    ];
    by_subject.into_iter().flatten()
}
