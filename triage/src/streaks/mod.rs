//! Builds in commit order, and where each symptom begins and ends.

mod errors_in_a_file;
mod many_tests;
mod timeline;
mod timelines;

pub use timeline::{
    Entry, Occurrence, Recovery, Spot, Streak, Timeline, TimelineId, builder_count, occurrences, overlap, period,
    workers,
};
pub use timelines::{Timelines, Touched};
