//! Bar charts over time. A period without builds has no bar and no baseline: it is a gap.

use std::{collections::BTreeMap, fmt::Display};

use itertools::Itertools;
use plotters::prelude::*;

use super::{Canvas, Drawn, GRID, INK, PASSING, Timescale, colour, describe, svg};
use crate::{
    Cause, Span, Time, Totals,
    model::{Series, SlowdownView},
};

const RATE_TOPS: [f64; 5] = [10.0, 20.0, 40.0, 60.0, 100.0];
/// A rate from fewer builds is drawn as a narrow bar, and does not set a shared scale.
const FEW_BUILDS: u32 = 5;
/// A shared scale holds this share of the bars whole.
const WITHIN_THE_SCALE: f64 = 0.9;
const BAR_WIDTH: f64 = 0.76;
const NARROW_BAR_WIDTH: f64 = 0.3;

/// One stacked bar: each part's height and colour, from the bottom up.
type Stack = Vec<(f64, RGBColor)>;

struct Axis<'a> {
    title: &'a str,
    unit: &'a str,
    /// The round numbers that it may end at. A bar above the last is cut off, and marked.
    tops: &'a [f64],
    /// A bar of fewer builds is narrow.
    fewest_builds: u32,
    /// Times to draw a line at, each with a label that is no outside text.
    markers: Vec<(Time, String)>,
}

/// The top, in percent, for rate charts that are compared. One family's bad day must not flatten all the others.
pub fn shared_scale<'s>(all: impl Iterator<Item = &'s Series>) -> f64 {
    let slots = all.flat_map(|series| &series.slots).collect_vec();
    let has_full_bars = slots.iter().any(|totals| totals.builds >= FEW_BUILDS);
    let telling = slots.iter().filter(|totals| totals.builds >= FEW_BUILDS || !has_full_bars);
    let heights = telling.map(|totals| height(&rates(totals))).filter(|height| *height > 0.0);
    let heights = heights.sorted_by(f64::total_cmp).collect_vec();
    let last_within = ((heights.len() as f64 * WITHIN_THE_SCALE).ceil() as usize).saturating_sub(1);
    top_for(heights.get(last_within).copied().unwrap_or_default(), &RATE_TOPS)
}

pub fn rate_chart(series: &Series, timescale: &Timescale, size: (u32, u32), scale: Option<f64>) -> String {
    let tops = if scale.is_some() { scale.as_slice() } else { &RATE_TOPS };
    let axis = Axis { title: "Builds failed", unit: "%", tops, fewest_builds: FEW_BUILDS, markers: Vec::new() };
    svg(size, |canvas, overlay| bars(canvas, overlay, series, timescale, &axis, rates, describe))
}

pub fn duration_chart(series: &Series, timescale: &Timescale, size: (u32, u32), slowdowns: &[SlowdownView]) -> String {
    let tops = [2.0, 4.0, 10.0, 20.0, 40.0, 60.0, 100.0, 200.0, 400.0, 1000.0, 2000.0, 10_000.0];
    let markers = slowdowns.iter().map(|one| (one.since, format!("×{:.1}", one.ratio))).collect();
    let axis = Axis { title: "Build time, min", unit: "", tops: &tops, fewest_builds: 0, markers };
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
        chart.draw_series(shapes(&stacks, top / 20.0, |_| BAR_WIDTH))?;
        Ok(())
    })
}

fn rates(totals: &Totals) -> Stack {
    let rate =
        |cause: &Cause| (100.0 * f64::from(totals.by_cause.get(*cause)) / f64::from(totals.builds), colour(*cause));
    Cause::ALL.iter().filter(|_| totals.builds > 0).map(rate).collect()
}

fn tallest(stacks: &[Stack]) -> f64 {
    stacks.iter().map(height).fold(0.0, f64::max)
}

fn height(stack: &Stack) -> f64 {
    stack.iter().map(|(height, _)| height).sum()
}

fn top_for(tallest: f64, tops: &[f64]) -> f64 {
    tops.iter().copied().find_or_last(|top| *top >= tallest - 1e-9).unwrap_or(tallest)
}

/// One shape for all the bars' parts of each colour, which is a fraction of the markup that rectangles take.
/// A bar of no height is drawn as a thin green line, `floor` high, to tell it from a gap.
fn shapes(stacks: &[Stack], floor: f64, width_at: impl Fn(usize) -> f64) -> impl Iterator<Item = Polygon<(f64, f64)>> {
    let mut outlines: BTreeMap<(u8, u8, u8), Vec<(f64, f64)>> = BTreeMap::new();
    for (index, stack) in stacks.iter().enumerate().filter(|(_, stack)| !stack.is_empty()) {
        let left = index as f64 + (1.0 - width_at(index)) / 2.0;
        let right = left + width_at(index);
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
    let mut stacks: Vec<Stack> = series.slots.iter().map(stack).collect();
    let top = top_for(tallest(&stacks), axis.tops);
    let cut_off = stacks.iter().positions(|stack| height(stack) > top + 1e-9).collect_vec();
    for index in &cut_off {
        let shrink = top / height(&stacks[*index]);
        stacks[*index].iter_mut().for_each(|(height, _)| *height *= shrink);
    }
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
    let width_at =
        |index: usize| if series.slots[index].builds < axis.fewest_builds { NARROW_BAR_WIDTH } else { BAR_WIDTH };
    chart.draw_series(shapes(&stacks, top * 2.5 / f64::from(height), width_at))?;
    for index in cut_off {
        let (x, y) = chart.backend_coord(&(index as f64 + 0.5, top));
        *overlay += &format!(r#"<text class="cut-off" x="{x}" y="{}">+</text>"#, y - 1);
    }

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

#[cfg(test)]
mod tests {
    use super::*;

    fn series(bars: &[(u32, u32)]) -> Series {
        let totals = |&(failures, builds): &(u32, u32)| {
            let mut totals = Totals { builds, ..Totals::default() };
            *totals.by_cause.slot(Cause::Infra) = failures;
            totals
        };
        Series { start: Time(0), step: Span::DAY, slots: bars.iter().map(totals).collect() }
    }

    #[test]
    fn one_outlier_does_not_set_the_shared_scale_and_is_marked() {
        let usual = series(&[(3, 20); 14]);
        let outlier = series(&[(20, 20), (1, 1), (1, 1), (1, 20)]);
        assert_eq!(shared_scale([&usual, &outlier].into_iter()), 20.0);
        let marks =
            |series, scale| rate_chart(series, &Timescale::of(series), (290, 130), scale).matches("cut-off").count();
        assert_eq!([marks(&usual, Some(20.0)), marks(&outlier, Some(20.0)), marks(&outlier, None)], [0, 3, 0]);
    }
}
