//! What must hold at every moment of every history. Each check takes its truth from the generator.

use anyhow::{Result, ensure};
use itertools::Itertools;

use super::{
    events::{BUILDERS, Line},
    world::{Reached, TrueBuild, World},
};
use crate::{
    Cause,
    facts::BuilderId,
    status::{Answer, BuilderCounts, outlook},
    stories::Present,
};

pub fn check(world: &World) -> Result<()> {
    let present = Present::of(&world.lab);
    for commit in 0..world.commits.len() {
        let answer = present.answer(&world.commits[commit].name);
        no_needs_evidence(world, commit, answer)?;
        it_does_answer(world, commit, answer)?;
    }
    let sets = (0..BUILDERS).powerset().skip(1).collect_vec();
    for (builders, green) in sets.iter().zip(present.greens(&sets, false)) {
        green_is_not_broken(world, builders, green)?;
    }
    incidents_resolve_by_a_build(world)?;
    sets.iter().try_for_each(|builders| counts_agree(&present, builders))
}

/// The builds that have the commit in place.
fn builds_with(world: &World, commit: usize) -> impl Iterator<Item = &TrueBuild> {
    let own = &world.commits[commit];
    let places = commit..own.reverted_by.unwrap_or(usize::MAX);
    world
        .builds
        .iter()
        .filter(move |build| places.contains(&build.commit) && world.commits[build.commit].line == own.line)
}

fn no_needs_evidence(world: &World, commit: usize, answer: Answer) -> Result<()> {
    let has_shown =
        world.builds.iter().flat_map(|build| &build.shown).any(|fault| world.faults[*fault].culprit == commit);
    let was_tested = builds_with(world, commit).any(|build| build.reached >= Reached::FailedTests);
    ensure!(answer != Answer::No || !has_shown, "property 1: c{commit} is told no, and its breakage has shown");
    ensure!(answer != Answer::No || was_tested, "property 1: c{commit} is told no, and no builder has run its tests");
    Ok(())
}

fn green_is_not_broken(world: &World, builders: &[usize], green: Option<&str>) -> Result<()> {
    let Some(green) = world.commits.iter().position(|commit| Some(commit.name.as_str()) == green) else {
        return Ok(());
    };
    for &builder in builders {
        let own = || world.builds.iter().filter(move |build| build.builder == builder);
        for (fault, broken) in &world.commits[green].faults {
            let is_known = broken & 1 << builder != 0 && own().any(|build| build.shown.contains(fault));
            ensure!(
                !is_known,
                "property 2: c{green} is green for {builders:?}, and builder {builder} has shown it broken"
            );
        }
        for (place, commit) in
            world.commits[..=green].iter().enumerate().filter(|(_, commit)| commit.line == Line::Main)
        {
            let is_undone_later = commit.reverted_by.is_some_and(|revert| revert > green);
            let was_skipped = is_undone_later && builds_with(world, place).all(|build| build.builder != builder);
            ensure!(
                !was_skipped,
                "property 2: c{green} is green for {builders:?}, and builder {builder} never built c{place}"
            );
        }
    }
    Ok(())
}

fn incidents_resolve_by_a_build(world: &World) -> Result<()> {
    let lab = &world.lab;
    for failure in world.builds.iter().filter(|build| !build.shown.is_empty()) {
        let build = lab.history.build(BuilderId(failure.builder as u32), failure.id).unwrap();
        let incidents =
            lab.judgements.of(build).unwrap().incidents.iter().filter_map(|id| lab.incidents.after_merges(*id));
        let resolved = incidents
            .filter(|one| one.resolved.is_some() && one.closure.is_none() && one.verdict.cause != Cause::Infra);
        let got_past = |later: &TrueBuild| {
            let is_without_one = failure.errors.iter().any(|error| !later.errors.contains(error));
            later.builder == failure.builder
                && world.commits[later.commit].line == world.commits[failure.commit].line
                && (later.commit, later.id) > (failure.commit, failure.id)
                && (later.reached > failure.reached || later.reached == failure.reached && is_without_one)
        };
        for incident in resolved {
            let has_stopped_counting =
                incident.builders.iter().any(|hit| hit.builder == build.builder && hit.closure.is_some());
            ensure!(
                has_stopped_counting || world.builds.iter().any(got_past),
                "property 3: {} is resolved, and no build got past build {}",
                incident.title,
                build.number
            );
        }
    }
    Ok(())
}

/// `plain` has had the same history without its side builds.
pub fn side_builds_change_nothing(world: &World, plain: &World) -> Result<()> {
    let [with, without] = [world, plain].map(|world| Present::of(&world.lab));
    for commit in &world.commits {
        let answers = [&with, &without].map(|present| present.answer(&commit.name));
        ensure!(
            answers[0] == answers[1],
            "property 4: {} is told {answers:?} with side builds and without",
            commit.name
        );
    }
    let everyone = [(0..BUILDERS).collect()];
    ensure!(with.greens(&everyone, false) == without.greens(&everyone, false), "property 4: side builds change green");
    Ok(())
}

fn counts_agree(present: &Present, builders: &[usize]) -> Result<()> {
    let problems = present.fleet().problems(|id| builders.contains(&(id.0 as usize)), |_| false);
    let counts = BuilderCounts::of(builders.iter().map(|builder| &present.statuses[*builder]));
    let broken: usize = Cause::ALL.iter().map(|cause| counts.broken_by(*cause)).sum();
    let listed = problems.iter().flat_map(|problem| &problem.builders).unique().count();
    ensure!(listed == broken, "property 5: {listed} of {builders:?} are in problems, and {broken} are broken");
    let open = present
        .fleet()
        .incidents
        .open()
        .filter(|incident| incident.is_breakage() && !incident.verdict.kind.is_absence());
    let mut in_incidents = open.flat_map(|incident| incident.still_broken()).map(|hit| hit.builder.0 as usize);
    let is_called_passing = |builder: usize| builders.contains(&builder) && present.statuses[builder].cause.is_none();
    ensure!(
        !in_incidents.any(is_called_passing),
        "property 5: an open incident has one of {builders:?} that is called passing"
    );
    let is_called_well = outlook(&[&problems], &counts, None).is_broken() == Some(false);
    ensure!(
        !is_called_well || broken == counts.flaky,
        "property 5: {builders:?} are called well, and {broken} are broken"
    );
    Ok(())
}

fn it_does_answer(world: &World, commit: usize, answer: Answer) -> Result<()> {
    let has_passed_it = |builder| {
        let own = builds_with(world, commit)
            .filter(|build| build.builder == builder && build.reached != Reached::BrokenMachine);
        own.min_by_key(|build| (build.commit, build.id)).is_some_and(|first| first.reached == Reached::Pass)
    };
    ensure!(
        answer == Answer::No || !(0..BUILDERS).all(has_passed_it),
        "property 6: c{commit} has passed everywhere, and is told {answer:?}"
    );
    Ok(())
}
