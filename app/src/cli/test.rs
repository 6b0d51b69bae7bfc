//! `test`: running the tests of a game that is written in JavaScript.

use std::path::{Path, PathBuf};

use roomlog_script::TestFile;
use serde::Serialize;
use serde_json::json;

use super::context::Context;
use super::examples::example;
use super::exit::Verdict;
use crate::scripts::kit::Kit;
use crate::scripts::{self, LoadedScript};

#[derive(Debug, clap::Args)]
#[command(after_help = example("test game.test.js"))]
pub(super) struct Test {
    /// Modules of tests. Unless --rules is given, NAME.test.js tests NAME.js
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Only the tests whose names have this in them
    #[arg(long, value_name = "TEXT")]
    only: Option<String>,
}

#[derive(Serialize)]
struct Tested {
    file: String,
    name: String,
    /// None if it passed.
    failure: Option<String>,
}

impl Test {
    pub fn run(self, context: &Context) -> anyhow::Result<Verdict> {
        // The rooms fail a test by a panic, which is reported below.
        std::panic::set_hook(Box::new(|_| {}));

        let mut all = Vec::new();
        for file in &self.files {
            self.run_file(context, file, &mut all)?;
        }
        anyhow::ensure!(!all.is_empty(), "there is no test to run");

        let failed = all.iter().filter(|test| test.failure.is_some()).count();
        let passed = all.len() - failed;
        let report = json!({ "ok": failed == 0, "passed": passed, "failed": failed, "tests": all });
        context
            .out
            .result(&report, format_args!("{passed} passed, {failed} failed"))?;
        Ok((failed == 0).into())
    }

    fn run_file(
        &self,
        context: &Context,
        file: &Path,
        all: &mut Vec<Tested>,
    ) -> anyhow::Result<()> {
        let source = scripts::read(file)?.into();
        let script = rules_for(context, file)?;
        let tests = TestFile::load(source).map_err(|fault| match tests_beside(file) {
            Some(meant) => anyhow::anyhow!("{fault}: did you mean {}?", meant.display()),
            None => fault.into(),
        })?;

        let only = self.only.as_deref().unwrap_or("");
        for name in tests.names().filter(|name| name.contains(only)) {
            let mut kit = Kit::new(&script.cartridge, &script.models);
            let ran = tests.run(name, &mut |request| kit.answer(request));
            let finished = kit.finish();
            let failure = match ran {
                Ok(()) => finished.err(),
                Err(failure) => Some(failure.message),
            };

            let verdict = if failure.is_some() { "FAILED" } else { "ok" };
            context.out.say(format_args!("{verdict:8}{name}"))?;
            for line in failure.as_deref().unwrap_or("").lines() {
                context.out.say(format_args!("        {line}"))?;
            }
            all.push(Tested {
                file: file.display().to_string(),
                name: name.into(),
                failure,
            });
        }
        Ok(())
    }
}

/// The script that a module of tests is for.
fn rules_for(context: &Context, tests: &Path) -> anyhow::Result<LoadedScript> {
    if let [only] = &context.registrations.scripts[..] {
        return Ok(only.clone());
    }

    let name = tests.file_name().unwrap_or_default().to_string_lossy();
    let Some((stem, extension)) = name.rsplit_once(".test.") else {
        if let Some(meant) = tests_beside(tests) {
            anyhow::bail!(
                "{name} is not named as tests are: did you mean {}?",
                meant.display()
            );
        }
        anyhow::bail!(
            "say which script {name} tests, with one --rules, or name it NAME.test.js to test NAME.js"
        );
    };
    let rules = tests.with_file_name(format!("{stem}.{extension}"));
    Ok(LoadedScript::new(scripts::read(&rules)?, false)?)
}

/// The tests of a script that was given in their place.
fn tests_beside(script: &Path) -> Option<PathBuf> {
    let extension = script.extension()?.to_str()?;
    let tests = script.with_extension(format!("test.{extension}"));
    tests.exists().then_some(tests)
}
