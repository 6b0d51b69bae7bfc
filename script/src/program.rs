//! A script's text, and the interpreters that run it.

use std::fmt::Display;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use roomlog_core::{Code, Refusal};

use crate::cross_check::CrossCheck;
use crate::function::Site;
use crate::interpreter::{Failure, Fault, Interpreter};
use crate::runner::Runner;
use crate::value::Value;

/// Interpreters that are kept for the next call. More are made while more threads need one.
const MOST_IDLE: usize = 32;

/// Calling lines that a failure's message names, beside its own line.
const CALLERS_NAMED: usize = 3;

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

pub(crate) struct Program {
    source: Source,
    blocking: Blocking,
    idle: Mutex<Vec<Interpreter>>,
    cross_check: Option<CrossCheck>,
    /// Whether any call has taken more than [`QUICK_STEPS`].
    has_been_slow: AtomicBool,
}

impl Program {
    /// Runs the module once, and also gives its default export.
    pub fn load(source: Source, blocking: Blocking) -> Result<(Self, Value), Refusal> {
        let program = Self {
            source,
            blocking,
            idle: Mutex::default(),
            cross_check: None,
            has_been_slow: AtomicBool::new(false),
        };
        let (interpreter, export) = program.run_module()?;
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

    pub fn cross_check(&self) -> Option<&CrossCheck> {
        self.cross_check.as_ref()
    }

    /// A runner on this thread, for a caller that may block it.
    pub fn runner(&self) -> Runner<'_> {
        Runner::new(self, None)
    }

    /// Runs a few calls on stored events on this thread, unless the script has ever been slow. Such
    /// calls are known to end, and most cost less than going through [`Blocking`] does.
    pub fn run_stored<T>(&self, work: impl FnOnce(&mut Runner) -> T) -> T {
        if self.has_been_slow.load(Relaxed) {
            return self.run(work);
        }
        work(&mut self.runner())
    }

    /// Runs calls that may take long, through [`Blocking`].
    pub fn run<T>(&self, work: impl FnOnce(&mut Runner) -> T) -> T {
        let mut work = Some(work);
        let mut result = None;
        (self.blocking)(&mut || result = work.take().map(|work| work(&mut self.runner())));
        result.expect("the work was run")
    }

    /// Notes how many steps a call took.
    pub fn note_steps(&self, steps: i64) {
        if steps > QUICK_STEPS {
            self.has_been_slow.store(true, Relaxed);
        }
    }

    /// An idle interpreter, or else a new one.
    pub fn take_interpreter(&self) -> Result<Interpreter, Refusal> {
        let idle = self.idle().pop();
        match idle {
            Some(interpreter) => Ok(interpreter),
            None => self.new_interpreter(),
        }
    }

    /// Keeps an interpreter for a later call, if it is sound and there is room.
    pub fn give_back(&self, interpreter: Interpreter) {
        if !interpreter.is_sound() {
            return;
        }
        let mut idle = self.idle();
        if idle.len() < MOST_IDLE {
            idle.push(interpreter);
        }
    }

    /// One that has made no call yet.
    pub fn new_interpreter(&self) -> Result<Interpreter, Refusal> {
        let (interpreter, _export) = self.run_module()?;
        Ok(interpreter)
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

    /// The same, where the line is known.
    pub fn unloadable_at(&self, line: u32, message: impl Display) -> Refusal {
        let file = &self.source.file;
        Refusal::new(Code::InvalidCartridge, format!("{file}:{line}: {message}"))
    }

    /// The failure of a call. `lines` are those that were running, innermost first.
    pub fn report(&self, site: Site, message: impl Display, lines: &[u32]) -> Refusal {
        let (line, callers) = lines.split_first().unwrap_or((&site.function.line, &[]));
        let file = &self.source.file;
        let Site { what, name, .. } = site;

        let mut text = format!("{file}:{line}: in {what} {name}: {message}");
        // In a bundle, the innermost lines may all be a library's.
        let outermost = &callers[callers.len().saturating_sub(CALLERS_NAMED)..];
        for line in outermost {
            text += &format!("; called from line {line}");
        }
        Refusal::new(Code::Panicked, text)
    }

    fn run_module(&self) -> Result<(Interpreter, Value), Refusal> {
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
        let before = &line[..start];
        let after = &line[start + word.len()..];
        !before.ends_with(is_letter) && !after.starts_with(is_letter)
    };
    !is_comment && line.match_indices(word).any(stands_alone)
}
