//! A module of tests: its default export has a function for each, which is given the kit.

use indexmap::IndexMap;
use roomlog_core::{Code, Refusal};

use crate::declaration;
use crate::function::Function;
use crate::interpreter::{Argument, Budget, Call, Wanted, no_answer};
use crate::program::{Program, Source};
use crate::value::Value;

/// Tests that have loaded.
pub struct TestFile {
    program: Program,
    tests: IndexMap<String, Function>,
}

impl TestFile {
    /// A refusal names the file and the line.
    pub fn load(source: Source) -> Result<Self, Refusal> {
        let (program, export) = Program::load(source, |work| work())?;
        let tests = declaration::read(&program, &export)?;
        Ok(Self { program, tests })
    }

    /// The tests' names, as they are written.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.tests.keys().map(String::as_str)
    }

    /// Runs one. `kit` answers each of the kit's requests, from JSON to JSON, or fails the test.
    pub fn run(
        &self,
        name: &str,
        kit: &mut dyn FnMut(&str) -> Result<String, String>,
    ) -> Result<(), Refusal> {
        let site = self.tests[name].named("the", "test");
        let call = Call {
            budget: Budget::REPLAY,
            wanted: Wanted::Nothing,
            ..site.with(vec![Argument::Prelude("kit")])
        };
        let mut has_kit_failed = false;
        let host = &mut |question: &str, arguments: &[Value]| {
            let ("kit", [Value::Text(request)]) = (question, arguments) else {
                return no_answer(question, arguments);
            };
            let answer = kit(request);
            has_kit_failed = answer.is_err();
            match answer {
                Ok(answer) => Ok(answer.as_str().into()),
                Err(failure) => Err(Refusal::new(Code::Panicked, failure)),
            }
        };
        let Err(mut failure) = self.program.runner().call(site, call, host) else {
            return Ok(());
        };

        // The kit's failure is thrown through the test to find its line, but is no error of the test's.
        if has_kit_failed {
            failure.message = failure.message.replacen("in the test: TypeError: ", "", 1);
        }
        Err(failure)
    }
}
