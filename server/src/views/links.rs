//! Links to builders, workers, builds and teams.

use fleetwatch_app::{
    model::{Contact, Link},
    web_url,
};
use fleetwatch_triage::facts::{Build, BuildId, BuilderId, WorkerId};

use super::{BuilderRef, Lens};
use crate::{buildbot::Site, snapshot::SourceState};

impl Lens<'_> {
    /// The store can be a poll ahead of the snapshot, so a builder may not be known yet.
    pub(super) fn builder_link(self, state: &SourceState, builder: BuilderId) -> Link {
        let name =
            state.held.history.tracks.get(builder.0 as usize).map_or("a new builder", |track| &track.builder.name);
        Link::new(name, self.links.builder(&state.source.name, name))
    }

    pub(super) fn worker_link(self, state: &SourceState, worker: WorkerId) -> Option<Link> {
        let name = &state.held.history.workers.get(worker.0 as usize)?.name;
        Some(Link::new(name, self.links.worker(&state.source.name, name)))
    }

    /// After a master's reset numbers repeat, so a link then says which history it means.
    pub fn build_link(self, state: &SourceState, builder: BuilderId, id: BuildId, number: u32) -> String {
        let link = format!("{}/{number}", self.builder_link(state, builder).href);
        if state.held.progress.epoch.0 == 0 { link } else { format!("{link}?epoch={}", id.epoch().0) }
    }

    pub(super) fn build_label(self, state: &SourceState, build: &Build) -> Link {
        Link::new(format!("#{}", build.number), self.build_link(state, build.builder, build.id, build.number))
    }

    /// Where to link into Buildbot's own pages. The simulator has none.
    pub(super) fn site(self, state: &SourceState) -> Option<Site> {
        (!self.config.simulated).then(|| Site::of(&state.source))
    }

    /// The site and the builder's id on it, unless the master has been reset since the build and has forgotten it.
    pub(super) fn in_buildbot(self, builder: BuilderRef, build: &Build) -> Option<(Site, u32)> {
        let remote = builder.track.builder.remote.filter(|_| build.id.epoch() == builder.state.held.progress.epoch);
        self.site(builder.state).zip(remote)
    }

    /// GitHub's form for a new issue in the source's repository, filled in.
    pub(super) fn new_issue(self, state: &SourceState, title: &str, body: &str) -> Option<String> {
        let commit_url = web_url(&state.held.history.commits.all().last()?.link)?;
        let (repository, _) = commit_url.split_once("/commit/")?;
        let query = serde_urlencoded::to_string([("title", title), ("body", body)]).ok()?;
        Some(format!("{repository}/issues/new?{query}"))
    }

    pub(super) fn contacts<'n>(self, builders: impl Iterator<Item = &'n str> + Clone) -> Vec<Contact> {
        let teams =
            self.config.groups.teams.iter().filter(|team| builders.clone().any(|name| team.builders.matches(name)));
        teams
            .map(|team| Contact {
                team: Link::new(&team.name, self.links.team(&team.name)),
                contact: team.contact.clone(),
            })
            .collect()
    }

    /// A path of ours as a URL that works from anywhere.
    pub fn absolute(self, path: &str) -> String {
        format!("{}{path}", self.config.origin())
    }
}
