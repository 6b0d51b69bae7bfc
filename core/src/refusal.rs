//! A "no" from the rules or the engine, with a code and a message.

use std::any::Any;
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::code::Code;

/// Why the rules, or the engine, said no. A plain string converts to one with the code `Refused`.
#[derive(
    Clone,
    Debug,
    PartialEq,
    Eq,
    thiserror::Error,
    serde::Serialize,
    serde::Deserialize,
    schemars::JsonSchema,
)]
#[error("{message}")]
pub struct Refusal {
    /// A stable name for programs to match on.
    #[schemars(with = "String")]
    pub code: Code,
    /// A sentence for people.
    pub message: String,
}

impl Refusal {
    /// A refusal with a code of your own, such as `"NotYourTurn"`.
    pub fn new(code: impl Into<Code>, message: impl Display) -> Self {
        Self {
            code: code.into(),
            message: message.to_string(),
        }
    }

    /// A refusal of malformed or oversized input.
    pub fn invalid(message: impl Display) -> Self {
        Self::new(Code::InvalidInput, message)
    }

    /// The same refusal, with where it happened in front.
    pub fn at(self, place: impl Display) -> Self {
        Self {
            message: format!("{place}: {}", self.message),
            ..self
        }
    }

    /// A refusal that a game gave. It reads the same, but the engine will not act on its code.
    #[doc(hidden)]
    pub fn of_game(self) -> Self {
        let code = match self.code {
            own @ Code::Own(_) => own,
            engines => engines.into_owned().into(),
        };
        Self { code, ..self }
    }

    /// Runs a cartridge's code, turning a panic into a refusal with the code `Panicked`.
    pub fn catch_panic<T>(run: impl FnOnce() -> Result<T, Self>) -> Result<T, Self> {
        catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|panic| Err(Self::of_panic(&*panic)))
    }

    /// The refusal that stands for a caught panic.
    pub fn of_panic(panic: &(dyn Any + Send)) -> Self {
        let formatted = panic.downcast_ref::<String>().map(String::as_str);
        let literal = panic.downcast_ref::<&str>().copied();
        let message = formatted.or(literal).unwrap_or("no message");
        Self::new(Code::Panicked, format_args!("panicked: {message}"))
    }
}

impl From<&str> for Refusal {
    fn from(message: &str) -> Self {
        Self::new("Refused", message)
    }
}

impl From<String> for Refusal {
    fn from(message: String) -> Self {
        Self::new("Refused", message)
    }
}
