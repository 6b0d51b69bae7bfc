//! What a test expects of a command.

use std::fmt;

use super::messages::Messages;
use crate::messages::Rejection;

/// What a command came to. Each method says what should have happened, and panics if it did not.
#[must_use = "say what should have happened"]
pub struct Then<C: Messages> {
    pub(super) outcome: Result<(), Rejection>,
    pub(super) events: Vec<C::Event>,
}

impl<C: Messages> Then<C> {
    /// The command was accepted, and stored exactly these events.
    #[track_caller]
    pub fn then(self, expected: impl IntoIterator<Item = C::Event>) {
        let json =
            |events: Vec<C::Event>| serde_json::to_string_pretty(&events).expect("events are JSON");
        let stored = json(self.accepted());
        let expected = json(expected.into_iter().collect());
        assert!(
            stored == expected,
            "the command stored {stored}\nbut the test expected {expected}"
        );
    }

    /// The command was accepted. Returns the events that it stored.
    #[track_caller]
    pub fn accepted(self) -> Vec<C::Event> {
        self.outcome.expect("the command was to be accepted");
        self.events
    }

    /// What happened, for a test that is not written in Rust to judge.
    #[doc(hidden)]
    pub fn into_outcome(self) -> Result<Vec<C::Event>, Rejection> {
        self.outcome.map(|()| self.events)
    }

    /// The command was refused with this code.
    #[track_caller]
    pub fn refused(self, code: &str) {
        let outcome = self.outcome.as_ref().map_err(Rejection::code);
        assert_eq!(outcome, Err(code), "{:?}", self.outcome);
    }
}

impl<C: Messages> fmt::Debug for Then<C> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.outcome.fmt(f)
    }
}
