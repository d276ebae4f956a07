//! Builds in commit order, and where each symptom begins and ends.

mod timeline;
mod timelines;

pub use timeline::{
    Entry, Run, Sighting, Spot, Timeline, TimelineId, builder_count, overlap, period, sightings, workers,
};
pub use timelines::{Changes, Timelines};
