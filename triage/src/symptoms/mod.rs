//! Boils one build's steps and findings down to its symptoms.

pub mod short_passes;
mod signature;

pub use signature::{Signature, is_the_same_error, source_name, unqualified, without_particulars};

use std::sync::Arc;

use itertools::Itertools;

use crate::{
    Finding, Kind, Outcome,
    cause::parameters::MANY_TESTS,
    facts::{ChildBuild, Log, LogState, Report, Step},
    logs,
};

/// No more separate errors than this are followed in one build.
const MOST_SYMPTOMS: usize = MANY_TESTS + 2;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Symptoms {
    pub reached: Reached,
    pub step: String,
    /// Most telling first. Empty if the logs were gone.
    pub all: Vec<Symptom>,
    /// Whether every test that failed is among the symptoms, so that any other one passed.
    pub lists_all_tests: bool,
    /// Whether Buildbot calls the build green although it tested nothing.
    pub untested: bool,
    /// Why the logs could not be fetched.
    pub unreadable: Option<String>,
    pub failed_children: Vec<ChildBuild>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Symptom {
    pub signature: Signature,
    pub kind: Kind,
    pub nature: Nature,
    pub finding: Option<Finding>,
    /// A test's most telling line of output.
    pub detail: Option<Finding>,
    /// The names, in order, if it stands for many tests.
    pub tests: Option<Arc<[Arc<str>]>>,
    /// For a compile error, the file's other errors. `None` unless the log shows them all.
    pub other_errors: Option<Box<[Finding]>>,
}

/// How far a build got: its failed step's number, and the stage within that step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Reached {
    pub step: u32,
    pub stage: Stage,
}

/// What the log alone says about the cause.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nature {
    /// The machine or its surroundings.
    Machine,
    /// Time or memory ran out, which a weak machine and a costly commit both cause.
    Exhaustion,
    /// An error in the code, outside any test.
    Code,
    Test,
    /// Something failed, and the log does not say what.
    Opaque,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Checkout,
    Setup,
    Configure,
    Build,
    Test,
}

impl Symptoms {
    /// `None` for a pass that did its work.
    pub fn of(outcome: Outcome, report: &Report) -> Option<Self> {
        if outcome == Outcome::Skipped {
            return None;
        }
        let untested = outcome.is_green();
        let step = if untested {
            Some(abandoned_at(report)?)
        } else {
            failing_steps(&report.steps).next().or(report.steps.last())
        };
        let section = report.logs.iter().find_map(|log| log.section.as_deref());
        let name = section.or(step.map(|step| step.name.as_str())).unwrap_or("unknown");
        let findings = report.findings().collect_vec();
        let mut symptoms = Symptom::in_logs(&report.logs, &findings);
        // How a log ends is worth showing, but varies too much to tell one failure from another.
        if let Some(first) = symptoms.first_mut()
            && first.finding.as_ref().is_some_and(|finding| finding.rule == logs::LAST_LINES)
        {
            first.signature = Signature::step(name);
        }
        let stage = symptoms.first().and_then(Symptom::stage).or(Stage::named(name));
        let unexplained = symptoms.first().is_none_or(|first| first.nature == Nature::Opaque);
        let by_ending = match (outcome, stage) {
            (Outcome::Retry, _) => Some(Kind::WorkerLost),
            (_, Some(Stage::Checkout)) if symptoms.first().is_none_or(|first| !first.kind.is_machine()) => {
                Some(Kind::Checkout)
            }
            _ if !unexplained => None,
            _ if report.unreadable.is_some() => None,
            (Outcome::Exception, _) | (_, Some(Stage::Setup)) => Some(Kind::Environment),
            _ => untested.then_some(Kind::Checkout),
        };
        if !report.failed_children.is_empty() {
            symptoms = vec![Symptom::opaque(Signature::FailedChild)];
        } else if let Some(kind) = by_ending {
            let finding = findings.first().filter(|found| found.kind == kind || kind != Kind::WorkerLost);
            symptoms = vec![Symptom { finding: finding.copied().cloned(), ..Symptom::machine(kind) }];
        } else if report.unreadable.is_some() {
            symptoms.push(Symptom::opaque(Signature::Unreadable));
        } else if symptoms.is_empty() && report.logs.iter().any(|log| log.state != LogState::Pruned) {
            symptoms.push(Symptom::opaque(Signature::step(name)));
        }
        if stage == Some(Stage::Checkout) {
            // No commit makes its own checkout slow.
            for symptom in symptoms.iter_mut() {
                symptom.nature = Nature::Machine;
            }
        }
        // Thousands of these are held, and most have one symptom in room for four.
        symptoms.shrink_to_fit();
        Some(Self {
            reached: Reached { step: step.map_or(0, |step| step.number), stage: stage.unwrap_or(Stage::Build) },
            step: name.to_owned(),
            lists_all_tests: !symptoms.is_empty()
                && report.logs.iter().all(|log| log.state != LogState::Cut)
                && symptoms.iter().all(|symptom| symptom.nature == Nature::Test),
            all: symptoms,
            untested,
            unreadable: report.unreadable.clone(),
            failed_children: report.failed_children.clone(),
        })
    }

    pub fn has_several_errors(&self) -> bool {
        self.all.iter().flat_map(Symptom::errors).nth(1).is_some()
    }
}

/// The red steps that failed the build. Tidying up that the build went on past is not among them.
pub fn failing_steps(steps: &[Step]) -> impl Iterator<Item = &Step> {
    let red = steps.iter().filter(|step| step.is_red() && !step.tolerated);
    let is_setup = |step: &&Step| Stage::named(&step.name) == Some(Stage::Setup);
    let did_work = !red.clone().all(|step| is_setup(&step));
    red.skip_while(move |step| did_work && is_setup(step))
}

/// The step at which a green build gave up, if it did so for want of a checkout and did no work.
fn abandoned_at(report: &Report) -> Option<&Step> {
    let troubled = || short_passes::troubled_steps(&report.steps);
    let mut findings = report.logs.iter().flat_map(|log| &log.findings);
    let no_checkout = findings.any(|finding| finding.kind.is_machine() || finding.text.starts_with("fatal: "))
        || troubled().any(|step| Stage::named(&step.name) == Some(Stage::Checkout))
        || report.logs.iter().any(|log| log.state == LogState::Pruned);
    troubled().next().filter(|_| no_checkout)
}

impl Symptom {
    /// Whether any good compile shows it gone.
    pub fn is_of_compiling(&self) -> bool {
        matches!(self.kind, Kind::Configure | Kind::Compile | Kind::Link)
    }

    /// The compile errors that it stands for.
    pub fn errors(&self) -> impl Iterator<Item = &Finding> {
        self.finding.iter().chain(self.other_errors.iter().flatten())
    }

    pub fn has_a_new_error_since(&self, earlier: &Self) -> bool {
        let is_new = |error: &Finding| !earlier.errors().any(|old| is_the_same_error(old, error));
        self.kind == Kind::Compile && earlier.finding.is_some() && self.errors().any(is_new)
    }

    /// The separate things that went wrong according to ranked `findings`.
    pub fn all(findings: &[&Finding]) -> Vec<Self> {
        let symptoms = findings.iter().map(|finding| Self::of(finding, findings)).collect_vec();
        let Some(lead) = symptoms.iter().find(|symptom| symptom.nature != Nature::Opaque).or(symptoms.first()) else {
            return Vec::new();
        };
        // A broken machine explains every other error, and only a located error is a breakage of its own.
        let others = symptoms.iter().filter(|other| match (lead.nature, other.nature) {
            (Nature::Code | Nature::Test, Nature::Test) => true,
            (Nature::Code, Nature::Code) => other.kind == lead.kind && other.signature.subject().is_some(),
            (Nature::Test, Nature::Exhaustion) => other.kind == Kind::Timeout,
            _ => false,
        });
        [lead].into_iter().chain(others).unique_by(|symptom| &symptom.signature).take(MOST_SYMPTOMS).cloned().collect()
    }

    /// Like [`Self::all`], but many failed tests are one symptom.
    pub fn in_logs<'l>(logs: impl IntoIterator<Item = &'l Log>, findings: &[&'l Finding]) -> Vec<Self> {
        let mut symptoms = Self::all(findings);
        let found = findings.iter().filter_map(|finding| finding.test.as_deref());
        let listed = logs.into_iter().flat_map(|log| &log.failed_tests).map(String::as_str);
        let tests = listed.chain(found).sorted().dedup().collect_vec();
        if tests.len() > MANY_TESTS && symptoms.first().is_some_and(|lead| lead.nature == Nature::Test) {
            let tests = Some(tests.into_iter().map(Arc::from).collect());
            let many = Self { signature: Signature::ManyTests(0), tests, ..symptoms[0].clone() };
            symptoms.retain(|symptom| symptom.nature != Nature::Test);
            symptoms.insert(0, many);
        }
        symptoms
    }

    /// A test that is known only from a list, in the log that `like` is from.
    pub fn listed_test(name: &str, like: &Self) -> Self {
        let line = like.finding.as_ref().map_or(0, |finding| finding.line);
        let finding = Finding { test: Some(name.to_owned()), ..Finding::new("lit-summary", Kind::Test, line, name) };
        Self::of(&finding, &[])
    }

    /// The test that failed, by the name that its builder gives it.
    pub fn test(&self) -> Option<&str> {
        self.finding.as_ref().filter(|_| self.nature == Nature::Test)?.test.as_deref()
    }

    /// The lit suite of the test that failed.
    pub fn suite(&self) -> Option<&str> {
        Some(self.test()?.split_once(" :: ")?.0)
    }

    fn of(finding: &Finding, all: &[&Finding]) -> Self {
        let nature = match finding.kind {
            Kind::Timeout | Kind::Memory => Nature::Exhaustion,
            kind if kind.is_machine() => Nature::Machine,
            Kind::Test => Nature::Test,
            _ if finding.test.is_some() => Nature::Test,
            _ if logs::is_vague(finding) => Nature::Opaque,
            _ => Nature::Code,
        };
        let detail = all.iter().find(|other| {
            other.test.is_some()
                && other.test == finding.test
                && other.line != finding.line
                && !other.rule.starts_with("lit-")
        });
        Self {
            other_errors: other_errors(finding, all),
            signature: Signature::of(finding),
            kind: finding.kind,
            nature,
            finding: Some(finding.clone()),
            detail: detail.copied().cloned(),
            tests: None,
        }
    }

    pub fn machine(kind: Kind) -> Self {
        Self { kind, nature: Nature::Machine, ..Self::opaque(Signature::Machine(kind)) }
    }

    pub fn opaque(signature: Signature) -> Self {
        Self {
            signature,
            kind: Kind::Other,
            nature: Nature::Opaque,
            finding: None,
            detail: None,
            tests: None,
            other_errors: None,
        }
    }

    fn stage(&self) -> Option<Stage> {
        match (self.nature, self.kind) {
            (Nature::Test, _) => Some(Stage::Test),
            (_, Kind::Configure) => Some(Stage::Configure),
            (_, Kind::Compile | Kind::Link | Kind::Docs) => Some(Stage::Build),
            _ => None,
        }
    }
}

/// A compiler reports every error in a file, unless one is fatal.
fn other_errors(finding: &Finding, all: &[&Finding]) -> Option<Box<[Finding]>> {
    if finding.kind != Kind::Compile || finding.test.is_some() || finding.file.is_none() {
        return None;
    }
    let errors = all.iter().copied().filter(|other| other.kind == Kind::Compile).collect_vec();
    if errors.len() >= logs::MOST_PER_RULE || errors.iter().any(|error| error.text.contains("fatal error")) {
        return None;
    }
    Some(errors.into_iter().filter(|other| other.file == finding.file && *other != finding).cloned().collect())
}

impl Stage {
    /// Guesses from a step's name. The first word that tells decides, but a test anywhere beats a build.
    pub fn named(step: &str) -> Option<Self> {
        let step = step.to_lowercase();
        let stages = step.split(|letter: char| !letter.is_alphabetic()).filter_map(|word| match word {
            "checkout" | "update" | "git" | "github" | "clone" | "fetch" | "svn" | "hg" => Some(Self::Checkout),
            "clean" | "cleanup" | "clobber" | "preparation" | "prepare" | "setup" | "setproperty" | "rmdir"
            | "mkdir" | "download" | "upload" | "venv" => Some(Self::Setup),
            "cmake" | "configure" => Some(Self::Configure),
            "build" | "compile" | "make" | "ninja" | "install" | "docs" => Some(Self::Build),
            "test" | "tests" | "check" | "checks" | "lit" => Some(Self::Test),
            _ => None,
        });
        stages.reduce(|first, later| if first == Self::Build && later == Self::Test { later } else { first })
    }
}
