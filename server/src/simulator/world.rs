//! What a simulated master knows. An id is a place in its list, counted from 1.

use std::sync::Arc;

use fleetwatch_triage::{Outcome, Span, Time};
use sha2::{Digest, Sha256};

use super::Trouble;

#[derive(Clone, Default)]
pub struct World {
    pub now: Time,
    /// Makes this world's revisions differ from another's.
    pub salt: u64,
    pub builders: Vec<SimBuilder>,
    pub workers: Vec<SimWorker>,
    pub commits: Vec<SimCommit>,
    pub builds: Vec<SimBuild>,
    /// The requests that came from the force form.
    pub forced: Vec<ForcedRequest>,
    /// Builds up to this id have been deleted.
    pub pruned_builds: usize,
    /// What every step prints when it passes. Without it, passes have no logs.
    pub usual_output: Option<Arc<Trouble>>,
}

#[derive(Clone, Default)]
pub struct SimBuilder {
    pub name: String,
    pub workers: Vec<usize>,
    /// The top-level directories that trigger it; empty for all.
    pub projects: Vec<&'static str>,
    pub retired: bool,
    /// Whether it belongs to a second master, and that has stopped.
    pub is_on_stopped_master: bool,
    pub last_number: u32,
    /// Since when a request has been waiting.
    pub waiting: Option<Time>,
}

#[derive(Clone)]
pub struct SimWorker {
    pub name: String,
    pub connected: bool,
}

#[derive(Clone)]
pub struct SimCommit {
    pub revision: String,
    pub at: Time,
    pub message: String,
    pub files: Vec<String>,
    pub branch: &'static str,
}

#[derive(Clone)]
pub struct ForcedRequest {
    pub builder: usize,
    pub commit: usize,
    pub reason: String,
    pub at: Time,
    /// The build that was started for it.
    pub build: Option<usize>,
    pub is_collapsed: bool,
}

/// Why a build ran.
#[derive(Clone, Copy, Default)]
pub enum Reason {
    #[default]
    Commit,
    /// With the branch and the revision that were typed. The build's commit is what it then fetched.
    Forced(&'static str, &'static str),
    /// By one of the world's forced requests.
    Requested,
    /// A patch on top of the build's commit.
    Try,
    /// By the build at this place.
    Triggered(usize),
}

#[derive(Clone)]
pub struct SimBuild {
    pub builder: usize,
    pub worker: usize,
    pub number: u32,
    pub commit: Option<usize>,
    pub started: Time,
    pub ending: Option<(Time, Outcome)>,
    pub trouble: Option<Arc<Trouble>>,
    /// So much of its time went into the last step, beyond that step's usual share.
    pub overtime: Span,
    pub reason: Reason,
    /// Buildbot's `state_string`.
    pub summary: &'static str,
}

impl World {
    /// Adds a builder, with any of its workers that are new. Returns its place.
    pub fn add_builder(&mut self, name: &str, workers: &[&str]) -> usize {
        let workers = workers.iter().map(|name| self.add_worker(name)).collect();
        self.builders.push(SimBuilder { name: name.to_owned(), workers, ..SimBuilder::default() });
        self.builders.len() - 1
    }

    /// Returns its place, which it keeps if it is there already.
    pub fn add_worker(&mut self, name: &str) -> usize {
        self.workers.iter().position(|worker| worker.name == name).unwrap_or_else(|| {
            self.workers.push(SimWorker { name: name.to_owned(), connected: true });
            self.workers.len() - 1
        })
    }

    /// Lands a commit now, with a pull request's number. Returns its place.
    pub fn land(&mut self, title: &str, body: &str, files: Vec<String>) -> usize {
        let place = self.commits.len();
        let digest = Sha256::digest(format!("{} {place}", self.salt));
        let revision = digest[..20].iter().map(|byte| format!("{byte:02x}")).collect();
        let message = format!("{title} (#{})\n\n{body}", Self::pull_request(place));
        self.commits.push(SimCommit { revision, at: self.now, message, files, branch: "main" });
        place
    }

    pub fn revert(&mut self, commit: usize) -> usize {
        let SimCommit { revision, message, files, .. } = self.commits[commit].clone();
        let title = format!("Revert \"{}\"", message.lines().next().unwrap_or_default());
        self.land(&title, &format!("This reverts commit {revision}."), files)
    }

    pub fn pull_request(commit: usize) -> usize {
        1001 + commit
    }

    /// Starts a build of the newest commit now. Returns its place.
    pub fn start(&mut self, builder: usize, worker: usize) -> usize {
        let own = &mut self.builders[builder];
        own.last_number += 1;
        own.waiting = None;
        let commit = self.commits.len().checked_sub(1);
        self.builds.push(SimBuild {
            builder,
            worker,
            number: own.last_number,
            commit,
            started: self.now,
            ending: None,
            trouble: None,
            overtime: Span(0),
            reason: Reason::Commit,
            summary: "",
        });
        self.builds.len() - 1
    }

    /// The forced requests that no build has been started for, with their places.
    pub fn waiting_requests(&self) -> impl Iterator<Item = (usize, &ForcedRequest)> {
        self.forced.iter().enumerate().filter(|(_, request)| request.build.is_none() && !request.is_collapsed)
    }

    /// Starts the build of a forced request now. Returns its place.
    pub fn start_requested(&mut self, request: usize, worker: usize) -> usize {
        let ForcedRequest { builder, commit, .. } = self.forced[request];
        let waiting = self.builders[builder].waiting;
        let build = self.start(builder, worker);
        self.builders[builder].waiting = waiting;
        self.builds[build].commit = Some(commit);
        self.builds[build].reason = Reason::Requested;
        self.forced[request].build = Some(build);
        build
    }

    /// Ends a build now: green, or as its trouble has it.
    pub fn finish(&mut self, build: usize, trouble: Option<Arc<Trouble>>) {
        let outcome = trouble.as_ref().map_or(Outcome::Success, |trouble| trouble.outcome);
        self.builds[build].ending = Some((self.now, outcome));
        self.builds[build].trouble = trouble;
    }

    pub fn wait(&mut self, span: Span) {
        self.now = self.now + span;
    }
}
