//! One function for each page: a frame and a view model in, HTML out.

mod accuracy;
mod build;
mod builder;
mod commit;
mod deliveries;
mod flakes;
mod grid;
mod incident;
mod incident_forms;
mod incidents;
mod next_build;
mod overview;
mod plain;
mod range;
mod report;
mod search;
mod silences;
mod team;
mod test;
mod wall;
mod worker;
mod workers;

use leptos::prelude::*;

pub use accuracy::accuracy;
pub use build::build;
pub use builder::builder;
pub use commit::commit;
pub use deliveries::deliveries;
pub use flakes::flakes;
pub use grid::grid;
pub use incident::incident;
pub use incidents::incidents;
pub use overview::{family, overview};
pub use plain::{problem, sign_in};
pub use range::range;
pub use report::report;
pub use search::search;
pub use silences::silences;
pub use team::team;
pub use test::test;
pub use wall::wall;
pub use worker::worker;
pub use workers::workers;

const HYDRATION_MARK: &str = "<!>";

/// The view as markup, after `prologue`.
pub(crate) fn render<V: IntoView>(prologue: &str, view: impl FnOnce() -> V) -> String {
    let marked = Owner::new().with(|| view().to_html());
    let mut markup = String::with_capacity(prologue.len() + marked.len()) + prologue;
    let mut from = 0;
    // Leptos marks places for a hydration that never comes, and those marks are not valid in SVG or in a title.
    for mark in memchr::memmem::find_iter(marked.as_bytes(), HYDRATION_MARK) {
        markup += &marked[from..mark];
        from = mark + HYDRATION_MARK.len();
    }
    markup + &marked[from..]
}

fn document<V: IntoView>(view: impl FnOnce() -> V) -> String {
    render("<!DOCTYPE html>", view)
}
