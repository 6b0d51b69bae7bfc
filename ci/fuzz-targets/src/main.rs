//! Runs the target that `ROOMLOG_FUZZ_TARGET` names under libFuzzer, which takes the arguments.
//!
//! If `ROOMLOG_FUZZ_CORPORA` names a folder, it only writes each target's seeds to a folder in
//! that one, and prints the targets' names.

#![no_main]

use std::path::Path;
use std::sync::LazyLock;
use std::{env, fs, io, panic, process};

use fuzz_targets::{Target, targets};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = env::var("ROOMLOG_FUZZ_TARGET").expect("ROOMLOG_FUZZ_TARGET names a target");
    let target = targets().find(|target| target.name == name);
    target.unwrap_or_else(|| panic!("there is no target {name}"))
});

libfuzzer_sys::fuzz_target!(init: start(), |input: &[u8]| {
    (TARGET.run)(input);
});

fn start() {
    // libfuzzer-sys's hook aborts even at a panic that the product catches on purpose. Without it,
    // one that leaves the target still aborts.
    drop(panic::take_hook());

    if let Some(corpora) = env::var_os("ROOMLOG_FUZZ_CORPORA") {
        write_seeds(corpora.as_ref()).expect("the seeds can be written");
        process::exit(0);
    }
    LazyLock::force(&TARGET);
}

fn write_seeds(corpora: &Path) -> io::Result<()> {
    for target in targets() {
        let corpus = corpora.join(target.name);
        fs::create_dir_all(&corpus)?;
        for (number, seed) in (target.seeds)().iter().enumerate() {
            fs::write(corpus.join(format!("seed-{number}")), seed)?;
        }
        println!("{}", target.name);
    }
    Ok(())
}
