//! What is laid over a drawn chart: hover targets and times. None of it is outside text.

use std::fmt::{self, Display, Write};

use itertools::Itertools;

use crate::{
    Cause, Span, Time, Totals,
    model::Series,
    text::{Count, Percent},
};

/// The markup for charts whose series all cover the same periods.
pub struct Timescale {
    /// How each period's hover begins. The script turns its time into the viewer's zone; days are UTC days.
    titles: Vec<String>,
    series: Series,
}

impl Timescale {
    pub fn of(series: &Series) -> Self {
        let title = |(at, _): (Time, _)| match series.step {
            Span::DAY => format!("<title>{} · ", at.format("%-d %b %Y (UTC)")),
            _ => format!(r#"<title data-at="{}">{} · "#, at.0, at.utc()),
        };
        Self { titles: series.periods().map(title).collect(), series: series.clone() }
    }

    /// A hover target for period `index`.
    pub fn target(&self, overlay: &mut String, index: usize, corners: [(i32, i32); 2], text: impl Display) {
        let [(left, top), (right, bottom)] = corners;
        let _ = write!(
            overlay,
            r#"<path d="M{left} {top}H{right}V{bottom}H{left}">{}{text}</title></path>"#,
            self.titles[index]
        );
    }

    /// Labels at most `most` of the periods along the bottom. `left_of` gives a period's x.
    pub fn labels(&self, overlay: &mut String, most: usize, y: i32, left_of: impl Fn(usize) -> i32) {
        let series = &self.series;
        let length = series.step * series.slots.len() as i64;
        let strides = [1, 3, 6, 12, 24, 48, 7 * 24, 14 * 24, 28 * 24, 91 * 24].map(Span::hours);
        // Over more than two days, a time of day alone would be ambiguous.
        let shortest = if series.step > Span::HOUR { Span::DAY } else { Span::HOUR };
        let stride =
            strides.into_iter().find(|stride| *stride >= shortest && *stride * most as i64 >= length).unwrap_or(length);
        for (index, (at, _)) in series.periods().enumerate().filter(|(_, (at, _))| at.floor(stride) == *at) {
            let label = if stride < Span::DAY {
                format!(r#" data-at="{}">{}"#, at.0, at.format("%H:%M UTC"))
            } else {
                format!(">{}", at.format("%-d %b"))
            };
            let _ = write!(overlay, r#"<text x="{}" y="{y}"{label}</text>"#, left_of(index));
        }
    }
}

/// What happened in a period.
pub fn describe(totals: &Totals) -> impl Display + use<> {
    let totals = *totals;
    fmt::from_fn(move |f| {
        let builds = Count(totals.builds as usize, "build");
        match (totals.builds, totals.failures()) {
            (0, _) => f.write_str("no builds"),
            (_, 0) => write!(f, "{builds}, none failed"),
            _ => {
                let causes = Cause::ALL.iter().filter(|cause| totals.by_cause.get(**cause) > 0);
                let counts = causes.format_with(", ", |cause, put| {
                    put(&format_args!("{} {}", totals.by_cause.get(*cause), cause.noun()))
                });
                write!(f, "{} of {builds} failed ({counts})", Percent(totals.failure_rate()))
            }
        }
    })
}
