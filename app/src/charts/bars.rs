//! Bar charts over time. A period without builds has no bar and no baseline: it is a gap.

use std::{collections::BTreeMap, fmt::Display};

use itertools::Itertools;
use plotters::prelude::*;

use super::{Canvas, Drawn, GRID, INK, PASSING, Timescale, colour, describe, svg};
use crate::{
    Cause, Span, Time, Totals,
    model::{Series, SlowdownView},
};

/// One stacked bar: each part's height and colour, from the bottom up.
type Stack = Vec<(f64, RGBColor)>;

struct Axis<'a> {
    title: &'a str,
    unit: &'a str,
    /// The round numbers that it may end at.
    tops: &'a [f64],
    /// Times to draw a line at, each with a label that is no outside text.
    markers: Vec<(Time, String)>,
}

/// The highest bar of a rate chart, in percent.
pub fn highest_rate(series: &Series) -> f64 {
    tallest(&series.slots.iter().map(rates).collect_vec())
}

pub fn rate_chart(series: &Series, timescale: &Timescale, size: (u32, u32), reach: f64) -> String {
    let tops = [10.0, 20.0, 40.0, 60.0, 100.0].into_iter().filter(|top| *top >= reach - 1e-9).collect_vec();
    let axis = Axis { title: "Builds failed", unit: "%", tops: &tops, markers: Vec::new() };
    svg(size, |canvas, overlay| bars(canvas, overlay, series, timescale, &axis, rates, describe))
}

pub fn duration_chart(series: &Series, timescale: &Timescale, size: (u32, u32), slowdowns: &[SlowdownView]) -> String {
    let tops = [2.0, 4.0, 10.0, 20.0, 40.0, 60.0, 100.0, 200.0, 400.0, 1000.0, 2000.0, 10_000.0];
    let markers = slowdowns.iter().map(|one| (one.since, format!("×{:.1}", one.ratio))).collect();
    let axis = Axis { title: "Build time, min", unit: "", tops: &tops, markers };
    let minutes = |totals: &Totals| {
        Vec::from_iter(totals.mean_pass().map(|mean| (mean.0 as f64 / Span::MINUTE.0 as f64, PASSING)))
    };
    let text = |totals: &Totals| {
        totals.mean_pass().map_or("no passes".to_owned(), |mean| format!("a pass took {mean} on average"))
    };
    svg(size, |canvas, overlay| bars(canvas, overlay, series, timescale, &axis, minutes, text))
}

/// Counts as small bars, on a scale of their own.
pub fn sparkline(counts: &[usize], cause: Cause) -> String {
    let stacks = counts.iter().map(|count| vec![(*count as f64, colour(cause))]).collect_vec();
    let top = tallest(&stacks).max(1.0);
    svg((84, 20), |canvas, _| {
        let mut chart = ChartBuilder::on(canvas).build_cartesian_2d(0.0..stacks.len() as f64, 0.0..top)?;
        chart.draw_series(shapes(&stacks, top / 20.0))?;
        Ok(())
    })
}

fn rates(totals: &Totals) -> Stack {
    let rate =
        |cause: &Cause| (100.0 * f64::from(totals.by_cause.get(*cause)) / f64::from(totals.builds), colour(*cause));
    Cause::ALL.iter().filter(|_| totals.builds > 0).map(rate).collect()
}

fn tallest(stacks: &[Stack]) -> f64 {
    stacks.iter().map(|stack| stack.iter().map(|(height, _)| height).sum()).fold(0.0, f64::max)
}

/// One shape for all the bars' parts of each colour, which is a fraction of the markup that rectangles take.
/// A bar of no height is drawn as a thin green line, `floor` high, to tell it from a gap.
fn shapes(stacks: &[Stack], floor: f64) -> impl Iterator<Item = Polygon<(f64, f64)>> {
    let mut outlines: BTreeMap<(u8, u8, u8), Vec<(f64, f64)>> = BTreeMap::new();
    for (index, stack) in stacks.iter().enumerate().filter(|(_, stack)| !stack.is_empty()) {
        let left = index as f64 + 0.12;
        let right = index as f64 + 0.88;
        let mut base = 0.0;
        let parts = stack.iter().copied().filter(|(height, _)| *height > 0.0);
        for (height, colour) in parts.pad_using(1, |_| (floor, PASSING)) {
            // From one part to the next the outline runs along the axis, and so encloses nothing.
            let outline = outlines.entry(colour.rgb()).or_default();
            outline.extend([(left, 0.0), (left, base + height), (right, base + height), (right, base)]);
            outline.extend([(left, base), (left, 0.0)].into_iter().filter(|_| base > 0.0));
            base += height;
        }
    }
    outlines.into_iter().map(|((red, green, blue), outline)| Polygon::new(outline, RGBColor(red, green, blue)))
}

fn bars<Text: Display>(
    canvas: &Canvas,
    overlay: &mut String,
    series: &Series,
    timescale: &Timescale,
    axis: &Axis,
    stack: impl Fn(&Totals) -> Stack,
    text: impl Fn(&Totals) -> Text,
) -> Drawn {
    let stacks: Vec<Stack> = series.slots.iter().map(stack).collect();
    let tallest = tallest(&stacks);
    let top = axis.tops.iter().copied().find(|top| *top >= tallest - 1e-9).unwrap_or(tallest);
    let (width, height) = canvas.dim_in_pixel();
    let mut builder = ChartBuilder::on(canvas);
    builder.margin_top(8).margin_right(18).margin_bottom(22).y_label_area_size(52);
    let mut chart = builder.build_cartesian_2d(0.0..stacks.len() as f64, 0.0..top)?;
    let font = || ("sans-serif", 14).into_font().color(&INK);
    let label = |value: &f64| format!("{value:.0}{}", axis.unit);
    let mut mesh = chart.configure_mesh();
    mesh.disable_x_mesh()
        .disable_x_axis()
        .set_all_tick_mark_size(3)
        .axis_style(TRANSPARENT)
        .bold_line_style(GRID)
        .light_line_style(TRANSPARENT);
    mesh.y_labels(4)
        .y_desc(axis.title)
        .axis_desc_style(font())
        .y_label_style(font())
        .y_label_formatter(&label)
        .draw()?;
    chart.draw_series(shapes(&stacks, top * 2.5 / f64::from(height)))?;

    let at = |index: usize, value| chart.backend_coord(&(index as f64, value));
    for (index, totals) in series.slots.iter().enumerate() {
        timescale.target(overlay, index, [at(index, top), at(index + 1, 0.0)], text(totals));
    }
    for (time, label) in axis.markers.iter().filter(|(time, _)| *time >= series.start) {
        let periods = (*time - series.start).0 as f64 / series.step.0 as f64;
        let (x, top) = chart.backend_coord(&(periods, top));
        let bottom = at(0, 0.0).1;
        *overlay += &format!(r#"<line x1="{x}" x2="{x}" y1="{top}" y2="{bottom}"/>"#);
        *overlay += &format!(r#"<text class="marker" x="{}" y="{}">{label}</text>"#, x - 4, top + 11);
    }
    timescale.labels(overlay, width as usize / 70, height as i32 - 5, |index| at(index, 0.0).0);
    Ok(())
}
