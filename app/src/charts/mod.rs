//! Charts, drawn by plotters as SVG.
//!
//! plotters knows neither classes nor hover. So charts are drawn in sentinel colours that the stylesheet
//! maps to the theme, and `<title>` targets are laid over them.

mod bars;
mod heat_map;
mod overlay;

use plotters::{coord::Shift, prelude::*};

pub use bars::{duration_chart, rate_chart, shared_scale, sparkline};
pub use heat_map::heat_map;
pub use overlay::{Timescale, describe};

use crate::Cause;

const INK: RGBColor = RGBColor(0, 0, 1);
const GRID: RGBColor = RGBColor(0, 0, 2);
const PASSING: RGBColor = RGBColor(0, 0, 3);
/// Room for most charts' markup, in bytes.
const USUAL_LENGTH: usize = 6000;

type Canvas<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Drawn = Result<(), Box<dyn std::error::Error>>;

fn colour(cause: Cause) -> RGBColor {
    RGBColor(0, 1, cause as u8)
}

/// Draws a chart that scales with its container. `draw` adds what is to lie over it to its second argument.
fn svg((width, height): (u32, u32), draw: impl FnOnce(&Canvas, &mut String) -> Drawn) -> String {
    let mut drawn = String::with_capacity(USUAL_LENGTH);
    let mut overlay = String::with_capacity(USUAL_LENGTH);
    // Drawing into a string cannot fail.
    let _ = draw(&SVGBackend::with_string(&mut drawn, (width, height)).into_drawing_area(), &mut overlay);
    let shapes =
        drawn.split_once('>').and_then(|(_, rest)| rest.rsplit_once("</svg>")).map_or("", |(shapes, _)| shapes);
    let opening = format!(r#"<svg viewBox="0 0 {width} {height}" aria-hidden="true">"#);
    [&opening, shapes, r#"<g class="over">"#, &overlay, "</g></svg>"].concat()
}
