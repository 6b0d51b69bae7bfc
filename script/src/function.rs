//! A script's functions, as its declaration refers to them and as messages name them.

use serde::Deserialize;

use crate::interpreter::{Argument, Budget, Call, Wanted};

/// One of the functions in a module's default export.
#[derive(Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a function")]
pub(crate) struct Function {
    #[serde(rename = "$function")]
    pub number: usize,
    pub line: u32,
}

/// A function, with what a message is to call it if it fails.
#[derive(Clone, Copy)]
pub(crate) struct Site<'a> {
    pub function: Function,
    /// Such as "the event".
    pub what: &'a str,
    /// Such as "Rolled".
    pub name: &'a str,
    /// Whether it is given personal text, which an error may quote.
    pub is_sensitive: bool,
}

impl Function {
    pub fn named<'a>(self, what: &'a str, name: &'a str) -> Site<'a> {
        Site {
            function: self,
            what,
            name,
            is_sensitive: false,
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
