//! Builders by time: each cell has the colour of its commonest cause, stronger the more builds failed.

use plotters::{
    prelude::*,
    style::text_anchor::{HPos, Pos, VPos},
};

use super::{INK, PASSING, Timescale, colour, describe, svg};
use crate::model::BuilderHealth;

const LONGEST_NAME: usize = 44;
const ROW: i32 = 19;

/// The narrow form, for a phone, has each name above its row and nothing to hover over.
pub fn heat_map(rows: &[BuilderHealth], is_narrow: bool) -> String {
    let Some(first) = rows.first() else { return String::new() };
    let (width, names, name_height) = if is_narrow { (340, 0, ROW) } else { (1180, 290, 0) };
    let columns = first.series.slots.len() as i32;
    let bottom = rows.len() as i32 * (ROW + name_height);
    let left_of = |column: usize| names + (width - names - 18) * column as i32 / columns;
    let gap = if columns > 120 || is_narrow { 0 } else { 2 };
    svg((width as u32, bottom as u32 + 22), |canvas, overlay| {
        let timescale = Timescale::of(&first.series);
        let side = if is_narrow { HPos::Left } else { HPos::Right };
        let font = ("sans-serif", 15).into_font().color(&INK).pos(Pos::new(side, VPos::Center));
        for (row, top) in rows.iter().zip((name_height..).step_by((ROW + name_height) as usize)) {
            canvas.draw_text(
                &without_its_middle(&row.name),
                &font,
                ((names - 10).max(0), top - name_height + ROW / 2),
            )?;
            for (column, totals) in row.series.slots.iter().enumerate().filter(|(_, totals)| totals.builds > 0) {
                let corners = [(left_of(column), top), (left_of(column + 1) - gap, top + ROW - 2)];
                let strength = 0.3 + 0.7 * totals.failure_rate().unwrap_or_default();
                let fill = totals
                    .by_cause
                    .commonest()
                    .map_or(PASSING.mix(0.2), |cause| colour(cause).mix((strength * 20.0).round() / 20.0));
                canvas.draw(&Rectangle::new(corners, fill.filled()))?;
                if !is_narrow {
                    timescale.target(overlay, column, corners, describe(totals));
                }
            }
        }
        timescale.labels(overlay, width as usize / 80, bottom + 16, left_of);
        Ok(())
    })
}

/// Builders' names often differ only at the end.
fn without_its_middle(name: &str) -> String {
    let letters: Vec<char> = name.chars().collect();
    if letters.len() <= LONGEST_NAME {
        return name.to_owned();
    }
    let start = &letters[..LONGEST_NAME / 3];
    let end = &letters[letters.len() - 2 * LONGEST_NAME / 3..];
    start.iter().chain(&['…']).chain(end).collect()
}
