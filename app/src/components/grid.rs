//! Commits down, builders across.

use leptos::prelude::*;

use super::{Mark, Panel, each};
use crate::{
    Cause,
    model::{Cell, Grid, GridRow, Standing},
    text::{count, short_revision},
};

pub fn grid_table(Grid { columns, rows, .. }: Grid) -> AnyView {
    if rows.is_empty() {
        return view! { <p class="empty">"No build in view is tied to a commit yet."</p> }.into_any();
    }
    let headings = each(columns, |column| {
        view! { <th scope="col"><a href=column.link title=count(column.builders, "builder")>{column.name}</a></th> }
    });
    let causes = each(Cause::ALL, |cause| view! { <li><Mark standing=Standing::Broken(*cause) />{cause.label()}</li> });
    view! {
        <ul class="legend">
            <li><Mark standing=Standing::Passing />"Passed"</li>{causes}
            <li><i class="swatch good"></i>"Known to be good"</li><li><i class="swatch band"></i>"From a culprit to its fix"</li>
        </ul>
        <div class="scroll"><table class="grid">
            <thead><tr><th scope="col">"Commit"</th>{headings}</tr></thead><tbody>{each(rows, row)}</tbody>
        </table></div>
    }
    .into_any()
}

/// The grid of one test or incident.
pub fn cut_grid(grid: Option<Grid>) -> impl IntoView {
    grid.map(|grid| {
        let note = "Newest first. Faint marks are other failures.";
        view! { <Panel title="Where it began, and where it passes" note id="grid">{grid_table(grid)}</Panel> }
    })
}

fn row(GridRow { revision, title, cells, link, mark, rows_left_out_below }: GridRow) -> impl IntoView {
    let revision = short_revision(&revision).to_owned();
    let mark = mark.map(|mark| view! { <b class="tag">{mark}</b>" " });
    let width = cells.len() + 1;
    let gap = (rows_left_out_below > 0).then(|| {
        view! { <tr><td class="quiet" colspan=width>{format!("{} left out", count(rows_left_out_below, "built commit"))}</td></tr> }
    });
    view! {
        <tr>
            <td class="grow"><span class="line">{mark}<a class="mono" href=link>{revision}</a>" "{title}</span></td>
            {cells.into_iter().map(cell).collect_view()}
        </tr>
        {gap}
    }
}

fn cell(Cell { build, is_good, is_in_a_band }: Cell) -> impl IntoView {
    let class = if is_in_a_band { Some("band") } else { is_good.then_some("good") };
    let mark = build.map(|build| {
        let class = format!("mark {}{}", build.standing.class(), if build.is_other_trouble { " faint" } else { "" });
        view! { <a class=class href=build.link title=format!("{} #{}: {}", build.builder, build.number, build.label)></a> }
    });
    view! { <td class=class>{mark}</td> }
}
