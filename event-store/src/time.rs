use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;
use std::time::Duration;

use jiff::tz::Offset;
use jiff::{Timestamp, civil};

use crate::Refusal;
use crate::text::{excerpt, serde_as_text};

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
    /// The system clock. Never call this from a fold.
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
        Duration::from_micros(self.0.saturating_sub(earlier.0).max(0).unsigned_abs())
    }

    /// Refuses an instant that has no spelling, and so could not be exported and imported again.
    pub(crate) fn check(self) -> Result<(), Refusal> {
        match self.shifted(0) == self {
            true => Ok(()),
            false => Err(Refusal::invalid(format_args!("the time, {self}, is outside the years -9999 to 9999"))),
        }
    }

    /// Stays within the years that can be written.
    fn shifted(self, micros: i128) -> Self {
        let (min, max) = (Timestamp::MIN.as_microsecond(), Timestamp::MAX.as_microsecond());
        Self((i128::from(self.0) + micros).clamp(min.into(), max.into()) as i64)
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
        match Timestamp::from_microsecond(self.0) {
            Ok(timestamp) => timestamp.fmt(f),
            Err(_) => write!(f, "{} microseconds from 1970", self.0),
        }
    }
}

impl FromStr for Time {
    type Err = Refusal;

    /// Reads RFC 3339 and its ISO 8601 relatives, RFC 2822, or a plain date, which is midnight in UTC.
    fn from_str(text: &str) -> Result<Self, Refusal> {
        let text = text.trim();
        let zone_as_offset = text.strip_suffix("UTC").map(|time| format!("{}Z", time.trim_end()));
        let spaced_offset = || text.replacen(" +", "+", 1).replacen(" -", "-", 1).parse();
        let timestamp: Timestamp = (zone_as_offset.as_deref().unwrap_or(text).parse())
            .or_else(|_| spaced_offset())
            .or_else(|_| jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text))
            .ok()
            .or_else(|| plain_date(text))
            .ok_or_else(|| Refusal::invalid(format_args!("the time {} {}", excerpt(text), advice(text))))?;
        // Rounding down drops the digits past the sixth, before 1970 as after.
        Ok(Self(timestamp.as_nanosecond().div_euclid(1000) as i64))
    }
}

fn plain_date(text: &str) -> Option<Timestamp> {
    // Left alone, 19-05-21 would be a day in the year 19.
    let date = civil::Date::strptime("%Y-%m-%d", text).ok().filter(|_| text.find('-') == Some(4))?;
    Offset::UTC.to_timestamp(date.into()).ok()
}

fn advice(text: &str) -> &'static str {
    match text.parse::<civil::DateTime>() {
        Ok(_) => "names no time zone: end it with Z or an offset such as +02:00",
        Err(_) => "is not understood: write it like 2021-05-19T07:18:21Z or 2021-05-19",
    }
}

serde_as_text!(Time, { "type": "string", "format": "date-time" });
