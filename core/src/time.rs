//! Instants: how they are stored, written and read.

use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;
use std::time::Duration;

use jiff::fmt::rfc2822::DateTimeParser;
use jiff::fmt::temporal::Pieces;
use jiff::{SignedDuration, Timestamp, civil};

use crate::refusal::Refusal;
use crate::text::{excerpt, serde_as_text};

const EPOCH: civil::DateTime = civil::datetime(1970, 1, 1, 0, 0, 0, 0);

const OUT_OF_RANGE: &str = "is outside the years -9999 to 9999, in UTC";

/// An instant, in whole microseconds since 1970. Written as RFC 3339 in UTC.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    rkyv::Archive,
    rkyv::Serialize,
    rkyv::Deserialize,
    roomlog_schemas::Shape,
)]
pub struct Time(i64);

impl Time {
    /// This machine's wall clock. Never call this from a fold, and prefer `Store::now`, on which
    /// all machines agree.
    #[expect(clippy::disallowed_methods, reason = "this is the wall clock")]
    pub fn now() -> Self {
        Self(Timestamp::now().as_microsecond())
    }

    /// The instant this many microseconds after 1970 began.
    pub const fn from_micros(micros: i64) -> Self {
        Self(micros)
    }

    /// Microseconds since 1970 began.
    pub const fn micros(self) -> i64 {
        self.0
    }

    /// How long after `earlier` this is; zero if it is not.
    pub fn since(self, earlier: Self) -> Duration {
        let micros = self.0.saturating_sub(earlier.0).max(0);
        Duration::from_micros(micros.unsigned_abs())
    }

    /// Refuses an instant that has no spelling, and so could not be exported and imported again.
    pub(crate) fn check(self) -> Result<(), Refusal> {
        match self.in_utc() {
            Some(_) => Ok(()),
            None => Err(Refusal::invalid(format_args!(
                "the time, {self}, {OUT_OF_RANGE}"
            ))),
        }
    }

    /// This is no `Timestamp`, since those stop a day short of the year 9999's end, which is a
    /// common way to write "never".
    fn in_utc(self) -> Option<civil::DateTime> {
        EPOCH.checked_add(SignedDuration::from_micros(self.0)).ok()
    }

    /// Stays within the years that can be written. Folds depend on where it stops, so those two
    /// places never change.
    fn shifted(self, micros: i128) -> Self {
        let mut earliest = Timestamp::MIN.as_microsecond();
        let mut latest = Timestamp::MAX.as_microsecond();
        if self.in_utc().is_some() {
            earliest = earliest.min(self.0);
            latest = latest.max(self.0);
        }

        let shifted = i128::from(self.0) + micros;
        Self(shifted.clamp(earliest.into(), latest.into()) as i64)
    }
}

impl Add<Duration> for Time {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        self.shifted(duration.as_micros() as i128)
    }
}

impl Sub<Duration> for Time {
    type Output = Self;

    fn sub(self, duration: Duration) -> Self {
        self.shifted(-(duration.as_micros() as i128))
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.in_utc() {
            Some(time) => write!(f, "{time}Z"),
            None => write!(f, "{} microseconds from 1970", self.0),
        }
    }
}

impl FromStr for Time {
    type Err = Refusal;

    /// Reads RFC 3339 and its ISO 8601 relatives, RFC 2822, or a plain date, which is midnight in
    /// UTC.
    fn from_str(text: &str) -> Result<Self, Refusal> {
        let text = text.trim();
        let refusal =
            |problem| Refusal::invalid(format_args!("the time {} {problem}", excerpt(text)));
        let since_epoch = iso_8601(text)
            .or_else(|| rfc_2822(text))
            .or_else(|| plain_date(text));
        let since_epoch = since_epoch.ok_or_else(|| refusal(advice(text)))?;

        // Rounding down drops the digits past the sixth, before 1970 as after.
        let time = Self(since_epoch.as_nanos().div_euclid(1000) as i64);
        match time.in_utc() {
            Some(_) => Ok(time),
            None => Err(refusal(OUT_OF_RANGE)),
        }
    }
}

fn iso_8601(text: &str) -> Option<SignedDuration> {
    let text = match text.strip_suffix("UTC") {
        Some(time) => format!("{}Z", time.trim_end()),
        None => text.replacen(" +", "+", 1).replacen(" -", "-", 1),
    };
    let text = without_digits_past_nanoseconds(text);
    let pieces = Pieces::parse(&text).ok()?;

    let local = pieces.date().to_datetime(pieces.time()?);
    let offset_seconds = pieces.to_numeric_offset()?.seconds();
    let offset = SignedDuration::from_secs(offset_seconds.into());
    Some(local.duration_since(EPOCH) - offset)
}

/// RFC 3339 allows any number of digits in a fraction of a second, and jiff only nine.
fn without_digits_past_nanoseconds(mut text: String) -> String {
    if let Some(point) = text.find(['.', ',']) {
        let fraction = point + 1;
        let digits = text[fraction..]
            .bytes()
            .take_while(u8::is_ascii_digit)
            .count();
        text.drain(fraction + digits.min(9)..fraction + digits);
    }
    text
}

fn rfc_2822(text: &str) -> Option<SignedDuration> {
    let timestamp = DateTimeParser::new().parse_timestamp(text).ok()?;
    Some(timestamp.as_duration())
}

fn plain_date(text: &str) -> Option<SignedDuration> {
    // Left alone, 19-05-21 would be a day in the year 19.
    if text.find('-') != Some(4) {
        return None;
    }
    let date = civil::Date::strptime("%Y-%m-%d", text).ok()?;
    Some(civil::DateTime::from(date).duration_since(EPOCH))
}

fn advice(text: &str) -> &'static str {
    match without_digits_past_nanoseconds(text.into()).parse::<civil::DateTime>() {
        Ok(_) => "names no time zone: end it with Z or an offset such as +02:00",
        Err(_) => "is not understood: write it like 2021-05-19T07:18:21Z or 2021-05-19",
    }
}

serde_as_text!(Time, { "type": "string", "format": "date-time" });
