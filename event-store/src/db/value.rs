//! A statement's parameter.

use std::time::Duration;

use roomlog_core::Time;

/// A longer duration is cut to this, so that SQL can add a time to it without overflow.
const MAX_DURATION_MICROS: u128 = 1 << 60;

/// One parameter.
#[derive(Debug)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Value<'a> {
    Integer(Option<i64>),
    Text(Option<&'a str>),
    Blob(&'a [u8]),
}

impl Value<'_> {
    pub(super) fn byte_size(&self) -> usize {
        match self {
            Self::Integer(_) => size_of::<i64>(),
            Self::Text(text) => text.map_or(0, str::len),
            Self::Blob(bytes) => bytes.len(),
        }
    }
}

impl From<i64> for Value<'_> {
    fn from(number: i64) -> Self {
        Self::Integer(Some(number))
    }
}

impl From<Option<i64>> for Value<'_> {
    fn from(number: Option<i64>) -> Self {
        Self::Integer(number)
    }
}

impl From<u32> for Value<'_> {
    fn from(number: u32) -> Self {
        Self::from(i64::from(number))
    }
}

impl From<u64> for Value<'_> {
    fn from(number: u64) -> Self {
        Self::from(i64::try_from(number).unwrap_or(i64::MAX))
    }
}

impl From<usize> for Value<'_> {
    fn from(number: usize) -> Self {
        Self::from(number as u64)
    }
}

impl From<Time> for Value<'_> {
    fn from(time: Time) -> Self {
        Self::from(time.micros())
    }
}

impl From<Duration> for Value<'_> {
    fn from(duration: Duration) -> Self {
        let micros = duration.as_micros().min(MAX_DURATION_MICROS);
        Self::from(micros as i64)
    }
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(Some(text))
    }
}

impl<'a> From<Option<&'a str>> for Value<'a> {
    fn from(text: Option<&'a str>) -> Self {
        Self::Text(text)
    }
}

impl<'a> From<&'a [u8]> for Value<'a> {
    fn from(bytes: &'a [u8]) -> Self {
        Self::Blob(bytes)
    }
}
