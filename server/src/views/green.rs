//! The newest green commit, and the grid of commits by builders.

use fleetwatch_app::model::{Blocker, Cell, Green, GridColumn, GridPage, GridRow, Link, Standing};
use fleetwatch_triage::{
    Cause, State,
    facts::{Build, Commit},
    green::{Branch, Record},
};
use itertools::Itertools;

use super::{Lens, Member, build::standing};
use crate::snapshot::SourceState;

const ROWS: usize = 50;
/// With more builders than this, each family is one column.
const MOST_COLUMNS: usize = 40;

/// The active builders in view, along the branch that most of them build.
struct Course<'a> {
    state: &'a SourceState,
    branch: Branch<'a>,
    records: Vec<(Member<'a>, Record<'a>)>,
}

impl<'a> Lens<'a> {
    fn course(self) -> Option<Course<'a>> {
        let members = self.in_order(self.members().filter(Member::is_active)).collect_vec();
        let head_of = |member: &Member<'a>| -> Option<(&'a SourceState, &'a Commit)> {
            let commits = &member.state.held.history.commits;
            Some((member.state, member.track.results().find_map(|build| commits.at(commits.position_of(build)?))?))
        };
        let heads = members.iter().filter_map(head_of).collect_vec();
        let line = |(_, commit): &(_, &'a Commit)| (&commit.repository, &commit.branch);
        let builders_on = heads.iter().map(line).counts();
        let (state, head) = *heads.iter().rev().max_by_key(|head| builders_on[&line(head)])?;
        let branch = Branch::of(head, &state.held.history.commits);
        let record = |member: Member<'a>| Some((member, branch.record(member.track, &member.state.held.judgements)?));
        Some(Course { records: members.into_iter().filter_map(record).collect(), state, branch })
    }

    pub fn green(self) -> Green {
        let Some(Course { branch, records, .. }) = self.course() else { return Green::default() };
        let place = branch.newest_green(records.iter().map(|(_, record)| record));
        let head = branch.commits.len() - 1;
        // The builder that is furthest behind holds it back, and so does any that has failed since it was last good.
        let next_of = |record: &Record| record.is_good.iter().rposition(|good| *good).map_or(0, |place| place + 1);
        let hindmost = records.iter().map(|(_, record)| next_of(record)).min();
        let blockers = records.iter().filter_map(|(member, record)| {
            let next = Some(next_of(record)).filter(|next| *next <= head)?;
            let later = &record.builds[next..];
            let is_stopped = member.status.cause.is_some() || later.iter().flatten().any(|build| build.failed());
            (Some(next) == hindmost || is_stopped).then(|| (next, self.blocker(*member, later)))
        });
        let commit = place.map(|place| branch.commits[place].1);
        Green {
            revision: commit.map(|commit| commit.revision.as_str().to_owned()),
            branch: Some(branch.commits[head].1.branch.clone()),
            behind_commits: place.map(|place| head - place),
            blocked_by: blockers.sorted_by_key(|(next, _)| *next).map(|(_, blocker)| blocker).collect(),
            builders: records.len(),
            commit: commit.map(|commit| self.commit(commit)),
        }
    }

    /// `later` are its builds since the last commit that is good on it.
    fn blocker(self, member: Member, later: &[Option<&Build>]) -> Blocker {
        let held = &member.state.held;
        let is_broken =
            |build: &&&Build| matches!(held.judgements.cause_of(build), Some(Cause::Commit | Cause::Unknown));
        let broken = later.iter().flatten().find(is_broken);
        let incident = match broken {
            Some(build) => held.judgements.of(build).and_then(|judged| held.incidents.get(*judged.incidents.first()?)),
            None => member.incident(),
        };
        let reason = match (incident, member.status.state) {
            (Some(incident), _) => incident.title.clone(),
            (None, State::Passing) if broken.is_none() => "It has not built a newer commit yet".to_owned(),
            (None, _) => self.summary(member).label().to_owned(),
        };
        let builder = self.builder_link(member.state, member.id());
        Blocker { builder: builder.text, link: builder.href, reason, incident: incident.map(|incident| incident.id) }
    }

    /// The commits below the one whose hash starts with `before`, newest first.
    pub fn grid(self, before: Option<&str>) -> GridPage {
        let Some(course) = self.course() else { return GridPage::default() };
        let commits = &course.branch.commits;
        let is_meant =
            |(_, commit): &(_, &Commit)| before.is_some_and(|start| commit.revision.as_str().starts_with(start));
        let end = commits.iter().position(is_meant).unwrap_or(commits.len());
        let start = end.saturating_sub(ROWS);
        let is_folded = course.records.len() > MOST_COLUMNS;
        let columns = course.records.chunk_by(|(a, _), (b, _)| is_folded && a.family() == b.family()).collect_vec();
        let bands = columns.iter().map(|column| course.bands(column)).collect_vec();
        let green = course.branch.newest_green(course.records.iter().map(|(_, record)| record));
        let row = |place: usize| {
            let cell = |(column, bands): (&&[(Member, Record)], &Vec<std::ops::Range<usize>>)| Cell {
                is_in_a_band: bands.iter().any(|band| band.contains(&place)),
                is_good: column.iter().all(|(_, record)| record.is_good[place]),
                build: self.worst_build(column, place),
            };
            let cells = columns.iter().zip(&bands).map(cell).collect();
            GridRow { commit: self.commit(commits[place].1), is_newest_green: green == Some(place), cells }
        };
        let heading = |column: &&[(Member, Record)]| {
            let (member, _) = &column[0];
            let family = Link::new(member.family(), self.links.grid("families", member.family()));
            let link = if is_folded { family } else { self.builder_link(member.state, member.id()) };
            GridColumn { link, builders: column.len() }
        };
        let older = (start > 0).then(|| self.links.grid("before", commits[start].1.revision.as_str()));
        GridPage {
            branch: commits[0].1.branch.clone(),
            is_folded,
            columns: columns.iter().map(heading).collect(),
            rows: (start..end).rev().map(row).collect(),
            older: older.map(|link| self.scoped(link)),
        }
    }

    fn worst_build(self, column: &[(Member, Record)], place: usize) -> Option<(Standing, Link)> {
        let builds = column.iter().filter_map(|(member, record)| Some((member, record.builds[place]?)));
        let judged = builds.map(|(member, build)| (standing(build, &member.state.held.judgements), member, build));
        let ((standing, label), member, build) = judged.min_by_key(|((standing, _), ..)| *standing)?;
        let link = self.build_label(member.state, build);
        Some((standing, Link::new(format!("{} {}: {label}", member.name(), link.text), link.href)))
    }
}

impl Course<'_> {
    /// From each culprit that broke one of these builders up to its fix, or else to the last commit seen broken.
    fn bands(&self, column: &[(Member, Record)]) -> Vec<std::ops::Range<usize>> {
        let commits = &self.state.held.history.commits;
        let name = &self.branch.commits[0].1.branch;
        let place = |revision| self.branch.place_of(commits.position_on(revision, name)?);
        let mut bands = Vec::new();
        for (member, _) in column {
            let held = &member.state.held;
            for incident in held.incidents.lasting_until(held.held_from()).filter(|incident| incident.stands()) {
                let Some(start) = incident.verdict.suspects.first().and_then(place) else { continue };
                let Some(hit) = incident.builders.iter().find(|hit| hit.builder == member.id()) else { continue };
                let last_broken = || Some(place(member.track.build(hit.last?.0)?.revision()?)? + 1);
                let unfixed = hit.recovered.is_none().then_some(self.branch.commits.len());
                let end = incident.verdict.fixed_by.as_ref().and_then(place).or(unfixed).or_else(last_broken);
                bands.extend(end.map(|end| start..end));
            }
        }
        bands
    }
}
