//! What goes on a wall.

use fleetwatch_app::model::{Frame, Tile, WallPage};
use itertools::Itertools;

use super::{BuilderRef, Lens, summary, troubles};
use crate::snapshot::SourceState;

pub fn page(lens: Lens) -> (Frame, WallPage) {
    let builders = lens.in_order(lens.builders().filter(BuilderRef::is_active)).collect_vec();
    let mut frame = lens.frame();
    if !builders.is_empty() {
        // A source that has none of these builders cannot make this wall stale. One that is not loaded yet may.
        let is_in_view = |state: &SourceState| {
            let is_allowed = lens.scope.is_none_or(|scope| scope.allows_source(&state.source.name));
            builders.iter().any(|builder| builder.source() == state.held.source)
                || is_allowed && state.held.history.tracks.is_empty()
        };
        frame.sources.retain(|source| lens.snapshot.source_named(&source.name).is_some_and(is_in_view));
    }
    let tile = |builder: &BuilderRef| {
        let summary = summary::of(lens, *builder);
        Tile {
            name: summary.name,
            family: summary.family,
            link: summary.link,
            otherwise: summary.standing,
            is_silenced: summary.silenced_until.is_some(),
        }
    };
    let page = WallPage {
        scope: lens.scope.map_or("fleetwatch".to_owned(), |scope| scope.name.clone()),
        tiles: builders.iter().map(tile).collect(),
        troubles: troubles::all(lens, &builders),
        is_at_a_standstill: frame.sources.iter().any(|source| source.standstill.is_some()),
    };
    (frame, page)
}
