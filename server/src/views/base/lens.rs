//! What every view is made from: a snapshot, the builders in view, and links to what is in it.

use std::ops::Range;

use fleetwatch_app::{
    Links,
    model::{Contact, Frame, Link, Restart, ScopeLabel, SourceStatus},
    web_url,
};
use fleetwatch_triage::{
    Span, Time, Window,
    facts::{BranchName, Build, BuildId, BuilderId, Commit, SourceId, WorkerId},
    incidents::Incident,
    status::Gap,
};
use itertools::Itertools;

use super::{BuilderRef, Scope};
use crate::{
    buildbot::Site,
    config::Config,
    snapshot::{Snapshot, SourceState},
};

const RESTART_IS_NEWS_FOR: Span = Span::HOUR;

/// One snapshot, seen with the settings that name things in it.
#[derive(Clone, Copy)]
pub struct Lens<'a> {
    pub config: &'a Config,
    pub snapshot: &'a Snapshot,
    pub links: Links<'a>,
    /// `None` for every builder.
    pub scope: Option<&'a Scope>,
}

impl<'a> Lens<'a> {
    pub fn new(config: &'a Config, snapshot: &'a Snapshot) -> Self {
        Self { config, snapshot, links: Links { prefix: config.prefix() }, scope: None }
    }

    pub fn frame(self) -> Frame {
        Frame {
            prefix: self.links.prefix.to_owned(),
            sources: self.snapshot.sources.iter().map(|state| self.status(state)).collect(),
            now: self.snapshot.taken,
            version: self.snapshot.label(),
            scope: self.scope.map(|scope| ScopeLabel { name: scope.name.clone(), query: scope.query.clone() }),
            teams: self.config.groups.teams.iter().map(|team| team.name.clone()).collect(),
            failing_webhooks: self.snapshot.failing_webhooks.clone(),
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
            clock: (progress.clock > Time(0)).then_some(progress.clock),
            unread_logs: state.activity.unread_logs,
            standstill: state.standstill(self.snapshot.taken).map(|length| length.to_string()),
            set_aside: state.set_aside(),
            log_error: state.log_error.clone(),
            rate_limit: progress.rate_limit,
            branches: state.branches.clone(),
            restart: state
                .last_interruption
                .filter(|(at, _)| state.held.history.now - *at < RESTART_IS_NEWS_FOR)
                .map(|(at, interrupted_builds)| Restart { at, interrupted_builds }),
        }
    }

    /// Every builder in view, inactive ones too.
    pub fn builders(self) -> impl Iterator<Item = BuilderRef<'a>> {
        let all = self.snapshot.sources.iter().flat_map(|state| BuilderRef::all_of(state));
        all.filter(move |builder| self.has(builder.source(), builder.id()))
    }

    /// The sources that the view is not narrowed to leave out.
    pub fn allowed_sources(self) -> impl Iterator<Item = &'a SourceState> {
        let all = self.snapshot.sources.iter().map(|state| &**state);
        all.filter(move |state| self.scope.is_none_or(|scope| scope.allows_source(&state.source.name)))
    }

    /// Those with an active builder in view, and those that may turn out to have one.
    pub fn sources(self) -> impl Iterator<Item = &'a SourceState> {
        self.allowed_sources().filter(move |state| {
            let history = &state.held.history;
            let may_have_some = self.scope.is_none_or(|scope| scope.may_have_builders_of(&state.source.name));
            let is_in_view = |builder: BuilderRef| {
                self.has(builder.source(), builder.id()) && (builder.is_active() || history.lacks_results())
            };
            BuilderRef::all_of(state).any(is_in_view) || may_have_some && history.tracks.is_empty()
        })
    }

    /// The gravest reason why good news cannot be given for the builders in view.
    pub fn gap(self) -> Option<(&'a SourceState, Gap)> {
        let gaps = self.sources().filter_map(|state| Some((state, state.gap(self.snapshot.taken)?)));
        gaps.min_by_key(|(_, gap)| *gap)
    }

    /// Whether a team in view counts the commit as its own.
    pub fn owns(self, commit: &Commit) -> bool {
        let mut teams =
            self.scope.iter().flat_map(|scope| &scope.teams).filter_map(|name| self.config.groups.team(name));
        teams.any(|team| team.owns(commit))
    }

    pub fn find_builder(self, source: &str, name: &str) -> Option<BuilderRef<'a>> {
        BuilderRef::all_of(self.snapshot.source_named(source)?).find(|builder| builder.name() == name)
    }

    /// By family, then by name.
    pub fn in_order(self, builders: impl Iterator<Item = BuilderRef<'a>>) -> impl Iterator<Item = BuilderRef<'a>> {
        builders.sorted_by_cached_key(|builder| (self.config.groups.rank(builder.family()), builder.name()))
    }

    pub fn has(self, source: SourceId, builder: BuilderId) -> bool {
        self.scope.is_none_or(|scope| scope.has(source, builder))
    }

    pub fn branch(self) -> Option<&'a BranchName> {
        self.scope?.branch.as_ref()
    }

    pub fn has_build(self, build: &Build) -> bool {
        self.has(build.id.source(), build.builder) && self.is_on_the_branch(build)
    }

    pub fn is_on_the_branch(self, build: &Build) -> bool {
        self.branch().is_none_or(|branch| build.branch.as_ref() == Some(branch))
    }

    /// The incident as the builders and the branch in view see it, if it has any of them.
    pub fn seen(self, state: &SourceState, incident: &Incident) -> Option<Incident> {
        let on_branch = match self.branch() {
            Some(branch) => &incident.on_branch(branch)?,
            None => incident,
        };
        on_branch.seen_from(|builder| self.has(state.held.source, builder), &state.held.history, &state.held.judgements)
    }

    pub fn period_of(self, window: Window) -> Range<Time> {
        let end = self.snapshot.clock() + Span(1);
        if window.step() == Span::DAY {
            return end.floor(Span::DAY) + Span::DAY - window.span()..end;
        }
        end - window.span()..end
    }

    pub fn builder_link(self, state: &SourceState, builder: BuilderId) -> Link {
        let name = state.held.history.builder_name(builder);
        Link::new(name, self.links.builder(&state.source.name, name))
    }

    /// With its source's name in front, if there are several.
    pub fn builder_link_with_source(self, builder: BuilderRef) -> Link {
        let link = self.builder_link(builder.state, builder.id());
        if self.snapshot.sources.len() == 1 {
            return link;
        }
        Link { text: format!("{}/{}", builder.state.source.name, link.text), ..link }
    }

    pub fn worker_link(self, state: &SourceState, worker: WorkerId) -> Option<Link> {
        let name = &state.held.history.workers.get(worker.0 as usize)?.name;
        Some(Link::new(name, self.links.worker(&state.source.name, name)))
    }

    /// After a master's reset numbers repeat, so a link then says which history it means.
    pub fn build_link(self, state: &SourceState, builder: BuilderId, id: BuildId, number: u32) -> String {
        let link = format!("{}/{number}", self.builder_link(state, builder).href);
        if state.held.progress.epoch.0 == 0 { link } else { format!("{link}?epoch={}", id.epoch().0) }
    }

    pub fn build_label(self, state: &SourceState, build: &Build) -> Link {
        Link::new(format!("#{}", build.number), self.build_link(state, build.builder, build.id, build.number))
    }

    /// Where to link into Buildbot's own pages. The simulator has none.
    pub fn site(self, state: &SourceState) -> Option<Site> {
        (!self.config.simulated).then(|| Site::of(&state.source))
    }

    /// The site and the builder's id on it, unless the master has been reset since the build and has forgotten it.
    pub fn in_buildbot(self, builder: BuilderRef, build: &Build) -> Option<(Site, u32)> {
        let remote = builder.track.builder.remote.filter(|_| build.id.epoch() == builder.state.held.progress.epoch);
        self.site(builder.state).zip(remote)
    }

    /// GitHub's form for a new issue in the source's repository, filled in.
    pub fn new_issue(self, state: &SourceState, title: &str, body: &str) -> Option<String> {
        let repository = repository_url(state.held.history.commits.all().last()?)?;
        let query = serde_urlencoded::to_string([("title", title), ("body", body)]).ok()?;
        Some(format!("{repository}/issues/new?{query}"))
    }

    pub fn contacts<'n>(self, state: &SourceState, builders: impl Iterator<Item = &'n str> + Clone) -> Vec<Contact> {
        let teams = self
            .config
            .groups
            .teams
            .iter()
            .filter(|team| builders.clone().any(|name| team.has(&state.source.name, name)));
        teams
            .map(|team| Contact {
                team: Link::new(&team.name, self.links.team(&team.name)),
                contact: team.contact.clone(),
            })
            .collect()
    }

    /// A path of ours that has a query, with the scope added.
    pub fn scoped(self, link: String) -> String {
        match self.scope {
            Some(scope) => format!("{link}&{}", scope.query),
            None => link,
        }
    }

    /// A path of ours as a URL that works from anywhere.
    pub fn absolute(self, path: &str) -> String {
        format!("{}{path}", self.config.origin())
    }
}

/// The front page of a commit's repository, on a host with GitHub's or GitLab's paths.
pub fn repository_url(commit: &Commit) -> Option<String> {
    let commit_url = web_url(&commit.link)?;
    Some(commit_url.split_once("/commit/")?.0.to_owned())
}
