//! What goes on a wall.

use fleetwatch_app::model::{Frame, Link, Tile, WallPage};
use fleetwatch_triage::{Span, text::list};
use itertools::Itertools;

use super::troubles;
use crate::views::{
    base::{BuilderRef, Lens},
    present::{problems::Situation, summary},
};

/// For so long the wall says that a broken builder has left it.
const DEPARTURE_IS_NEWS_FOR: Span = Span::DAY;

pub fn page(lens: Lens) -> (Frame, WallPage) {
    let builders = lens.in_order(lens.builders().filter(BuilderRef::is_active)).collect_vec();
    let mut frame = lens.frame();
    if !builders.is_empty() {
        // A source that has none of these builders cannot make this wall stale.
        frame.sources.retain(|source| lens.sources().any(|state| state.source.name == source.name));
    }
    let situation = Situation::of(lens);
    let tile = |builder: &BuilderRef| {
        let summary = summary::of(lens, *builder);
        Tile {
            name: summary.name,
            family: summary.family,
            link: summary.link,
            standing: summary.standing,
            is_silenced: summary.silenced_until.is_some(),
        }
    };
    let page = WallPage {
        scope: lens.scope.map_or("fleetwatch".to_owned(), |scope| scope.name.clone()),
        tiles: builders.iter().map(tile).collect(),
        troubles: troubles::all(lens, &situation),
        departures: departures(lens),
        counts: situation.counts,
        outlook: situation.outlook,
    };
    (frame, page)
}

/// One line for those that were retired, and one for those that have not built for too long.
fn departures(lens: Lens) -> Vec<Link> {
    let has_just_left = |builder: &BuilderRef| {
        builder.status.left_broken.is_some_and(|at| builder.state.held.history.now - at < DEPARTURE_IS_NEWS_FOR)
    };
    let (retired, silent): (Vec<_>, Vec<_>) =
        lens.builders().filter(has_just_left).partition(|builder| builder.track.builder.retired);
    let line = |builders: Vec<BuilderRef>, heading: &str| {
        let link = lens.builder_link(builders.first()?.state, builders[0].id());
        Some(Link::new(
            format!("{heading}: {}", list(&builders.iter().map(BuilderRef::name).collect_vec(), 3)),
            link.href,
        ))
    };
    line(retired, "Retired while failing")
        .into_iter()
        .chain(line(silent, "No longer shown, after two weeks without a build"))
        .collect()
}
