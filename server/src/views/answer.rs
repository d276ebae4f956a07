//! Words the answer to "was it me?".

use fleetwatch_app::model::{Answer, Coverage, Reach, Standing};
use fleetwatch_triage::{Cause, Span, facts::Revision, incidents::Incident, text::count};
use itertools::Itertools;

/// Slow builders stop holding the answer up once this share of the triggered ones has reported.
const QUORUM: f64 = 0.8;

fn range_size(incident: &Incident) -> usize {
    incident.verdict.range.as_ref().map_or(1, |range| range.count)
}

/// `blamed` are the incidents that name the commit first, and `possible` those that have it in range.
pub fn answer(
    blamed: &[&Incident],
    possible: &[&Incident],
    builders: &[Coverage],
    revert: Option<Revision>,
    age: Span,
) -> (Answer, String) {
    let with = |reaches: &[Reach]| builders.iter().filter(|row| reaches.contains(&row.reach)).count();
    let has_tried_it = |row: &&Coverage| match row.reach {
        Reach::FailsOtherwise => !matches!(row.standing, Standing::Broken(Cause::Infra)),
        reach => matches!(reach, Reach::PointsAtIt | Reach::Undecided | Reach::Passed),
    };
    let reported = builders.iter().filter(has_tried_it).count();
    let pending = with(&[Reach::Running, Reach::Queued]);
    let reverted = revert.map(|revert| format!("it has since been reverted by {revert}"));
    if let Some(incident) = blamed.iter().max_by_key(|incident| incident.verdict.suspect_is_sure) {
        let fixed = incident.verdict.fixed_by.as_ref().map(|fix| format!("that has since been fixed by {fix}"));
        let open = if incident.is_open() { "that is not fixed yet" } else { "that has since cleared" };
        let since = reverted.or(fixed).unwrap_or(open.to_owned());
        let hit = count(
            blamed.iter().flat_map(|incident| &incident.builders).unique_by(|hit| hit.builder).count(),
            "builder",
        );
        let title = &incident.title;
        if incident.verdict.suspect_is_sure {
            return (Answer::Yes, format!("this commit broke {hit} ({title}), and {since}."));
        }
        let sentence = format!("this commit is the likeliest cause of a failure on {hit} ({title}), and {since}.");
        return (Answer::Probably, sentence);
    }
    let reverted = reverted.map(|reverted| format!(", though {reverted}")).unwrap_or_default();
    let waiting = if pending > 0 { format!(", and {pending} more are still to report") } else { String::new() };
    let so_far = format!("{} built it or a later commit{waiting}", count(reported, "builder"));
    if let Some(incident) = possible.iter().max_by_key(|incident| incident.is_open()) {
        let size = range_size(incident);
        let share = if size == 1 { "the only commit".to_owned() } else { format!("one of {size} commits") };
        let doubt = format!("it is {share} in the range where a failure began ({})", incident.title);
        let (answer, state) = match (incident.is_open(), incident.verdict.suspects.first()) {
            (true, None) => (Answer::TooEarly, "and nothing singles it out yet".to_owned()),
            (false, None) => (Answer::CannotTell, "which cleared before anything singled a commit out".to_owned()),
            (true, Some(other)) => (Answer::TooEarly, format!("and {other} is likelier, but nothing clears it yet")),
            (false, Some(other)) => (Answer::CannotTell, format!("and {other} is likelier, but nothing cleared it")),
        };
        return (answer, format!("{doubt}, {state}{reverted}. {so_far}."));
    }
    let has_quorum = reported > 0 && reported as f64 >= QUORUM * (reported + pending) as f64;
    let for_now = if age < Span::DAY { Answer::TooEarly } else { Answer::CannotTell };
    if with(&[Reach::PointsAtIt, Reach::Undecided]) > 0 {
        (for_now, format!("a build with it failed, and nothing clears it{reverted}. {so_far}."))
    } else if reported == 0 {
        (for_now, format!("no builder has tried it{reverted}. {so_far}."))
    } else if !has_quorum && age < Span::DAY {
        (Answer::TooEarly, format!("no failure points at this commit so far{reverted}. {so_far}."))
    } else {
        (Answer::No, format!("no failure points at this commit{reverted}. {so_far}."))
    }
}
