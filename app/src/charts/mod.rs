//! Charts, drawn by plotters as SVG.
//!
//! plotters knows neither classes nor hover. So charts are drawn in sentinel colours that the stylesheet
//! maps to the theme, and `<title>` targets are laid over them.

mod bars;
mod heat_map;
mod overlay;

use plotters::{coord::Shift, prelude::*};

pub use bars::{duration_chart, rate_chart, sparkline};
pub use heat_map::heat_map;
pub use overlay::{Timescale, describe};

use crate::Cause;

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
    format!(
        r#"<svg viewBox="0 0 {width} {height}" aria-hidden="true" {attributes}>{shapes}<g class="over">{overlay}</g></svg>"#
    )
}
