//! The newest green commit, and the grid of commits by builders.

use leptos::prelude::*;

use super::document;
use crate::{
    components::*,
    model::{Frame, GridPage},
};

pub fn grid(frame: Frame, GridPage { grid, green, older }: GridPage) -> String {
    let note = if grid.is_folded {
        "Each family's worst build of each commit. A family's name leads to its builders."
    } else {
        "Each builder's build of each commit"
    };
    let title = format!("The branch {}", grid.branch);
    let range = frame.links().to("/range");
    document(|| {
        view! {
            <Page frame title="Commits" live=true>
                <div class="heading"><h1>"Commits"</h1><a href=range>"What broke between two commits"</a></div>
                {newest_green(green)}
                <Panel title note>
                    {grid_table(grid)}
                    {older.map(|href| view! { <p class="more"><a href=href rel="next">"Older commits"</a></p> })}
                </Panel>
            </Page>
        }
    })
}
