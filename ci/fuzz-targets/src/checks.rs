//! What holds of many parsers.

use std::fmt::{Debug, Display};
use std::str::FromStr;

use roomlog_core::{Code, Refusal};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::input::text;

/// A message may quote the start of its input, and never all of it.
const LONGEST_MESSAGE: usize = 1500;

/// What a parser read. A refusal must be one short line that cannot drive a terminal.
#[track_caller]
pub fn accepted<T>(outcome: Result<T, impl Display>) -> Option<T> {
    let message = match outcome {
        Ok(read) => return Some(read),
        Err(refusal) => refusal.to_string(),
    };
    let is_plain = !message.contains(char::is_control);
    assert!(
        is_plain && (1..LONGEST_MESSAGE).contains(&message.len()),
        "an unclear refusal: {message:?}"
    );
    None
}

/// The same where a cartridge's code runs, since the engine turns its panic into a refusal.
#[track_caller]
pub fn accepted_by_rules<T>(outcome: Result<T, Refusal>) -> Option<T> {
    if let Err(refusal) = &outcome {
        assert_ne!(refusal.code, Code::Panicked, "{refusal}");
    }
    accepted(outcome)
}

/// A target for a type that is read from text and written as text.
pub fn text_round_trip<T>(input: &[u8]) -> bool
where
    T: FromStr<Err: Display> + Display + Debug + PartialEq,
{
    let Some(read) = accepted(text(input).parse::<T>()) else {
        return false;
    };
    assert_eq!(accepted(read.to_string().parse()), Some(read));
    true
}

/// A target for a type that is read from JSON and written as JSON.
pub fn json_round_trip<T: Serialize + DeserializeOwned>(input: &[u8]) -> bool {
    settles(input, |json: &[u8]| {
        let read: T = serde_json::from_slice(json).ok()?;
        Some(serde_json::to_vec(&read).expect("what was read can be written"))
    })
}

/// Whether `rewrite` can read the input. What it then writes, it must read and write unchanged.
#[track_caller]
pub fn settles<T>(input: &T, rewrite: impl Fn(&T) -> Option<T::Owned>) -> bool
where
    T: ToOwned<Owned: Debug + PartialEq> + ?Sized,
{
    let Some(written) = rewrite(input) else {
        return false;
    };
    let again = rewrite(std::borrow::Borrow::borrow(&written));
    assert_eq!(again, Some(written));
    true
}
