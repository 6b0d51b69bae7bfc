//! Finding a function whose result depends on an earlier call, through a variable of its module.
//!
//! A call is made twice more, in the same interpreter and in a fresh one, and all three must agree.

use std::collections::BTreeMap;
use std::sync::{Mutex, OnceLock, PoisonError};

use roomlog_core::Refusal;

use crate::function::Site;
use crate::interpreter::{Answer, Call, Host, Outcome, no_answer};
use crate::program::Program;
use crate::runner::Runner;
use crate::value::Value;

/// A function's first calls, this many, are all cross-checked. After that, half as many are each
/// time that their number doubles.
const FIRST_CROSS_CHECKS: u64 = 16;

#[derive(Default)]
pub(crate) struct CrossCheck {
    /// How often each function has been called.
    calls: Mutex<BTreeMap<usize, u64>>,
    impurity: OnceLock<String>,
    /// The first failure of `admit` or the like. A host only logs it, but a test should fail.
    pub fault_taken_for_no: OnceLock<String>,
}

/// What a call asked of its host, and was told.
struct Exchange {
    question: String,
    arguments: Vec<Value>,
    answer: Result<Answer, Refusal>,
}

impl CrossCheck {
    /// The first difference that was found, in words.
    pub fn impurity(&self) -> Option<String> {
        self.impurity.get().cloned()
    }

    /// Counts a call, and says whether to check it. A fresh interpreter takes milliseconds, so the
    /// checks of a function thin out.
    pub fn is_due(&self, function: usize) -> bool {
        let mut calls = self.calls.lock().unwrap_or_else(PoisonError::into_inner);
        let count = calls.entry(function).or_default();
        *count += 1;
        let interval = count.next_power_of_two() / FIRST_CROSS_CHECKS;
        count.is_multiple_of(interval.max(1))
    }

    /// Makes a call and checks it. `host` is asked only once, since it may roll dice.
    pub fn call(
        &self,
        program: &Program,
        runner: &mut Runner,
        site: Site,
        call: Call,
        host: &mut Host,
    ) -> Result<Outcome, Refusal> {
        let mut transcript = Vec::new();
        let outcome = runner.call_once(site, call.clone(), &mut |question, arguments| {
            let answer = host(question, arguments);
            transcript.push(Exchange {
                question: question.into(),
                arguments: arguments.into(),
                answer: answer.clone(),
            });
            answer
        });

        let mut fresh = Runner::new(program, Some(program.new_interpreter()?));
        let is_same_warm = repeats(runner, site, call.clone(), &transcript, &outcome);
        let is_same_fresh = repeats(&mut fresh, site, call, &transcript, &outcome);
        // The interpreter that has seen every call must stay the next to be used.
        fresh.discard();

        if !(is_same_warm && is_same_fresh) {
            let message = "it gives another result in a fresh interpreter, \
                so it depends on a variable of the module that changes";
            self.impurity
                .get_or_init(|| program.fault(site, message).message);
        }
        outcome
    }
}

/// Whether the call asks the same again, and comes to the same.
fn repeats(
    runner: &mut Runner,
    site: Site,
    call: Call,
    transcript: &[Exchange],
    first: &Result<Outcome, Refusal>,
) -> bool {
    let mut exchanges = transcript.iter();
    let mut asks_the_same = true;
    let host = &mut |question: &str, arguments: &[Value]| match exchanges.next() {
        Some(earlier) if earlier.question == question && earlier.arguments == arguments => {
            earlier.answer.clone()
        }
        _ => {
            asks_the_same = false;
            no_answer(question, arguments)
        }
    };
    let again = runner.call_once(site, call, host);

    let comes_to_the_same = match (first, &again) {
        (Ok(first), Ok(again)) => first.value == again.value,
        (Err(first), Err(again)) => first.code == again.code,
        _ => false,
    };
    asks_the_same && comes_to_the_same
}
