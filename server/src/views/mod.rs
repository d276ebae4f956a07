//! Turns a snapshot into view models, for pages, the API and alerts alike.

mod build;
mod builder;
mod commit;
mod incident;
mod overview;
mod search;
mod survey;
mod wall;
mod worker;

use fleetwatch_app::{
    Cause, Links, Outcome, Span, State, Time,
    model::{BuildRow, BuilderSummary, CommitView, Contact, Frame, Link, SourceStatus, Standing, VerdictView},
    text::short_revision,
    web_url,
};

pub use search::Search;
pub use wall::WallScope;

use crate::{
    buildbot::Site,
    config::Config,
    facts::{Build, BuildId, BuilderId, Commit, Track, WorkerId},
    snapshot::{Snapshot, SourceState},
    triage::{Condition, Diagnosis, Incident},
};

const RECENT_BUILDS: usize = 14;
/// A pass older than this says little about the builder now.
const OLD_PASS: Span = Span::DAY;

/// One snapshot, seen with the settings that name things in it.
#[derive(Clone, Copy)]
pub struct Lens<'a> {
    pub config: &'a Config,
    pub snapshot: &'a Snapshot,
    pub links: Links<'a>,
}

/// One builder of one source.
#[derive(Clone, Copy)]
pub struct Member<'a> {
    pub state: &'a SourceState,
    pub track: &'a Track,
    pub condition: &'a Condition,
}

impl<'a> Member<'a> {
    pub fn id(&self) -> BuilderId {
        self.track.builder.id
    }

    pub fn name(&self) -> &'a str {
        &self.track.builder.name
    }

    pub fn family(&self) -> &'a str {
        self.state.family(self.id())
    }

    pub fn is_active(&self) -> bool {
        self.condition.state != State::Inactive
    }

    /// The build whose result stands for it.
    pub fn result(&self) -> Option<&'a Build> {
        self.track.build(self.condition.result?)
    }

    /// The incident behind its state.
    pub fn incident(&self) -> Option<&'a Incident> {
        let incidents = &self.state.held.incidents;
        match self.condition.state {
            State::Failing => incidents.get(self.result()?.verdict.as_ref()?.incidents.first()?).map(AsRef::as_ref),
            State::Offline | State::Stalled => {
                let mut absences = incidents.values().rev().filter(|incident| incident.diagnosis.kind.is_absence());
                absences.find(|incident| incident.is_open() && incident.affects(self.id())).map(AsRef::as_ref)
            }
            _ => None,
        }
    }
}

impl<'a> Lens<'a> {
    pub fn new(config: &'a Config, snapshot: &'a Snapshot) -> Self {
        Self { config, snapshot, links: Links { prefix: config.prefix() } }
    }

    pub fn frame(self) -> Frame {
        Frame {
            prefix: self.links.prefix.to_owned(),
            sources: self.snapshot.sources.iter().map(|state| self.status(state)).collect(),
            now: self.snapshot.taken,
            version: self.snapshot.label(),
            simulated: self.config.simulated,
        }
    }

    pub fn status(self, state: &SourceState) -> SourceStatus {
        let progress = &state.held.progress;
        SourceStatus {
            name: state.source.name.clone(),
            url: state.source.home(),
            polls: state.activity.polls,
            backfilling: progress.backfilling || !progress.started,
            last_success: progress.last_success,
            error: state.problem(self.snapshot.taken),
            clock: Some(progress.clock).filter(|clock| *clock > Time(0)),
            unread_logs: state.activity.unread_logs,
        }
    }

    /// Every builder of every source, inactive ones too.
    pub fn members(self) -> impl Iterator<Item = Member<'a>> {
        self.snapshot.sources.iter().flat_map(|state| members_of(state))
    }

    pub fn member(self, source: &str, name: &str) -> Option<Member<'a>> {
        members_of(self.snapshot.source_named(source)?).find(|member| member.name() == name)
    }

    pub fn summary(self, member: Member) -> BuilderSummary {
        let (Member { state, track, condition }, incident) = (member, member.incident());
        let (now, last_result_at) = (state.held.history.now, member.result().and_then(Build::finished));
        let diagnosis = member.result().and_then(|build| build.verdict.as_ref()).map(|verdict| &verdict.diagnosis);
        let reason = match condition.state {
            State::Offline if condition.absent.is_empty() => Some("No worker is configured for it".to_owned()),
            State::Offline | State::Stalled | State::Failing if incident.is_some() => {
                incident.map(|incident| incident.title.clone())
            }
            State::Failing => diagnosis.map(|diagnosis| diagnosis.kind.label().to_owned()),
            _ => None,
        };
        let mark = |build: &Build| {
            let link = build.failed().then(|| self.build_label(state, build));
            (standing(build).0, link)
        };
        BuilderSummary {
            source: state.source.name.clone(),
            name: member.name().to_owned(),
            family: member.family().to_owned(),
            state: condition.state,
            cause: condition.cause,
            since: condition.since,
            reason,
            error: diagnosis
                .filter(|_| condition.state == State::Failing)
                .and_then(|diagnosis| diagnosis.error.clone()),
            incident: incident.map(|incident| incident.id),
            last_result_at,
            link: self.builder_link(state, member.id()).href,
            standing: match (condition.cause, condition.state) {
                (Some(cause), _) => Standing::Broken(cause),
                (None, State::Passing) if last_result_at.is_some_and(|at| now - at > OLD_PASS) => Standing::OldPass,
                (None, State::Passing) => Standing::Passing,
                (None, _) => Standing::Idle,
            },
            duration: condition.since.map(|since| now - since),
            recent: track.builds[track.builds.len().saturating_sub(RECENT_BUILDS)..].iter().map(mark).collect(),
        }
    }

    pub fn build_row(self, state: &SourceState, build: &Build) -> BuildRow {
        let (standing, label) = standing(build);
        let diagnosis = build.verdict.as_ref().map(|verdict| &verdict.diagnosis);
        BuildRow {
            builder: self.builder_link(state, build.builder),
            build: self.build_label(state, build),
            standing,
            label,
            error: diagnosis
                .and_then(|diagnosis| diagnosis.error.clone().or_else(|| diagnosis.evidence.first().cloned())),
            commit: build
                .revision()
                .map(|hash| Link::new(short_revision(hash.as_str()), self.links.commit(hash.as_str()))),
            worker: build.worker.and_then(|worker| self.worker_link(state, worker)),
            started: build.started,
            duration: build.duration(),
        }
    }

    pub fn verdict(self, diagnosis: &Diagnosis) -> VerdictView {
        let hint = diagnosis.rule.as_deref().and_then(|rule| self.config.rules.hint(rule));
        VerdictView {
            cause: diagnosis.cause,
            kind: diagnosis.kind,
            confidence: diagnosis.confidence,
            error: diagnosis.error.clone(),
            evidence: diagnosis.evidence.clone(),
            hint: hint.filter(|_| diagnosis.cause == Cause::Infra && diagnosis.kind.is_machine()).map(str::to_owned),
            suspects: diagnosis.suspects.iter().map(|hash| hash.as_str().to_owned()).collect(),
            suspect_is_sure: diagnosis.suspect_is_sure,
            fixed_by: diagnosis.fixed_by.as_ref().map(|hash| hash.as_str().to_owned()),
        }
    }

    pub fn commit(self, commit: &Commit) -> CommitView {
        let url = web_url(&commit.link);
        let repository = url.as_deref().and_then(|url| url.split_once("/commit/")).map(|(repository, _)| repository);
        CommitView {
            revision: commit.revision.as_str().to_owned(),
            title: commit.title.clone(),
            author: commit.author.clone(),
            seen: commit.seen,
            link: self.links.commit(commit.revision.as_str()),
            pull_request: commit.pull_request(),
            pull_request_url: repository
                .zip(commit.pull_request())
                .map(|(repository, number)| format!("{repository}/pull/{number}")),
            url,
        }
    }

    /// The store can be a poll ahead of the snapshot, so a builder may not be known yet.
    fn builder_link(self, state: &SourceState, builder: BuilderId) -> Link {
        let name =
            state.held.history.tracks.get(builder.0 as usize).map_or("a new builder", |track| &track.builder.name);
        Link::new(name, self.links.builder(&state.source.name, name))
    }

    fn worker_link(self, state: &SourceState, worker: WorkerId) -> Option<Link> {
        let name = &state.held.history.workers.get(worker.0 as usize)?.name;
        Some(Link::new(name, self.links.worker(&state.source.name, name)))
    }

    /// After a master's reset numbers repeat, so a link then says which history it means.
    pub fn build_link(self, state: &SourceState, builder: BuilderId, id: BuildId, number: u32) -> String {
        let link = format!("{}/{number}", self.builder_link(state, builder).href);
        if state.held.progress.epoch.0 == 0 { link } else { format!("{link}?epoch={}", id.epoch().0) }
    }

    fn build_label(self, state: &SourceState, build: &Build) -> Link {
        Link::new(format!("#{}", build.number), self.build_link(state, build.builder, build.id, build.number))
    }

    /// Where to link into Buildbot's own pages. The simulator has none.
    fn site(self, state: &SourceState) -> Option<Site> {
        (!self.config.simulated).then(|| Site::of(&state.source))
    }

    fn contacts<'n>(self, builders: impl Iterator<Item = &'n str> + Clone) -> Vec<Contact> {
        let teams =
            self.config.groups.teams.iter().filter(|team| builders.clone().any(|name| team.builders.matches(name)));
        teams
            .map(|team| Contact {
                team: Link::new(&team.name, self.links.wall("team", &team.name)),
                contact: team.contact.clone(),
            })
            .collect()
    }

    /// A path of ours as a URL that works from anywhere.
    pub fn absolute(self, path: &str) -> String {
        format!("{}{path}", self.config.origin())
    }
}

fn members_of(state: &SourceState) -> impl Iterator<Item = Member<'_>> {
    state.builders().map(move |(track, condition)| Member { state, track, condition })
}

fn standing(build: &Build) -> (Standing, &'static str) {
    match (build.cause(), build.outcome()) {
        (Some(cause), _) if !build.is_red() => (Standing::Broken(cause), "Untested"),
        (Some(cause), _) => (Standing::Broken(cause), cause.label()),
        (None, None) => (Standing::Running, "Running"),
        (None, Some(Outcome::Skipped)) => (Standing::Idle, "Skipped"),
        (None, Some(Outcome::Cancelled)) => (Standing::Idle, "Cancelled"),
        (None, Some(_)) => (Standing::Passing, "Passed"),
    }
}
