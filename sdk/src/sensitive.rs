//! A personal value while it is still in a command, and keeping it out of whatever is stored or
//! logged.

use std::cell::Cell;
use std::fmt;
use std::io::Write;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use roomlog_core::Refusal;
use schemars::JsonSchema;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

const WITHHELD: &str = "the message is withheld, since it may quote personal text";

/// A personal value in a command. It is left out of the command's stored digest, from which it
/// could be guessed.
#[derive(Clone, PartialEq, Eq, JsonSchema)]
#[serde(transparent)]
pub struct Sensitive<T>(pub T);

thread_local! {
    /// Set while a command is written for storing: whether it has left a value out so far.
    static REDACTED: Cell<Option<bool>> = const { Cell::new(None) };

    /// Set while a command is read and decided: whether it has had a value so far.
    static HANDLED: Cell<Option<bool>> = const { Cell::new(None) };
}

/// What [`redacting`] wrote.
pub(crate) struct Redacted<T> {
    pub value: T,
    pub had_sensitive: bool,
}

/// Runs `write` with every [`Sensitive`] value serialised as null.
pub(crate) fn redacting<T>(
    write: impl FnOnce() -> Result<T, Refusal>,
) -> Result<Redacted<T>, Refusal> {
    REDACTED.set(Some(false));
    let written = withholding_panics(write);
    let had_sensitive = REDACTED.take() == Some(true);
    Ok(Redacted {
        value: written?,
        had_sensitive,
    })
}

/// Like [`Refusal::catch_panic`], but once `run` has read a [`Sensitive`] value, a panic's message
/// is neither returned nor printed. Even a slice that is out of bounds quotes its string.
pub(crate) fn withholding_panics<T>(
    run: impl FnOnce() -> Result<T, Refusal>,
) -> Result<T, Refusal> {
    let outer = HANDLED.get();
    let was_handled = outer == Some(true);
    HANDLED.set(Some(was_handled));
    let outcome = panic::catch_unwind(AssertUnwindSafe(run));
    let has_handled = HANDLED.get() == Some(true);
    HANDLED.set(outer);

    match outcome {
        Ok(result) => result,
        Err(_) if has_handled => Err(Refusal::of_panic(&WITHHELD)),
        Err(payload) => Err(Refusal::of_panic(&*payload)),
    }
}

/// The same for code that may read a personal value as any type.
pub(crate) fn withholding_any_panic<T>(
    run: impl FnOnce() -> Result<T, Refusal>,
) -> Result<T, Refusal> {
    withholding_panics(|| {
        note_handled();
        run()
    })
}

fn note_handled() {
    if HANDLED.get() == Some(false) {
        keep_panics_out_of_the_log();
        HANDLED.set(Some(true));
    }
}

/// Puts a hook before the program's own, which gets every other panic.
fn keep_panics_out_of_the_log() {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |info| match info.location() {
            Some(place) if HANDLED.get() == Some(true) => {
                let _ = writeln!(std::io::stderr(), "panicked at {place}: {WITHHELD}");
            }
            _ => usual(info),
        }));
    });
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Sensitive<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        note_handled();
        // serde's own message would quote the value.
        let misfit = |_| {
            D::Error::custom(
                "a personal value does not have the form that the command's schema gives",
            )
        };
        T::deserialize(deserializer).map(Self).map_err(misfit)
    }
}

impl<T: Serialize> Serialize for Sensitive<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if REDACTED.get().is_none() {
            return self.0.serialize(serializer);
        }
        REDACTED.set(Some(true));
        serializer.serialize_unit()
    }
}

impl<T> fmt::Debug for Sensitive<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Sensitive(…)")
    }
}

impl From<&str> for Sensitive<String> {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}
