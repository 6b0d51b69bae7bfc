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

/// Whether this thread is looking out for a [`Sensitive`] value, and has met one.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Watch {
    Off,
    NoneYet,
    Met,
}

thread_local! {
    /// On while a command is written for storing. A value that is met is left out.
    static WRITING: Cell<Watch> = const { Cell::new(Watch::Off) };

    /// On while a command is read and decided. Once a value is met, panics are withheld.
    static READING: Cell<Watch> = const { Cell::new(Watch::Off) };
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
    WRITING.set(Watch::NoneYet);
    let written = withholding_panics(write);
    let had_sensitive = WRITING.replace(Watch::Off) == Watch::Met;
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
    let outer = READING.get();
    if outer == Watch::Off {
        READING.set(Watch::NoneYet);
    }
    let outcome = panic::catch_unwind(AssertUnwindSafe(run));
    let has_read = READING.replace(outer) == Watch::Met;

    match outcome {
        Ok(result) => result,
        Err(_) if has_read => Err(Refusal::of_panic(&WITHHELD)),
        Err(payload) => Err(Refusal::of_panic(&*payload)),
    }
}

/// Withholds every panic's message, for code that may read a personal value as any type.
pub(crate) fn withholding_any_panic<T>(
    run: impl FnOnce() -> Result<T, Refusal>,
) -> Result<T, Refusal> {
    withholding_panics(|| {
        note_met();
        run()
    })
}

fn note_met() {
    if READING.get() == Watch::NoneYet {
        keep_panics_out_of_the_log();
        READING.set(Watch::Met);
    }
}

/// Puts a hook before the program's own, which gets every other panic.
fn keep_panics_out_of_the_log() {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |info| match info.location() {
            Some(place) if READING.get() == Watch::Met => {
                let _ = writeln!(std::io::stderr(), "panicked at {place}: {WITHHELD}");
            }
            _ => usual(info),
        }));
    });
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Sensitive<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        note_met();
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
        if WRITING.get() == Watch::Off {
            return self.0.serialize(serializer);
        }
        WRITING.set(Watch::Met);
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

impl From<String> for Sensitive<String> {
    fn from(text: String) -> Self {
        Self(text)
    }
}
