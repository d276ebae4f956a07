//! The figures behind every rate and chart, and the windows that they are taken over.

use std::{
    fmt,
    iter::Sum,
    ops::{AddAssign, Range},
    str::FromStr,
};

use serde::{Deserialize, Deserializer, Serialize, de};
use utoipa::ToSchema;

use crate::{Cause, Span, Time};

/// A count for each cause.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, ToSchema)]
pub struct ByCause {
    pub infra: u32,
    pub commit: u32,
    pub flaky: u32,
    pub unknown: u32,
}

/// Seconds for each cause.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, ToSchema)]
pub struct TimeByCause {
    pub infra: Span,
    pub commit: Span,
    pub flaky: Span,
    pub unknown: Span,
}

/// What some builders did in some period.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    /// Passes and failures. Cancelled and skipped builds are left out.
    pub builds: u32,
    pub by_cause: ByCause,
    /// For how long the latest result was a failure, and for how long there was a result at all.
    pub broken: TimeByCause,
    pub watched: Span,
    /// The summed length of the builds that passed.
    pub passing: Span,
}

/// A stretch of time cut into slots at multiples of `step`. The first and last may be partial.
#[derive(Clone, Debug)]
pub struct Slots {
    pub period: Range<Time>,
    pub step: Span,
}

/// How far back from the source's clock to look.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ToSchema)]
#[schema(value_type = String, example = "7d")]
pub struct Window(Span);

impl ByCause {
    pub fn get(mut self, cause: Cause) -> u32 {
        *self.slot(cause)
    }

    pub fn slot(&mut self, cause: Cause) -> &mut u32 {
        match cause {
            Cause::Infra => &mut self.infra,
            Cause::Commit => &mut self.commit,
            Cause::Flaky => &mut self.flaky,
            Cause::Unknown => &mut self.unknown,
        }
    }

    pub fn total(self) -> u32 {
        self.infra + self.commit + self.flaky + self.unknown
    }

    pub fn commonest(self) -> Option<Cause> {
        Cause::ALL.iter().copied().filter(|cause| self.get(*cause) > 0).max_by_key(|cause| self.get(*cause))
    }
}

impl TimeByCause {
    pub fn get(mut self, cause: Cause) -> Span {
        *self.slot(cause)
    }

    pub fn slot(&mut self, cause: Cause) -> &mut Span {
        match cause {
            Cause::Infra => &mut self.infra,
            Cause::Commit => &mut self.commit,
            Cause::Flaky => &mut self.flaky,
            Cause::Unknown => &mut self.unknown,
        }
    }

    pub fn total(self) -> Span {
        Span(self.infra.0 + self.commit.0 + self.flaky.0 + self.unknown.0)
    }
}

impl Totals {
    pub fn failures(&self) -> u32 {
        self.by_cause.total()
    }

    /// `None` without builds: that is a gap, not 0%.
    pub fn failure_rate(&self) -> Option<f64> {
        (self.builds > 0).then(|| f64::from(self.failures()) / f64::from(self.builds))
    }

    pub fn time_broken(&self) -> Option<f64> {
        (self.watched.0 > 0).then(|| self.broken.total().0 as f64 / self.watched.0 as f64)
    }

    pub fn mean_pass(&self) -> Option<Span> {
        self.passing.0.checked_div(i64::from(self.builds - self.failures())).map(Span)
    }
}

impl AddAssign<&Self> for Totals {
    #[inline]
    fn add_assign(&mut self, other: &Self) {
        self.builds += other.builds;
        self.by_cause.infra += other.by_cause.infra;
        self.by_cause.commit += other.by_cause.commit;
        self.by_cause.flaky += other.by_cause.flaky;
        self.by_cause.unknown += other.by_cause.unknown;
        self.broken.infra.0 += other.broken.infra.0;
        self.broken.commit.0 += other.broken.commit.0;
        self.broken.flaky.0 += other.broken.flaky.0;
        self.broken.unknown.0 += other.broken.unknown.0;
        self.watched.0 += other.watched.0;
        self.passing.0 += other.passing.0;
    }
}

impl<'a> Sum<&'a Self> for Totals {
    fn sum<I: Iterator<Item = &'a Self>>(parts: I) -> Self {
        let mut sum = Self::default();
        for part in parts {
            sum += part;
        }
        sum
    }
}

impl Slots {
    /// One slot for all of `period`.
    pub fn whole(period: Range<Time>) -> Self {
        Self { period, step: Span(Time::END.0) }
    }

    pub fn starts(&self) -> impl Iterator<Item = Time> + use<> {
        let end = if self.period.is_empty() { i64::MIN } else { self.period.end.0 };
        (self.period.start.floor(self.step).0..end).step_by(self.step.0 as usize).map(Time)
    }

    pub fn periods(&self) -> impl Iterator<Item = Range<Time>> {
        self.starts().map(|start| start.max(self.period.start)..self.period.end.min(start + self.step))
    }

    pub fn empty(&self) -> Vec<Totals> {
        vec![Totals::default(); self.starts().count()]
    }

    pub fn index(&self, time: Time) -> usize {
        ((time - self.period.start.floor(self.step)).0 / self.step.0) as usize
    }
}

impl Window {
    pub const DAY: Self = Self(Span::DAY);
    pub const WEEK: Self = Self(Span::days(7));
    pub const FORTNIGHT: Self = Self(Span::days(14));
    pub const MONTH: Self = Self(Span::days(30));
    pub const QUARTER: Self = Self(Span::days(90));
    pub const LONGEST: Self = Self(Span::days(365));
    /// Those that pages offer.
    pub const CHOICES: [Self; 4] = [Self::DAY, Self::WEEK, Self::MONTH, Self::QUARTER];
    /// The same, for pages that need each build.
    pub const HELD: [Self; 3] = [Self::DAY, Self::WEEK, Self::FORTNIGHT];

    /// For a length that is known to be from an hour to a year.
    pub fn of(span: Span) -> Self {
        Self(span)
    }

    pub fn span(self) -> Span {
        self.0
    }

    /// The width of one bar in a chart.
    pub fn step(self) -> Span {
        match self.0 {
            span if span <= Span::days(2) => Span::HOUR,
            span if span <= Self::WEEK.0 => Span::hours(6),
            _ => Span::DAY,
        }
    }

    /// "24 hours", "7 days".
    pub fn label(self) -> String {
        let (count, unit) = self.parts();
        crate::text::count(count as usize, if unit == 'd' { "day" } else { "hour" })
    }

    fn parts(self) -> (i64, char) {
        let in_days = self.0 > Span::DAY && self.0.0 % Span::DAY.0 == 0;
        if in_days { (self.0.0 / Span::DAY.0, 'd') } else { (self.0.0 / Span::HOUR.0, 'h') }
    }
}

impl Default for Window {
    fn default() -> Self {
        Self::WEEK
    }
}

impl fmt::Display for Window {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (count, unit) = self.parts();
        write!(f, "{count}{unit}")
    }
}

impl FromStr for Window {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let read = |unit, length: Span, longest: Self| {
            let count: u16 = text.strip_suffix(unit)?.parse().ok()?;
            let span = length * count.into();
            (Span::HOUR..=longest.0).contains(&span).then_some(span)
        };
        let span = read('h', Span::HOUR, Self::WEEK).or(read('d', Span::DAY, Self::LONGEST));
        span.map(Self).ok_or_else(|| format!("`{text}` is not a window: use 1h to 168h, or 1d to {}", Self::LONGEST))
    }
}

impl<'de> Deserialize<'de> for Window {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}
