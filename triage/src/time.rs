//! Instants and lengths of time, in the whole seconds that Buildbot reports.

use std::{fmt, ops, str::FromStr};

use jiff::{Timestamp, civil::DateTime, tz::Offset};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use utoipa::ToSchema;

use crate::{statistics, text};

/// An instant. It is written as RFC 3339, and read as that, as Unix seconds, or as a date or time in UTC.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, ToSchema)]
#[schema(value_type = String, format = DateTime)]
pub struct Time(pub i64);

/// A length of time in seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
pub struct Span(pub i64);

impl Time {
    pub const END: Self = Self(250_000_000_000);

    /// Rounds down to a multiple of `step`, so a day's step gives midnight UTC.
    pub fn floor(self, step: Span) -> Self {
        Self(self.0 - self.0.rem_euclid(step.0))
    }

    /// Formats in UTC with a `strftime` pattern.
    pub fn format(self, pattern: &str) -> String {
        self.timestamp().strftime(pattern).to_string()
    }

    /// As people read it: "3 Mar 2026 14:05 UTC".
    pub fn utc(self) -> String {
        self.format("%-d %b %Y %H:%M UTC")
    }

    fn timestamp(self) -> Timestamp {
        Timestamp::from_second(self.0).unwrap_or_default()
    }
}

impl Span {
    /// Of an even number, the mean of the middle two.
    pub fn median(spans: impl Iterator<Item = Self>) -> Option<Self> {
        statistics::median(spans.map(|span| span.0 as f64)).map(|seconds| Self(seconds as i64))
    }

    /// The number of hours, with a decimal if it is under 100.
    pub fn in_hours(self) -> String {
        let hours = self.0 as f64 / Self::HOUR.0 as f64;
        if hours < 99.95 { format!("{hours:.1}") } else { text::thousands(hours.round() as usize) }
    }

    pub const MINUTE: Self = Self(60);
    pub const HOUR: Self = Self(3600);
    pub const DAY: Self = Self(86_400);

    pub const fn minutes(count: i64) -> Self {
        Self(count * Self::MINUTE.0)
    }

    pub const fn hours(count: i64) -> Self {
        Self(count * Self::HOUR.0)
    }

    pub const fn days(count: i64) -> Self {
        Self(count * Self::DAY.0)
    }
}

impl From<std::time::Duration> for Span {
    fn from(duration: std::time::Duration) -> Self {
        Self(duration.as_secs().min(Time::END.0 as u64) as i64)
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.timestamp().fmt(f)
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seconds = self.0.max(0);
        match (seconds / 86_400, seconds / 3600 % 24, seconds / 60 % 60) {
            (0, 0, 0) => write!(f, "{seconds} s"),
            (0, 0, minutes @ ..10) if seconds % 60 > 0 => write!(f, "{minutes} min {} s", seconds % 60),
            (0, 0, minutes) => write!(f, "{minutes} min"),
            (0, hours, 0) => write!(f, "{hours} h"),
            (0, hours, minutes) => write!(f, "{hours} h {minutes} min"),
            (days, 0, _) => write!(f, "{days} d"),
            (days, hours, _) => write!(f, "{days} d {hours} h"),
        }
    }
}

impl FromStr for Time {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // An offset's `+` reaches us as a space when it was typed into a URL.
        let with_offset = || text.parse().or_else(|_| text.replace(' ', "+").parse());
        // A browser's pickers give no zone.
        let in_utc = || Offset::UTC.to_timestamp(text.parse::<DateTime>()?);
        let timestamp = match text.parse() {
            Ok(seconds) => Timestamp::from_second(seconds),
            Err(_) => with_offset().or_else(|_| in_utc()),
        };
        timestamp
            .map(|timestamp| Self(timestamp.as_second()))
            .map_err(|_| format!("`{text}` is not a time such as 2030-01-31, 2030-01-31T08:00:00Z or Unix seconds"))
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.timestamp().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}

impl ops::Sub for Time {
    type Output = Span;

    fn sub(self, earlier: Self) -> Span {
        Span(self.0 - earlier.0)
    }
}

impl ops::Add<Span> for Time {
    type Output = Self;

    fn add(self, span: Span) -> Self {
        Self(self.0 + span.0)
    }
}

impl ops::Sub<Span> for Time {
    type Output = Self;

    fn sub(self, span: Span) -> Self {
        Self(self.0 - span.0)
    }
}

impl ops::Mul<i64> for Span {
    type Output = Self;

    fn mul(self, factor: i64) -> Self {
        Self(self.0 * factor)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_reads_from_seconds_or_rfc_3339() {
        for text in ["1700000000", "2023-11-14T22:13:20Z", "2023-11-14T23:13:20+01:00", "2023-11-14T23:13:20 01:00"] {
            assert_eq!(text.parse(), Ok(Time(1_700_000_000)), "{text}");
        }
        assert_eq!(
            ["2023-11-14", "2023-11-14T22:13"].map(str::parse),
            [1_699_920_000, 1_699_999_980].map(|at| Ok(Time(at)))
        );
        assert!("yesterday".parse::<Time>().is_err());
    }

    #[test]
    fn a_time_shows_its_year() {
        assert_eq!(Time(1_700_000_000).utc(), "14 Nov 2023 22:13 UTC");
    }

    #[test]
    fn a_span_shows_its_two_largest_units() {
        let shown = [59, 174, 600, 3600, 4000, 90_000, -5].map(|seconds| Span(seconds).to_string());
        assert_eq!(shown, ["59 s", "2 min 54 s", "10 min", "1 h", "1 h 6 min", "1 d 1 h", "0 s"]);
    }
}
