//! Words the answer to "was it me?".

use fleetwatch_app::model::{Answer, Coverage, Reach};
use fleetwatch_triage::{Cause, Span, facts::Revision, incidents::Incident, text::count};
use itertools::Itertools;

/// Slow builders stop holding the answer up once this share of the triggered ones has reported.
const QUORUM: f64 = 0.8;
/// In a range no longer than this, each commit is too likely a culprit to be told "no".
const FEW_COMMITS: usize = 5;

/// What an incident leaves on a commit that it has in range but does not name first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Doubt {
    Slight,
    Lasting,
    Open,
}

impl Doubt {
    fn left_by(incident: &Incident) -> Self {
        // Where an incident names anyone, only its runners-up are in doubt, however long its range.
        let is_likely = range_size(incident) <= FEW_COMMITS || !incident.verdict.suspects.is_empty();
        match incident.verdict.cause {
            _ if incident.is_open() => Self::Open,
            Cause::Commit if is_likely => Self::Lasting,
            _ => Self::Slight,
        }
    }
}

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
    let reported = with(&[Reach::PointsAtIt, Reach::Undecided, Reach::FailsOtherwise, Reach::Passed]);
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
        return match incident.verdict.suspect_is_sure {
            true => (Answer::Yes, format!("this commit broke {hit} ({}), and {since}.", incident.title)),
            false => (
                Answer::Probably,
                format!("this commit is the likeliest cause of a failure on {hit} ({}), and {since}.", incident.title),
            ),
        };
    }
    let reverted = reverted.map(|reverted| format!(", though {reverted}")).unwrap_or_default();
    let doubt = possible.iter().map(|incident| (Doubt::left_by(incident), incident)).max_by_key(|(doubt, _)| *doubt);
    let doubt = doubt.map(|(doubt, incident)| {
        let size = range_size(incident);
        let share = if size == 1 { "the only commit".to_owned() } else { format!("one of {size} commits") };
        (doubt, format!("{share} in the range where a failure began ({})", incident.title))
    });
    let waiting = if pending > 0 { format!(", and {pending} more are still to report") } else { String::new() };
    let so_far = format!("{} built it or a later commit{waiting}", count(reported, "builder"));
    let has_quorum = reported > 0 && reported as f64 >= QUORUM * (reported + pending) as f64;
    match doubt {
        Some((Doubt::Open, doubt)) => {
            (Answer::TooEarly, format!("it is {doubt}, and nothing singles it out yet{reverted}. {so_far}."))
        }
        Some((Doubt::Lasting, doubt)) => (
            Answer::CannotTell,
            format!("it is {doubt}, which cleared before anything singled this one out{reverted}. {so_far}."),
        ),
        _ if !has_quorum && pending > 0 && age < Span::DAY => {
            (Answer::TooEarly, format!("no failure points at this commit so far{reverted}. {so_far}."))
        }
        Some((Doubt::Slight, doubt)) => (
            Answer::No,
            format!("no failure points at this commit{reverted}. It is {doubt}, which has since cleared. {so_far}."),
        ),
        None => (Answer::No, format!("no failure points at this commit{reverted}. {so_far}.")),
    }
}

/// An incident's title is outside text, which must not mention anyone or link anywhere from a pull request.
pub fn markdown_text(text: &str) -> String {
    let escaped = |letter: char| r"\`*_[]<>#!~|&".contains(letter).then_some('\\').into_iter().chain([letter]);
    text.chars().flat_map(escaped).collect::<String>().replace('@', "@\u{200b}")
}
