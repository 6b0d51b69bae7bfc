//! A script's text, and the interpreters that run it.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use roomlog_core::{Code, Refusal};
use serde::Deserialize;

use crate::interpreter::{
    Answer, Argument, Budget, Call, Failure, Fault, Host, Interpreter, Outcome, Wanted, no_answer,
};
use crate::value::Value;

/// Interpreters that are kept for the next call. More are made while more threads need one.
const MOST_IDLE: usize = 32;

/// Of the lines that led to a failure, beside its own.
const CALLERS_NAMED: usize = 3;

/// A function's first calls, this many, are all cross-checked. After that, half as many are each time
/// that their number doubles.
const FIRST_CROSS_CHECKS: u64 = 16;

/// A call of this many steps takes a millisecond or two.
const QUICK_STEPS: i64 = 50_000;

/// Runs work that may take long, without holding up what shares its thread.
pub type Blocking = fn(&mut dyn FnMut());

/// One ES module.
#[derive(Clone, Debug)]
pub struct Source {
    /// Its path, as messages are to name it.
    pub file: Arc<str>,
    /// Its text.
    pub text: Arc<str>,
}

/// One of the functions in a module's default export.
#[derive(Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a function")]
pub(crate) struct Function {
    #[serde(rename = "$function")]
    pub number: usize,
    pub line: u32,
}

pub(crate) struct Program {
    source: Source,
    blocking: Blocking,
    idle: Mutex<Vec<Interpreter>>,
    cross_check: Option<CrossCheck>,
    /// Whether any call has been more than quick.
    has_been_slow: AtomicBool,
}

#[derive(Default)]
struct CrossCheck {
    /// How often each function has been called.
    calls: Mutex<BTreeMap<usize, u64>>,
    /// The first difference that was found.
    impurity: OnceLock<String>,
}

impl CrossCheck {
    /// A fresh interpreter takes milliseconds, so the checks of a function thin out.
    fn is_due(&self, function: usize) -> bool {
        let mut calls = self.calls.lock().unwrap_or_else(PoisonError::into_inner);
        let count = calls.entry(function).or_default();
        *count += 1;
        let interval = count.next_power_of_two() / FIRST_CROSS_CHECKS;
        count.is_multiple_of(interval.max(1))
    }
}

/// Which function a call is of, for when it fails.
#[derive(Clone, Copy)]
pub(crate) struct Site<'a> {
    pub function: Function,
    /// Such as `("the event", "Rolled")`.
    pub name: (&'a str, &'a str),
    /// Whether it is given personal text, which an error may quote.
    pub is_sensitive: bool,
}

impl Function {
    pub fn named<'a>(self, what: &'a str, name: &'a str) -> Site<'a> {
        Site {
            function: self,
            name: (what, name),
            is_sensitive: false,
        }
    }
}

impl Program {
    /// Also gives the module's default export.
    pub fn load(source: Source, blocking: Blocking) -> Result<(Self, Value), Refusal> {
        let program = Self {
            source,
            blocking,
            idle: Mutex::default(),
            cross_check: None,
            has_been_slow: AtomicBool::new(false),
        };
        let (interpreter, export) = program.new_interpreter()?;
        program.idle().push(interpreter);
        Ok((program, export))
    }

    /// The same script, with calls made again in a used interpreter and in a fresh one. They differ
    /// only if the module's own variables change.
    pub fn cross_checked(&self) -> Self {
        Self {
            source: self.source.clone(),
            blocking: self.blocking,
            idle: Mutex::default(),
            cross_check: Some(CrossCheck::default()),
            has_been_slow: AtomicBool::new(false),
        }
    }

    pub fn impurity(&self) -> Option<String> {
        self.cross_check.as_ref()?.impurity.get().cloned()
    }

    /// For a caller that may block its thread.
    pub fn runner(&self) -> Runner<'_> {
        Runner {
            program: self,
            interpreter: None,
            steps: 0,
        }
    }

    /// For a few calls on stored events. Those have ended before, and leaving the runtime's thread
    /// costs more than most of them do.
    pub fn run_stored<T>(&self, work: impl FnOnce(&mut Runner) -> T) -> T {
        if self.has_been_slow.load(Relaxed) {
            return self.run(work);
        }
        work(&mut self.runner())
    }

    /// For any other calls.
    pub fn run<T>(&self, work: impl FnOnce(&mut Runner) -> T) -> T {
        let mut work = Some(work);
        let mut result = None;
        (self.blocking)(&mut || result = work.take().map(|work| work(&mut self.runner())));
        result.expect("the work was run")
    }

    /// The failure of a function that returned something that it should not.
    pub fn fault(&self, site: Site, message: impl Display) -> Refusal {
        self.report(site, message, &[])
    }

    /// The refusal of a module that is not as it should be. `word` is where to look in its text.
    pub fn unloadable(&self, word: &str, message: impl Display) -> Refusal {
        let mut lines = (1..).zip(self.source.text.lines());
        let export = lines.clone().find(|(_, line)| line.contains("export "));
        let found = lines.find(|(_, line)| !word.is_empty() && has_word(line, word));
        let (line, _) = found.or(export).unwrap_or((1, ""));
        self.unloadable_at(line, message)
    }

    fn unloadable_at(&self, line: u32, message: impl Display) -> Refusal {
        let file = &self.source.file;
        Refusal::new(Code::InvalidCartridge, format!("{file}:{line}: {message}"))
    }

    fn report(&self, site: Site, message: impl Display, lines: &[u32]) -> Refusal {
        let (line, callers) = lines.split_first().unwrap_or((&site.function.line, &[]));
        let file = &self.source.file;
        let (what, name) = site.name;

        let mut text = format!("{file}:{line}: in {what} {name}: {message}");
        // In a bundle, the innermost lines may all be a library's.
        let outermost = &callers[callers.len().saturating_sub(CALLERS_NAMED)..];
        for line in outermost {
            text += &format!("; called from line {line}");
        }
        Refusal::new(Code::Panicked, text)
    }

    fn new_interpreter(&self) -> Result<(Interpreter, Value), Refusal> {
        let loaded = Interpreter::load(&self.source.file, &self.source.text);
        loaded.map_err(|failure| match failure {
            Failure::Refused(refusal) => self.unloadable("refuse", refusal),
            Failure::Fault(Fault { message, lines, .. }) => match lines.first() {
                Some(line) => self.unloadable_at(*line, message),
                // An import that fails has no line, but names its module.
                None => self.unloadable(message.split('\'').nth(1).unwrap_or(""), &message),
            },
        })
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Interpreter>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn has_word(line: &str, word: &str) -> bool {
    let is_letter = |character: char| character.is_alphanumeric() || character == '_';
    let is_comment = line.trim_start().starts_with(['/', '*']);
    let stands_alone = |(start, _)| {
        let (before, after) = (&line[..start], &line[start + word.len()..]);
        !before.ends_with(is_letter) && !after.starts_with(is_letter)
    };
    !is_comment && line.match_indices(word).any(stands_alone)
}

/// Has an interpreter to itself, from its first call until it is dropped.
pub(crate) struct Runner<'a> {
    program: &'a Program,
    interpreter: Option<Interpreter>,
    /// Those that its last call took.
    pub steps: i64,
}

/// What a call asked of its host, and was told.
type Transcript = Vec<(String, Vec<Value>, Result<Answer, Refusal>)>;

impl Runner<'_> {
    /// A refusal with the code `Panicked` is a fault of the script, and says where it is.
    pub fn call(&mut self, site: Site, call: Call, host: &mut Host) -> Result<Outcome, Refusal> {
        let cross_check = self.program.cross_check.as_ref();
        let Some(check) = cross_check.filter(|check| check.is_due(call.function)) else {
            return self.call_once(site, call, host);
        };

        let mut transcript = Transcript::new();
        let outcome = self.call_once(site, call.clone(), &mut |question, arguments| {
            let answer = host(question, arguments);
            transcript.push((question.into(), arguments.into(), answer.clone()));
            answer
        });

        let mut fresh = self.program.runner();
        fresh.interpreter = Some(self.program.new_interpreter()?.0);
        let is_same_warm = self.repeats(site, call.clone(), &transcript, &outcome);
        let is_same_fresh = fresh.repeats(site, call, &transcript, &outcome);
        // The one that has seen every call must stay the next to be used.
        fresh.interpreter = None;

        if !(is_same_warm && is_same_fresh) {
            let message = "it gives another result in a fresh interpreter, \
                so it depends on a variable of the module that changes";
            check
                .impurity
                .get_or_init(|| self.program.fault(site, message).message);
        }
        outcome
    }

    /// Whether the call asks the same again, and comes to the same.
    fn repeats(
        &mut self,
        site: Site,
        call: Call,
        transcript: &Transcript,
        first: &Result<Outcome, Refusal>,
    ) -> bool {
        let mut earlier = transcript.iter();
        let mut asks_the_same = true;
        let again = self.call_once(
            site,
            call,
            &mut |question, arguments| match earlier.next() {
                Some((asked, given, answer)) if asked == question && given == arguments => {
                    answer.clone()
                }
                _ => {
                    asks_the_same = false;
                    no_answer(question, arguments)
                }
            },
        );

        let comes_to_the_same = match (first, &again) {
            (Ok(first), Ok(again)) => first.value == again.value,
            (Err(first), Err(again)) => first.code == again.code,
            _ => false,
        };
        asks_the_same && comes_to_the_same
    }

    fn call_once(&mut self, site: Site, call: Call, host: &mut Host) -> Result<Outcome, Refusal> {
        let program = self.program;
        let sound = self.interpreter.take().filter(Interpreter::is_sound);
        let interpreter = match sound.or_else(|| program.idle().pop()) {
            Some(interpreter) => interpreter,
            None => program.new_interpreter()?.0,
        };

        let interpreter = self.interpreter.insert(interpreter);
        let budget = call.budget;
        let outcome = interpreter.call(call, host);
        self.steps = budget.steps.saturating_sub(interpreter.steps_left());
        if self.steps > QUICK_STEPS {
            program.has_been_slow.store(true, Relaxed);
        }

        outcome.map_err(|failure| match failure {
            Failure::Refused(refusal) => refusal.of_game(),
            Failure::Fault(fault) if site.is_sensitive && !fault.is_own => {
                let withheld = "the message is withheld, since it may quote personal text";
                program.report(site, withheld, &fault.lines)
            }
            Failure::Fault(fault) => program.report(site, fault.message, &fault.lines),
        })
    }
}

impl Drop for Runner<'_> {
    fn drop(&mut self) {
        if let Some(interpreter) = self.interpreter.take().filter(Interpreter::is_sound) {
            let mut idle = self.program.idle();
            if idle.len() < MOST_IDLE {
                idle.push(interpreter);
            }
        }
    }
}

impl Site<'_> {
    /// A call with the usual budget, for what the function returns.
    pub fn with<'a>(&self, arguments: Vec<Argument<'a>>) -> Call<'a> {
        Call {
            function: self.function.number,
            arguments,
            budget: Budget::USUAL,
            wanted: Wanted::Returned,
        }
    }
}
