//! A small fleet whose history is written a line at a time, and judged after each build.

use std::{
    cell::RefCell,
    collections::HashMap,
    sync::{Arc, LazyLock},
};

use itertools::Itertools;

use crate::{
    IncidentId, Outcome, Span, Time,
    cause::{Context, Correction, Corrections, Layout},
    facts::*,
    incidents::{Incident, Incidents, Inputs, Judge, Judgements},
    logs::{LogReader, RuleSet},
    symptoms::Symptoms,
};

static RULES: LazyLock<RuleSet> = LazyLock::new(RuleSet::default);

/// Builders are named by a letter. `a` runs on a worker of its own, and `a@x` on worker `x`.
#[derive(Default)]
pub struct Lab {
    pub history: History,
    pub judgements: Judgements,
    pub incidents: Incidents,
    /// What builds fetch from a second repository.
    pub other_revision: Option<Revision>,
    pub step: &'static str,
    corrections: Corrections,
    pub layout: Layout,
    pub judge: Judge,
    last_incident: i64,
    last_build: u32,
}

impl Lab {
    /// Begins with a pass on each of `builders`.
    pub fn of(builders: &str) -> Self {
        let mut lab = Self { step: "build", ..Self::default() };
        lab.history.now = Time(1_800_000_000);
        lab.idle_commit().idle_commit().pass(builders);
        lab
    }

    /// A commit's name is its revision, and the first word of its `title`.
    pub fn commit(&mut self, title: &str, files: &[&str]) -> &mut Self {
        let files = files.iter().map(|file| (*file).to_owned()).collect();
        let (name, title) = title.split_once(' ').unwrap_or((title, ""));
        self.land(Commit { revision: name.into(), title: title.to_owned(), files, ..Commit::default() })
    }

    pub fn idle_commit(&mut self) -> &mut Self {
        let number = self.history.commits.all().len();
        self.commit(&format!("idle{number}."), &[&format!("bolt/lib/Passes/Pass{number}.cpp")])
    }

    pub fn revert(&mut self, name: &str) -> &mut Self {
        let files = self.history.commits.get(&name.into()).unwrap().files.clone();
        let revision = format!("revert-{name}").as_str().into();
        self.land(Commit { revision, files, reverts: vec![name.to_owned()], ..Commit::default() })
    }

    pub fn land(&mut self, commit: Commit) -> &mut Self {
        self.wait(Span::minutes(1));
        let id = CommitId(self.history.commits.all().len() as i64);
        let branch = if commit.branch.is_empty() { "main".into() } else { commit.branch };
        Arc::make_mut(&mut self.history.commits).extend([Commit { id, branch, seen: self.history.now, ..commit }]);
        self
    }

    pub fn wait(&mut self, span: Span) -> &mut Self {
        self.history.now = self.history.now + span;
        self
    }

    pub fn pass(&mut self, builders: &str) -> &mut Self {
        self.build(builders, None, None)
    }

    pub fn fail(&mut self, builders: &str, log: &str) -> &mut Self {
        self.build(builders, Some(log), None)
    }

    pub fn build(&mut self, builders: &str, log: Option<&str>, at: Option<&str>) -> &mut Self {
        let newest = self.history.commits.all().iter().rfind(|commit| commit.branch.as_str() == "main").unwrap();
        let revision = at.map_or(newest.revision.clone(), Revision::from);
        let head = Arc::new(Head {
            revision: Some(revision),
            branch: "main".into(),
            other_revision: self.other_revision.clone(),
            ..Head::default()
        });
        for place in builders.split(' ') {
            let mut build = self.start(place, head.clone());
            self.wait(Span::minutes(3));
            build.symptoms = log.map(|log| symptoms(self.step, log));
            self.finish(build);
        }
        self
    }

    /// As a person or fleetwatch does through the force form.
    pub fn force(&mut self, place: &str, at: &str, log: Option<&str>) -> &mut Self {
        let head =
            Head { revision: Some(at.into()), branch: "main".into(), purpose: Purpose::Forced, ..Head::default() };
        let mut build = self.start(place, Arc::new(head));
        self.wait(Span::minutes(3));
        build.symptoms = log.map(|log| symptoms(self.step, log));
        self.finish(build);
        self
    }

    /// A build that begins now on a builder such as `a` or `a@x`, and is not in the history yet.
    pub fn start(&mut self, place: &str, head: Arc<Head>) -> Build {
        let (builder, worker) = place.split_once('@').unwrap_or((place, place));
        let builder = self.builder(builder);
        self.last_build += 1;
        Build {
            id: BuildId(self.last_build.into()),
            builder,
            number: self.last_build,
            worker: Some(self.worker(worker, builder)),
            started: self.history.now,
            ending: None,
            head,
            branch: None,
            is_of_an_older_commit: false,
            inspected: false,
            compiled: false,
            symptoms: None,
        }
    }

    /// Ends a build now, as a failure if it has symptoms.
    pub fn finish(&mut self, build: Build) {
        let outcome = if build.symptoms.is_some() { Outcome::Failure } else { Outcome::Success };
        let ending = Some(Ending { at: self.history.now, outcome });
        self.history.put_build(Build { ending, inspected: build.symptoms.is_some(), ..build });
        self.judge();
    }

    /// Corrects the newest build, or with `None` takes every correction back.
    pub fn correct(&mut self, correction: Option<Correction>) -> &mut Self {
        let build = self.history.builds().filter(|build| build.failed()).max_by_key(|build| build.id).unwrap();
        match correction {
            Some(correction) => self.corrections.add(build.id, build.builder, build.latest_event(), correction),
            None => self.corrections = Corrections::default(),
        }
        self.judge_afresh()
    }

    pub fn judge_afresh(&mut self) -> &mut Self {
        self.judge = Judge::default();
        self.judge();
        self
    }

    pub fn newest_incident(&self) -> &Incident {
        self.incidents.all().rfind(|incident| incident.stands()).unwrap()
    }

    /// Each incident as `cause [suspect] on builders[, over]`, in the order that they opened.
    pub fn outcome(&self) -> Vec<String> {
        let line = |incident: &Incident| {
            let suspect = incident.verdict.suspects.first().map(|name| format!(" {name}")).unwrap_or_default();
            let builders = incident.builders.iter().map(|hit| self.history.builder_name(hit.builder));
            let ending = if incident.is_open() { "" } else { ", over" };
            format!("{}{suspect} on {}{ending}", incident.verdict.cause, builders.sorted().join(" "))
        };
        let standing = self.incidents.all().filter(|incident| incident.stands());
        standing.map(|incident| (incident.opened, line(incident))).sorted().map(|(_, line)| line).collect()
    }

    pub fn judge(&mut self) {
        let mut changes = self.judge.judge(&Inputs {
            context: Context { history: &self.history, layout: &self.layout, corrections: &self.corrections },
            judgements: &self.judgements,
            incidents: &self.incidents,
            period: Time(0)..Time::END,
            is_caught_up: true,
        });
        self.last_incident = changes.number(IncidentId(self.last_incident)).0;
        for (build, judgement) in changes.judgements {
            self.judgements.put(&build, judgement);
        }
        self.incidents.extend(changes.incidents);
    }

    fn builder(&mut self, name: &str) -> BuilderId {
        let known = self.history.tracks.iter().position(|track| track.builder.name == name);
        let id = BuilderId(known.unwrap_or(self.history.tracks.len()) as u32);
        if known.is_none() {
            let projects = ["llvm", "clang", "lld", "offload", "bolt"].map(str::to_owned).into();
            self.history.put_builder(Builder { id, name: name.to_owned(), projects, ..Builder::default() });
        }
        id
    }

    fn worker(&mut self, name: &str, builder: BuilderId) -> WorkerId {
        let known = self.history.workers.iter().find(|worker| worker.name == name).cloned();
        let id = WorkerId(self.history.workers.len() as u32);
        let mut worker = known.unwrap_or(Worker { id, name: name.to_owned(), connected: true, ..Worker::default() });
        let id = worker.id;
        if !worker.builders.contains(&builder) {
            worker.builders.push(builder);
            self.history.put_worker(worker);
        }
        id
    }
}

/// What a build shows if `step` fails with `log`. Generated histories ask for the same ones again and again.
pub fn symptoms(step: &'static str, log: &str) -> Arc<Symptoms> {
    thread_local!(static KNOWN: RefCell<HashMap<(&'static str, String), Arc<Symptoms>>> = RefCell::default());
    let read = || Arc::new(Symptoms::of(Outcome::Failure, &report(step, log)).unwrap());
    KNOWN.with_borrow_mut(|known| known.entry((step, log.to_owned())).or_insert_with(read).clone())
}

fn report(step: &str, log: &str) -> Report {
    let mut reader = LogReader::new(&RULES, Default::default());
    reader.feed(log.as_bytes());
    let reading = reader.finish();
    let number = ["checkout", "build", "test"].iter().position(|name| *name == step).unwrap() as u32;
    let step = Step { number, name: step.into(), outcome: Some(Outcome::Failure), duration: None, tolerated: false };
    let log = Log {
        step: number,
        name: "stdio".into(),
        slug: "stdio".into(),
        lines: log.lines().count() as u64,
        state: LogState::Whole,
        section: None,
        section_lines: [0; 2],
        findings: reading.findings,
        failed_tests: reading.more_tests,
        usual: Vec::new(),
    };
    Report { steps: vec![step], logs: vec![log], ..Report::default() }
}

/// What lit prints when `tests` fail, each with `output`.
pub fn lit<S: AsRef<str>>(tests: &[S], output: &str) -> String {
    let stars = "*".repeat(20);
    let each = tests
        .iter()
        .map(AsRef::as_ref)
        .map(|test| format!("FAIL: {test} (1 of 9)\n{stars} TEST '{test}' FAILED {stars}\n{output}\n{stars}\n"));
    let listed = tests.iter().map(|test| format!("  {}\n", test.as_ref())).join("");
    format!("{}{stars}\nFailed Tests ({}):\n{listed}\n", each.collect::<String>(), tests.len())
}
