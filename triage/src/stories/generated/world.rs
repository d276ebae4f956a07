//! Plays events into a lab, and knows what really broke each build.

use std::{collections::VecDeque, sync::Arc};

use itertools::Itertools;

use super::events::{BUILDERS, Event, Line, Symptom, Target, WORKERS};
use crate::{
    Span,
    facts::{Build, BuildId, Commit, Head, Purpose, Worker},
    status::absences,
    stories::{FOLD, FULL_DISK, Lab, NO_HOST, Present, TIMED_OUT, failing, lab::symptoms},
};

const PLACES: [&str; WORKERS] = ["a", "b", "c", "d", "a@spare"];
const FILES: [&str; 2] = ["clang/lib/Lex/Lexer.cpp", "llvm/lib/IR/Value.cpp"];

pub struct TrueCommit {
    pub name: String,
    pub line: Line,
    /// The faults that are present, each with a bit for each builder that it breaks.
    pub faults: Vec<(usize, u8)>,
    pub reverted_by: Option<usize>,
    pub undoes: Option<usize>,
    files: Vec<String>,
}

pub struct Fault {
    pub culprit: usize,
    symptom: Symptom,
    builders: u8,
    /// What tells its error from others. A reland keeps it.
    number: usize,
}

/// How far a build got.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Reached {
    BrokenMachine,
    CompileError,
    Timeout,
    FailedTests,
    Pass,
}

/// A finished build of a commit on a watched branch.
pub struct TrueBuild {
    pub id: BuildId,
    pub builder: usize,
    pub commit: usize,
    pub reached: Reached,
    /// The faults that its log shows.
    pub shown: Vec<usize>,
    pub errors: Vec<String>,
}

#[derive(Default)]
pub struct World {
    pub lab: Lab,
    pub commits: Vec<TrueCommit>,
    pub faults: Vec<Fault>,
    pub builds: Vec<TrueBuild>,
    leaves_out_side_builds: bool,
    running: VecDeque<(Build, usize, usize)>,
    full_disks: Vec<usize>,
    hanging: Vec<usize>,
    has_an_outage: bool,
}

impl World {
    /// Begins with a pass on each worker and branch.
    pub fn new(leaves_out_side_builds: bool) -> Self {
        let mut world = Self { leaves_out_side_builds, ..Self::default() };
        world.lab.history.now = crate::Time(1_800_000_000);
        for line in [Line::Main, Line::Release] {
            world.play(Event::Harmless(line));
            for worker in 0..WORKERS {
                world.play(Event::Build { worker, target: Target::Head(line), flakes: false });
            }
        }
        world
    }

    pub fn play(&mut self, event: Event) {
        match event {
            Event::Harmless(line) => {
                self.land(line, vec![format!("bolt/lib/Pass{}.cpp", self.commits.len())], Commit::default(), |_| ())
            }
            Event::Bad { line, symptom, builders, touches_the_file } => {
                self.land_bad(line, symptom, builders, touches_the_file)
            }
            Event::Revert(back) => self.revert(self.commits.len().checked_sub(back + 1).filter(|place| *place > 1)),
            Event::RevertACulprit => self.revert(self.newest_fault().map(|fault| self.faults[fault].culprit)),
            Event::Reland => self.revert(self.commits.iter().rposition(|commit| commit.undoes.is_some())),
            Event::Fix { builders, mentions_it } => self.fix(builders, mentions_it),
            Event::Build { worker, target, flakes } => self.build(worker, target, flakes),
            Event::Start { worker } if self.is_free(worker) => {
                let commit = self.head(Line::Main);
                let build = self.lab.start(PLACES[worker], self.head_of(commit, Purpose::Scheduled));
                self.lab.history.put_build(build.clone());
                self.running.push_back((build, worker, commit));
            }
            Event::Start { .. } => {}
            Event::Finish => {
                if let Some((build, worker, commit)) = self.running.pop_front() {
                    self.finish(build, worker, commit, false);
                }
            }
            Event::FillDisk(worker) => self.full_disks.push(worker),
            Event::Hang(worker) => self.hanging.push(worker),
            Event::Outage => self.has_an_outage = true,
            Event::Disconnect(worker) if self.is_free(worker) => self.connect(worker, false),
            Event::Disconnect(_) => {}
            Event::Mend => {
                self.full_disks.clear();
                self.hanging.clear();
                self.has_an_outage = false;
                (0..WORKERS).for_each(|worker| self.connect(worker, true));
            }
            Event::WaitHours(hours) => _ = self.lab.wait(Span::hours(hours)),
        }
    }

    /// Judges as a poll does, and opens and closes the incidents of absent workers.
    pub fn poll(&mut self) {
        self.lab.judge();
        let mut changed = absences(&self.lab.history, &Present::of(&self.lab).statuses, &self.lab.incidents);
        for (incident, id) in
            changed.iter_mut().filter(|one| one.id.0 < 0).zip(1_000_000 + self.lab.incidents.all().count() as i64..)
        {
            incident.id.0 = id;
        }
        self.lab.incidents.extend(changed);
    }

    fn head(&self, line: Line) -> usize {
        self.commits.iter().rposition(|commit| commit.line == line).unwrap()
    }

    fn newest_fault(&self) -> Option<usize> {
        [Line::Main, Line::Release]
            .iter()
            .flat_map(|line| &self.commits[self.head(*line)].faults)
            .map(|(fault, _)| *fault)
            .max()
    }

    fn land(&mut self, line: Line, files: Vec<String>, message: Commit, change: impl FnOnce(&mut Vec<(usize, u8)>)) {
        let name = format!("c{}.", self.commits.len());
        let mut faults =
            self.commits.iter().rfind(|commit| commit.line == line).map(|head| head.faults.clone()).unwrap_or_default();
        change(&mut faults);
        let branch = if line == Line::Main { "main" } else { "release/1.x" };
        self.lab.land(Commit {
            revision: name.as_str().into(),
            branch: branch.into(),
            files: files.clone(),
            ..message
        });
        self.commits.push(TrueCommit { name, line, faults, reverted_by: None, undoes: None, files });
    }

    fn land_bad(&mut self, line: Line, symptom: Symptom, builders: u8, touches_the_file: bool) {
        let number = self.faults.len();
        // No log could tell a second cause of a timeout, or of one test's failure, from the first.
        let is_repeated =
            self.faults.iter().any(|fault| fault.symptom == symptom && self.commits[fault.culprit].line == line);
        if is_repeated && matches!(symptom, Symptom::Timeout | Symptom::FlakyTest) {
            return;
        }
        let file = match symptom {
            Symptom::Compile(file) if touches_the_file => FILES[file].to_owned(),
            Symptom::Test if touches_the_file => format!("lld/test/ELF/case{number}.s"),
            _ => format!("llvm/lib/Support/Helper{number}.cpp"),
        };
        self.faults.push(Fault { culprit: self.commits.len(), symptom, builders, number });
        self.land(line, vec![file], Commit::default(), |faults| faults.push((number, builders)));
    }

    /// Reverting a revert brings its fault back, as the new commit's.
    fn revert(&mut self, place: Option<usize>) {
        let Some(place) = place.filter(|place| self.commits[*place].reverted_by.is_none()) else { return };
        let TrueCommit { name, line, undoes, files, .. } = &self.commits[place];
        let is_a_fix = undoes.is_none()
            && self.commits[..place]
                .iter()
                .rfind(|earlier| earlier.line == *line)
                .is_some_and(|earlier| earlier.faults.iter().any(|fault| !self.commits[place].faults.contains(fault)));
        if is_a_fix {
            return;
        }
        let (line, files) = (*line, files.clone());
        let removed = self.faults.iter().position(|fault| fault.culprit == place);
        let relanded = self.faults.iter().find(|fault| Some(fault.culprit) == *undoes);
        let relanded = relanded.map(|fault| Fault { culprit: self.commits.len(), ..*fault });
        let is_reland = self.lab.history.commits.get(&name.as_str().into()).unwrap().is_revert();
        let title = if is_reland { "Reland a change" } else { "Revert a change" };
        let message = Commit { title: title.to_owned(), reverts: vec![name.clone()], ..Commit::default() };
        let added = relanded.as_ref().map(|fault| (self.faults.len(), fault.builders));
        self.faults.extend(relanded);
        self.land(line, files, message, |faults| {
            faults.retain(|(fault, _)| Some(*fault) != removed);
            faults.extend(added);
        });
        let revert = self.commits.len() - 1;
        self.commits[place].reverted_by = Some(revert);
        self.commits[revert].undoes = Some(place);
    }

    fn fix(&mut self, builders: u8, mentions_it: bool) {
        let Some(fault) = self.newest_fault() else { return };
        let culprit = &self.commits[self.faults[fault].culprit];
        let message =
            Commit { mentions: Vec::from_iter(mentions_it.then(|| culprit.name.clone())), ..Commit::default() };
        self.land(culprit.line, culprit.files.clone(), message, |faults| {
            faults.iter_mut().filter(|(one, _)| *one == fault).for_each(|(_, broken)| *broken &= !builders);
            faults.retain(|(_, broken)| broken % (1 << BUILDERS) != 0);
        });
    }

    fn worker(&self, worker: usize) -> Option<&Worker> {
        let name = PLACES[worker].rsplit('@').next()?;
        self.lab.history.workers.iter().find(|known| known.name == name)
    }

    fn is_free(&self, worker: usize) -> bool {
        self.worker(worker).is_none_or(|known| known.connected)
            && self.running.iter().all(|(_, busy, _)| *busy != worker)
    }

    fn connect(&mut self, worker: usize, connected: bool) {
        if let Some(known) = self.worker(worker).filter(|known| known.connected != connected) {
            self.lab.history.put_worker(Worker { connected, changed: Some(self.lab.history.now), ..known.clone() });
        }
    }

    fn head_of(&self, commit: usize, purpose: Purpose) -> Arc<Head> {
        let commit = self.lab.history.commits.at(commit + 1).unwrap();
        Arc::new(Head {
            revision: Some(commit.revision.clone()),
            branch: commit.branch.clone(),
            other_revision: None,
            purpose,
        })
    }

    fn build(&mut self, worker: usize, target: Target, flakes: bool) {
        if !self.is_free(worker) {
            return;
        }
        let (commit, purpose) = match target {
            Target::Head(line) => (self.head(line), Purpose::Scheduled),
            Target::Older(back) => {
                let on_main = self.commits.iter().positions(|commit| commit.line == Line::Main);
                (on_main.rev().nth(back).unwrap_or(0), Purpose::Forced)
            }
            Target::Side { is_forced, breaks } => return self.build_aside(worker, is_forced, breaks),
        };
        let build = self.lab.start(PLACES[worker], self.head_of(commit, purpose));
        self.finish(build, worker, commit, flakes);
    }

    fn build_aside(&mut self, worker: usize, is_forced: bool, breaks: bool) {
        let (branch, purpose) =
            if is_forced { ("main", Purpose::Forced) } else { ("refs/pull/7/merge", Purpose::Unmerged) };
        let head = Head { revision: Some("unmerged".into()), branch: branch.into(), other_revision: None, purpose };
        let mut build = self.lab.start(PLACES[worker], Arc::new(head));
        self.lab.wait(Span::minutes(3));
        let broken = breaks.then(|| symptoms("build", &compile_error(0, 0)));
        build.symptoms = self.machine_trouble(worker).map(|(step, log)| symptoms(step, log)).or(broken);
        if !self.leaves_out_side_builds {
            self.lab.finish(build);
        }
    }

    fn machine_trouble(&self, worker: usize) -> Option<(&'static str, &'static str)> {
        let full_disk = self.full_disks.contains(&worker).then_some(("checkout", FULL_DISK));
        self.has_an_outage.then_some(("checkout", NO_HOST)).or(full_disk)
    }

    fn finish(&mut self, mut build: Build, worker: usize, commit: usize, flakes: bool) {
        let builder = worker % BUILDERS;
        // Nor could one tell a breakage of a test from the flakes just before it, if those came twice running.
        let has_flaked =
            |earlier: &&TrueBuild| earlier.builder == builder && earlier.errors.iter().any(|error| error == FOLD);
        let has_passed_since = |flake: &TrueBuild| {
            let line = self.commits[flake.commit].line;
            let later = self
                .builds
                .iter()
                .filter(|later| later.builder == builder && later.commit >= flake.commit && later.id > flake.id);
            later.filter(|later| self.commits[later.commit].line == line).any(|later| later.reached == Reached::Pass)
        };
        let flakes = flakes && self.builds.iter().filter(has_flaked).all(has_passed_since);
        let present = self.commits[commit].faults.iter().filter(|(_, broken)| broken & 1 << builder != 0);
        let with = |test: &dyn Fn(Symptom) -> bool| {
            present.clone().map(|(fault, _)| *fault).filter(|fault| test(self.faults[*fault].symptom)).collect_vec()
        };
        let stopped_in = (0..FILES.len()).map(|file| (file, with(&|symptom| symptom == Symptom::Compile(file))));
        let stopped_in = stopped_in.into_iter().find(|(_, faults)| !faults.is_empty());
        let timeouts = with(&|symptom| symptom == Symptom::Timeout);
        let (reached, step, shown, errors) = if let Some((step, log)) = self.machine_trouble(worker) {
            (Reached::BrokenMachine, step, Vec::new(), vec![log.to_owned()])
        } else if let Some((file, faults)) = stopped_in {
            let errors = faults.iter().map(|fault| compile_error(file, self.faults[*fault].number)).collect();
            (Reached::CompileError, "build", faults, errors)
        } else if !timeouts.is_empty() || self.hanging.contains(&worker) {
            (Reached::Timeout, "test", timeouts, vec![TIMED_OUT.to_owned()])
        } else {
            let faults = with(&|_| true);
            let test = |fault: &usize| match self.faults[*fault] {
                Fault { symptom: Symptom::FlakyTest, .. } => FOLD.to_owned(),
                Fault { number, .. } => format!("lld :: ELF/case{number}.s"),
            };
            let tests = faults.iter().map(test).chain(flakes.then(|| FOLD.to_owned())).unique().collect_vec();
            (if tests.is_empty() { Reached::Pass } else { Reached::FailedTests }, "test", faults, tests)
        };
        let log = match reached {
            Reached::FailedTests => failing(&errors.iter().map(String::as_str).collect_vec()),
            _ => errors.join("\n"),
        };
        build.symptoms = (reached != Reached::Pass).then(|| symptoms(step, &log));
        self.builds.push(TrueBuild { id: build.id, builder, commit, reached, shown, errors });
        self.lab.wait(Span::minutes(3));
        self.lab.finish(build);
    }
}

fn compile_error(file: usize, number: usize) -> String {
    let name = char::from(b'g' + number as u8 % 20);
    format!(
        "/w/llvm-project/{}:{}:9: error: use of undeclared identifier 'name_{name}'",
        FILES[file],
        100 * (number + 1)
    )
}
