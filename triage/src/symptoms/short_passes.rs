//! Picks the passes that ended so soon that their steps are worth a look.

use super::Stage;
use crate::{
    Outcome, Span,
    facts::{Build, Epoch, Step, Track},
};

/// After this many passes as short proved real, a builder is taken to be just quick at times.
const CONVINCING: usize = 10;

/// The builder's shortest pass that may have tested nothing. Inspect it, then ask again.
pub fn next_doubtful(track: &Track, epoch: Epoch) -> Option<&Build> {
    let green =
        || track.builds().iter().filter(|build| !build.is_side() && build.outcome().is_some_and(Outcome::is_green));
    let unseen = green().filter(|build| !build.inspected && build.id.epoch() == epoch);
    let shortest = unseen.min_by_key(|build| build.duration())?;
    let length = shortest.duration()?;
    let as_short_and_real =
        green().filter(|build| build.inspected && build.passed() && build.duration() <= Some(length));
    let doubtful = match as_short_and_real.count() {
        0 => true,
        1..CONVINCING => length * 3 < typical(green().filter_map(Build::duration).collect()),
        _ => false,
    };
    doubtful.then_some(shortest)
}

/// The steps of a green build that did not succeed, provided that it neither built nor tested.
pub fn troubled_steps(steps: &[Step]) -> impl Iterator<Item = &Step> {
    let ran = steps.iter().filter(|step| step.outcome != Some(Outcome::Skipped));
    let worked = ran.clone().any(|step| Stage::named(&step.name) >= Some(Stage::Build));
    ran.filter(move |step| !worked && step.outcome != Some(Outcome::Success))
}

/// The median by time spent: empty passes are so quick that by count they can be the majority.
fn typical(mut lengths: Vec<Span>) -> Span {
    lengths.sort_unstable();
    let mut left = lengths.iter().map(|length| length.0).sum::<i64>() / 2;
    let reaches_half = |length: &Span| {
        left -= length.0;
        left <= 0
    };
    lengths.into_iter().find(reaches_half).unwrap_or_default()
}
