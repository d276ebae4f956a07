//! "Was it me?": what each builder made of a commit, and whether any failure points at it.

use anyhow::Result;
use fleetwatch_app::{
    Cause, Span, State,
    model::{Answer, CommitPage, Coverage, Reach, Standing},
    text::{count, list},
};
use itertools::Itertools;

use super::{Lens, Member, members_of, standing};
use crate::{
    facts::{Build, Commit, History, Position, Revision},
    store::Store,
    triage::{Diagnosis, Incident},
};

/// Slow builders stop holding the answer up once this share of the triggered ones has reported.
const QUORUM: f64 = 0.8;
/// For a commit too old to be held in memory, the builds of this long after it are loaded.
const LOOK_AHEAD: Span = Span::DAY;

/// A commit in one source's history.
struct Placed<'a> {
    commit: &'a Commit,
    position: Position,
    history: &'a History,
}

impl Lens<'_> {
    /// The commits that a revision, a start of one or a pull request's number stands for.
    pub async fn find_commits(self, store: &Store, text: &str) -> Result<Vec<Commit>> {
        let text = text.trim().trim_start_matches('#').to_lowercase();
        let mut commits = match text.parse() {
            Ok(number) => store.commits_of_pull_request(number).await?,
            Err(_) => Vec::new(),
        };
        if commits.is_empty() && text.len() >= 7 && text.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            commits = store.commits_starting(&text).await?;
        }
        commits.retain(|commit| self.snapshot.source(commit.id.source()).is_some());
        // A backport keeps the number in its title, and comes later.
        commits.sort_by_key(|commit| commit.seen);
        let first = commits.first().map(|commit| commit.revision.clone());
        Ok(commits
            .into_iter()
            .filter(|commit| Some(&commit.revision) == first.as_ref())
            .unique_by(|commit| commit.id.source())
            .collect())
    }

    /// `copies` is one commit, as each source that knows it has it.
    pub async fn commit_page(self, store: &Store, copies: &[Commit]) -> Result<CommitPage> {
        let (mut builders, mut blamed, mut possible, mut revert) = (Vec::new(), Vec::new(), Vec::new(), None);
        for (commit, state) in
            copies.iter().filter_map(|commit| Some((commit, self.snapshot.source(commit.id.source())?)))
        {
            let history = match state.held.history.commits.position(&commit.revision) {
                Some(_) => state.held.history.clone(),
                None => {
                    store.history_in(state.held.source, commit.seen - Span::hours(6)..commit.seen + LOOK_AHEAD).await?
                }
            };
            let Some(position) = history.commits.position(&commit.revision) else { continue };
            let placed = Placed { commit, position, history: &history };
            builders.extend(members_of(state).filter_map(|member| self.coverage(member, &placed)));
            for incident in state.held.incidents.values().filter(|incident| incident.is_breakage()) {
                match placed.reach(&incident.diagnosis) {
                    Reach::PointsAtIt => blamed.push((state, &**incident)),
                    Reach::Undecided => possible.push((state, &**incident)),
                    _ => {}
                }
            }
            revert = revert.or(history
                .commits
                .after(position)
                .find(|(_, later)| later.undoes(commit))
                .map(|(_, later)| later.revision.clone()));
        }
        builders.sort_by(|a, b| (a.reach, &a.builder.text).cmp(&(b.reach, &b.builder.text)));
        let incidents = |list: &[(_, _)]| list.iter().map(|(_, incident)| *incident).collect::<Vec<&Incident>>();
        let age = self.snapshot.clock() - copies[0].seen;
        let (answer, explanation) = answer(&incidents(&blamed), &incidents(&possible), &builders, revert, age);
        let commit = self.commit(&copies[0]);
        let link = self.absolute(&commit.link);
        Ok(CommitPage {
            reply: format!(
                "Did {} break a buildbot? {}: {}\n\nEvidence: {link}",
                copies[0].revision,
                answer.word(),
                markdown_text(&explanation)
            ),
            commit,
            answer,
            explanation,
            incidents: blamed.iter().chain(&possible).map(|(state, incident)| self.incident(state, incident)).collect(),
            builders,
        })
    }

    fn coverage(self, member: Member, placed: &Placed) -> Option<Coverage> {
        let (state, builder) = (member.state, &member.track.builder);
        let builds = &placed.history.tracks.get(member.id().0 as usize)?.builds;
        let with_it = builds
            .iter()
            .filter_map(|build| Some((placed.position_of(build)?, build)))
            .sorted_by_key(|(position, build)| (*position, build.id));
        let (results, others): (Vec<_>, Vec<_>) = with_it.map(|(_, build)| build).partition(|build| build.has_result());
        let reach = |build: &Build| {
            build.verdict.as_ref().map_or(Reach::FailsOtherwise, |verdict| placed.reach(&verdict.diagnosis))
        };
        // A breakage can hide behind an earlier one for some builds.
        let telling = results.iter().find(|build| reach(build) == Reach::PointsAtIt).or(results.first());
        let running = others.iter().find(|build| build.ending.is_none());
        let on_its_branch = builds
            .iter()
            .rev()
            .find_map(|build| build.head.as_ref())
            .is_none_or(|head| head.branch == placed.commit.branch);
        let (reach, note) = match (telling, member.condition.state) {
            (Some(build), _) if build.passed() => (Reach::Passed, String::new()),
            (Some(build), _) => {
                let diagnosis = build.verdict.as_ref().map(|verdict| &verdict.diagnosis);
                let error =
                    diagnosis.map(|found| found.error.as_deref().unwrap_or(found.kind.label())).unwrap_or_default();
                let note = match reach(build) {
                    Reach::FailsOtherwise => format!("{}: {error}", standing(build).1),
                    _ => error.to_owned(),
                };
                (reach(build), note)
            }
            (None, State::Inactive) => return None,
            _ if running.is_some() => (Reach::Running, String::new()),
            _ if !on_its_branch => (Reach::NotTriggered, "It builds another branch".to_owned()),
            _ if !builder.is_triggered_by(placed.commit) => {
                (Reach::NotTriggered, format!("It watches {}", list(&builder.projects, 8)))
            }
            (None, State::Offline | State::Stalled) => (Reach::Offline, String::new()),
            _ if builder.queue.is_some() => (Reach::Queued, String::new()),
            _ => (Reach::Queued, "No request is waiting".to_owned()),
        };
        let build = telling.or(running).copied();
        Some(Coverage {
            builder: self.builder_link(state, member.id()),
            reach,
            standing: build.map_or(Standing::Idle, |build| standing(build).0),
            build: build.map(|build| self.build_label(state, build)),
            note,
        })
    }
}

impl Placed<'_> {
    /// The position of a build's revision, if that is this commit or a later one on its branch.
    fn position_of(&self, build: &Build) -> Option<Position> {
        let position =
            self.history.commits.position(build.revision().filter(|_| build.started >= self.commit.seen)?)?;
        (position >= self.position && self.history.commits.at(position)?.follows_line_of(self.commit))
            .then_some(position)
    }

    fn reach(&self, diagnosis: &Diagnosis) -> Reach {
        let position = |revision: &Revision| self.history.commits.position(revision);
        let in_range = diagnosis.range.as_ref().is_some_and(|range| {
            let ends = position(&range.first).zip(position(&range.last));
            ends.is_some_and(|(first, last)| {
                (first..=last).contains(&self.position)
                    && self.history.commits.at(last).is_some_and(|last| last.follows_line_of(self.commit))
            })
        });
        match (diagnosis.cause, diagnosis.suspects.iter().position(|suspect| *suspect == self.commit.revision)) {
            (Cause::Commit, Some(0)) => Reach::PointsAtIt,
            (Cause::Commit, Some(_)) => Reach::Undecided,
            (Cause::Commit | Cause::Unknown, None) if in_range && diagnosis.suspects.is_empty() => Reach::Undecided,
            _ => Reach::FailsOtherwise,
        }
    }
}

fn answer(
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
    if let Some(incident) = blamed.iter().max_by_key(|incident| incident.diagnosis.suspect_is_sure) {
        let fixed = incident.diagnosis.fixed_by.as_ref().map(|fix| format!("that has since been fixed by {fix}"));
        let open = if incident.is_open() { "that is not fixed yet" } else { "that has since cleared" };
        let since = reverted.or(fixed).unwrap_or(open.to_owned());
        let hit = count(
            blamed.iter().flat_map(|incident| &incident.builders).unique_by(|hit| hit.builder).count(),
            "builder",
        );
        return match incident.diagnosis.suspect_is_sure {
            true => (Answer::Yes, format!("this commit broke {hit} ({}), and {since}.", incident.title)),
            false => (
                Answer::Probably,
                format!("this commit is the likeliest cause of a failure on {hit} ({}), and {since}.", incident.title),
            ),
        };
    }
    let reverted = reverted.map(|reverted| format!(", though {reverted}")).unwrap_or_default();
    let doubt = possible.iter().max_by_key(|incident| incident.is_open()).map(|incident| {
        let size = incident.diagnosis.range.as_ref().map_or(1, |range| range.count);
        let share = if size == 1 { "the only commit".to_owned() } else { format!("one of {size} commits") };
        (incident.is_open(), format!("{share} in the range where a failure began ({})", incident.title))
    });
    let waiting = if pending > 0 { format!(", and {pending} more are still to report") } else { String::new() };
    let so_far = format!("{} built it or a later commit{waiting}", count(reported, "builder"));
    let has_quorum = reported > 0 && reported as f64 >= QUORUM * (reported + pending) as f64;
    match doubt {
        Some((true, doubt)) => {
            (Answer::TooEarly, format!("it is {doubt}, and nothing singles it out yet{reverted}. {so_far}."))
        }
        _ if !has_quorum && pending > 0 && age < Span::DAY => {
            (Answer::TooEarly, format!("no failure points at this commit so far{reverted}. {so_far}."))
        }
        Some((false, doubt)) => (
            Answer::No,
            format!("no failure points at this commit{reverted}. It is {doubt}, which has since cleared. {so_far}."),
        ),
        None => (Answer::No, format!("no failure points at this commit{reverted}. {so_far}.")),
    }
}

/// An incident's title is outside text, which must not mention anyone or link anywhere from a pull request.
fn markdown_text(text: &str) -> String {
    let escaped = |letter: char| r"\`*_[]<>#!~|&".contains(letter).then_some('\\').into_iter().chain([letter]);
    text.chars().flat_map(escaped).collect::<String>().replace('@', "@\u{200b}")
}
