//! Charts, drawn by plotters as SVG.
//!
//! plotters knows neither classes nor hover. So charts are drawn in sentinel colours that the stylesheet
//! maps to the theme, and `<title>` targets are laid over them.

mod bars;
mod heat_map;

use std::fmt::Write;

use plotters::{coord::Shift, prelude::*};

pub use bars::{duration_chart, rate_chart, sparkline};
pub use heat_map::heat_map;

use crate::{
    Cause, Span, Time, Totals,
    model::Series,
    text::{count, percent},
};

const INK: RGBColor = RGBColor(0, 0, 1);
const GRID: RGBColor = RGBColor(0, 0, 2);
const PASSING: RGBColor = RGBColor(0, 0, 3);

type Canvas<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Drawn<T> = Result<T, Box<dyn std::error::Error>>;

fn colour(cause: Cause) -> RGBColor {
    RGBColor(0, 1, cause as u8)
}

/// Draws a chart that scales with its container. `draw` returns the markup to lay over it.
fn svg((width, height): (u32, u32), attributes: &str, draw: impl FnOnce(&Canvas) -> Drawn<String>) -> String {
    let mut drawn = String::new();
    let overlay = draw(&SVGBackend::with_string(&mut drawn, (width, height)).into_drawing_area());
    let shapes =
        drawn.split_once('>').and_then(|(_, rest)| rest.rsplit_once("</svg>")).map_or("", |(shapes, _)| shapes);
    let overlay = overlay.unwrap_or_default();
    format!(r#"<svg viewBox="0 0 {width} {height}" aria-hidden="true" {attributes}>{shapes}{overlay}</svg>"#)
}

/// What a period's hover says after its time. It holds no outside text.
pub fn describe(totals: &Totals) -> String {
    let causes = Cause::ALL.iter().filter(|cause| totals.by_cause.get(**cause) > 0);
    let causes: Vec<_> =
        causes.map(|cause| format!("{} {}", totals.by_cause.get(*cause), cause.label().to_lowercase())).collect();
    let builds = count(totals.builds as usize, "build");
    match (totals.builds, totals.failures()) {
        (0, _) => "no builds".to_owned(),
        (_, 0) => format!("{builds}, none failed"),
        _ => format!("{} of {builds} failed ({})", percent(totals.failure_rate()), causes.join(", ")),
    }
}

/// A hover target. The script turns the time before the dot into the viewer's zone; days are UTC days.
fn target(overlay: &mut String, [(left, top), (right, bottom)]: [(i32, i32); 2], at: Time, step: Span, text: &str) {
    let (width, height) = (right - left, bottom - top);
    let title = match step {
        Span::DAY => format!("<title>{}", at.format("%-d %b (UTC)")),
        _ => format!(r#"<title data-at="{}">{}"#, at.0, at.utc()),
    };
    let _ = write!(
        overlay,
        r#"<rect class="t" x="{left}" y="{top}" width="{width}" height="{height}">{title} · {text}</title></rect>"#
    );
}

/// Labels at most `most` of the periods along the bottom. `left_of` gives a period's x.
fn time_labels(overlay: &mut String, series: &Series, most: usize, y: i32, left_of: impl Fn(usize) -> i32) {
    let length = series.step * series.slots.len() as i64;
    let strides = [1, 3, 6, 12, 24, 48, 7 * 24, 14 * 24, 28 * 24, 91 * 24].map(Span::hours);
    // Over more than two days, a time of day alone would be ambiguous.
    let shortest = if series.step > Span::HOUR { Span::DAY } else { Span::HOUR };
    let stride =
        strides.into_iter().find(|stride| *stride >= shortest && *stride * most as i64 >= length).unwrap_or(length);
    for (index, (at, _)) in series.periods().enumerate().filter(|(_, (at, _))| at.floor(stride) == *at) {
        let label = match stride < Span::DAY {
            true => format!(r#" data-at="{}">{}"#, at.0, at.format("%H:%M UTC")),
            false => format!(">{}", at.format("%-d %b")),
        };
        let _ = write!(overlay, r#"<text class="x" x="{}" y="{y}"{label}</text>"#, left_of(index));
    }
}
