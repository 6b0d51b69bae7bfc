//! What a test expects of a command.

use std::fmt;

use super::messages::Messages;
use crate::messages::Rejection;

/// What a command came to. Each method says what should have happened, and panics if it did not.
#[must_use = "say what should have happened"]
pub struct Then<C: Messages> {
    pub(super) outcome: Result<(), Rejection>,
    pub(super) events: Vec<C::Event>,
    /// Why the outcome is `Panicked`, which a player is not told.
    pub(super) panic_cause: Option<String>,
    /// What a failure calls the command.
    pub(super) subject: &'static str,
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
        assert!(
            self.outcome.is_ok(),
            "{} was to be accepted, but was {}",
            self.subject,
            self.describe()
        );
        self.events
    }

    /// What happened, for a test that is not written in Rust to judge.
    #[doc(hidden)]
    pub fn into_outcome(self) -> Result<Vec<C::Event>, Rejection> {
        self.outcome.map(|()| self.events)
    }

    /// The cause of a refusal as `Panicked`, for such a test to show.
    #[doc(hidden)]
    pub fn panic_cause(&self) -> Option<&str> {
        self.panic_cause.as_deref()
    }

    /// The command was refused with this code.
    #[track_caller]
    pub fn refused(self, code: &str) {
        let outcome = self.outcome.as_ref().map_err(Rejection::code);
        assert!(
            outcome == Err(code),
            "{} was to be refused as {code}, but was {}",
            self.subject,
            self.describe()
        );
    }

    fn describe(&self) -> String {
        let Err(rejection) = &self.outcome else {
            return "accepted".into();
        };
        match &self.panic_cause {
            Some(cause) => format!("refused as {}: {cause}", rejection.code()),
            None => format!("refused as {}: {rejection}", rejection.code()),
        }
    }
}

impl<C: Messages> fmt::Debug for Then<C> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.outcome.fmt(f)
    }
}

/// What a command came to in each room of [`Twins`](crate::testing::Twins).
#[must_use = "say what should have happened: a step that both rooms refuse may test nothing"]
pub struct ThenBoth<C: Messages> {
    /// In the room that was given first.
    pub left: Then<C>,
    /// In the other.
    pub right: Then<C>,
}

impl<C: Messages> ThenBoth<C> {
    pub(super) fn new([mut left, mut right]: [Then<C>; 2]) -> Self {
        left.subject = "the command to the left room";
        right.subject = "the command to the right room";
        Self { left, right }
    }

    /// Both rooms accepted the command. Returns the events that each stored, the left one's first.
    #[track_caller]
    pub fn accepted(self) -> [Vec<C::Event>; 2] {
        [self.left.accepted(), self.right.accepted()]
    }

    /// Both rooms refused the command with this code.
    #[track_caller]
    pub fn refused(self, code: &str) {
        self.left.refused(code);
        self.right.refused(code);
    }
}

impl<C: Messages> fmt::Debug for ThenBoth<C> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("ThenBoth")
            .field("left", &self.left)
            .field("right", &self.right)
            .finish()
    }
}
