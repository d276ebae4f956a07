//! One function for each page: a frame and a view model in, HTML out.

mod build;
mod builder;
mod commit;
mod incident;
mod lists;
mod overview;
mod plain;
mod wall;
mod worker;

use leptos::prelude::*;

pub use build::build;
pub use builder::builder;
pub use commit::commit;
pub use incident::incident;
pub use lists::{deliveries, flakes, incidents, search};
pub use overview::{family, overview};
pub use plain::{problem, sign_in};
pub use wall::wall;
pub use worker::worker;

pub(crate) fn render<V: IntoView>(view: impl FnOnce() -> V) -> String {
    // Leptos marks places for a hydration that never comes, and those marks are not valid in SVG or in a title.
    Owner::new().with(|| view().to_html()).replace("<!>", "")
}

fn document<V: IntoView>(view: impl FnOnce() -> V) -> String {
    format!("<!DOCTYPE html>{}", render(view))
}
