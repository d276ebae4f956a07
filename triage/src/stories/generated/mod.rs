//! Seeded histories of a small fleet, whose truth is known. A failure is shrunk to a short story.
//!
//! `FLEETWATCH_TEST_SEEDS=0..100000` plays other seeds than the usual few.

mod events;
mod properties;
mod world;

use anyhow::Result;
use events::Event;
use world::World;

const USUAL_SEEDS: &str = "0..300";

fn play(story: &[Event]) -> Result<()> {
    let mut world = World::new(false);
    let mut plain = World::new(true);
    for event in story {
        world.play(*event);
        plain.play(*event);
        if matches!(event, Event::Build { .. } | Event::Finish) {
            world.poll();
            plain.poll();
            properties::check(&world)?;
            properties::side_builds_change_nothing(&world, &plain)?;
        }
    }
    Ok(())
}

/// Leaves out each event that the failure does not need.
fn shrunk(mut story: Vec<Event>) -> Vec<Event> {
    let without = |story: &[Event], place: usize| [&story[..place], &story[place + 1..]].concat();
    while let Some(shorter) =
        (0..story.len()).rev().map(|place| without(&story, place)).find(|shorter| play(shorter).is_err())
    {
        story = shorter;
    }
    story
}

#[test]
fn every_property_holds_after_every_build() {
    let seeds = std::env::var("FLEETWATCH_TEST_SEEDS").unwrap_or(USUAL_SEEDS.to_owned());
    let (first, end) = seeds.split_once("..").unwrap();
    let failed = (first.parse().unwrap()..end.parse().unwrap()).filter(|seed| play(&events::story(*seed)).is_err());
    let describe = |seed| {
        let story = shrunk(events::story(seed));
        let events: String = story.iter().map(|event| format!("\n  {event:?}")).collect();
        format!("seed {seed}: {}{events}\n", play(&story).unwrap_err())
    };
    let failures: String = failed.take(5).map(describe).collect();
    assert!(failures.is_empty(), "\n{failures}");
}
