//! Builders by time: each cell has the colour of its commonest cause, stronger the more builds failed.

use plotters::{
    prelude::*,
    style::text_anchor::{HPos, Pos, VPos},
};

use super::{INK, PASSING, Timescale, colour, describe, svg};
use crate::{model::BuilderHealth, text::shorten};

const WIDTH: i32 = 1180;
const NAMES: i32 = 290;
const ROW: i32 = 19;

pub fn heat_map(rows: &[BuilderHealth]) -> String {
    let Some(first) = rows.first() else { return String::new() };
    let (columns, bottom) = (first.series.slots.len() as i32, rows.len() as i32 * ROW);
    let left_of = |column: usize| NAMES + (WIDTH - NAMES - 18) * column as i32 / columns;
    let gap = if columns > 120 { 0 } else { 2 };
    svg((WIDTH as u32, bottom as u32 + 22), "", |canvas, overlay| {
        let timescale = Timescale::of(&first.series);
        let font = ("sans-serif", 15).into_font().color(&INK).pos(Pos::new(HPos::Right, VPos::Center));
        for (row, top) in rows.iter().zip((0..).step_by(ROW as usize)) {
            canvas.draw_text(&shorten(&row.name, 44), &font, (NAMES - 10, top + ROW / 2 - 1))?;
            for (column, totals) in row.series.slots.iter().enumerate().filter(|(_, totals)| totals.builds > 0) {
                let corners = [(left_of(column), top), (left_of(column + 1) - gap, top + ROW - 2)];
                let strength = 0.3 + 0.7 * totals.failure_rate().unwrap_or_default();
                let fill = totals
                    .by_cause
                    .commonest()
                    .map_or(PASSING.mix(0.2), |cause| colour(cause).mix((strength * 20.0).round() / 20.0));
                canvas.draw(&Rectangle::new(corners, fill.filled()))?;
                timescale.target(overlay, column, corners, describe(totals));
            }
        }
        timescale.labels(overlay, 12, bottom + 16, left_of);
        Ok(())
    })
}
