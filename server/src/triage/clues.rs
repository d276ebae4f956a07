//! Boils one build's steps and findings down to its symptoms.

use fleetwatch_app::{Finding, Kind, Outcome};
use itertools::Itertools;

use super::{Signature, logs};
use crate::facts::{LogState, Report, Step};

/// A build that names this many failures probably has more than it names.
const MOST_SYMPTOMS: usize = 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Clues {
    /// How far the build got: its failed step's number, and the stage within that step.
    pub reached: (u32, Stage),
    pub step: String,
    /// Most telling first. Empty if the logs were gone.
    pub symptoms: Vec<Symptom>,
    /// Whether every test that failed is among the symptoms, so that any other one passed.
    pub lists_all_tests: bool,
    /// Whether Buildbot calls the build green although it tested nothing.
    pub untested: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Symptom {
    pub signature: Signature,
    pub kind: Kind,
    pub nature: Nature,
    pub finding: Option<Finding>,
    /// A test's most telling line of output.
    pub detail: Option<Finding>,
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

impl Clues {
    /// `None` for a pass that did its work.
    pub fn of(outcome: Outcome, report: &Report) -> Option<Self> {
        let untested = outcome.is_green();
        let step = match untested {
            true => Some(abandoned_at(report)?),
            false => report.steps.iter().find(|step| step.is_red()).or(report.steps.last()),
        };
        let section = report.logs.iter().find_map(|log| log.section.as_deref());
        let name = section.or(step.map(|step| step.name.as_str())).unwrap_or("unknown");
        let findings = report.logs.iter().flat_map(|log| &log.findings).collect_vec();
        let mut symptoms = Symptom::all(&findings);
        let stage = symptoms.first().and_then(Symptom::stage).or(Stage::named(name));
        let unexplained = symptoms.first().is_none_or(|first| first.nature == Nature::Opaque);
        let by_ending = match (outcome, stage) {
            (Outcome::Retry, _) => Some(Kind::WorkerLost),
            (_, Some(Stage::Checkout)) if symptoms.first().is_none_or(|first| !first.kind.is_machine()) => {
                Some(Kind::Checkout)
            }
            _ if !unexplained => None,
            (Outcome::Exception, _) | (_, Some(Stage::Setup)) => Some(Kind::Environment),
            _ => untested.then_some(Kind::Checkout),
        };
        if let Some(kind) = by_ending {
            let finding = findings.first().filter(|found| found.kind == kind || kind != Kind::WorkerLost);
            symptoms = vec![Symptom { finding: finding.copied().cloned(), ..Symptom::machine(kind) }];
        } else if symptoms.is_empty() && report.logs.iter().any(|log| log.state != LogState::Pruned) {
            symptoms.push(Symptom::step(name));
        }
        if stage == Some(Stage::Checkout) {
            // No commit makes its own checkout slow.
            symptoms.iter_mut().for_each(|symptom| symptom.nature = Nature::Machine);
        }
        Some(Self {
            reached: (step.map_or(0, |step| step.number), stage.unwrap_or(Stage::Build)),
            step: name.to_owned(),
            lists_all_tests: (1..MOST_SYMPTOMS).contains(&symptoms.len())
                && symptoms.iter().all(|symptom| symptom.nature == Nature::Test),
            symptoms,
            untested,
        })
    }
}

/// The step at which a green build gave up, if it did so for want of a checkout and did no work.
fn abandoned_at(report: &Report) -> Option<&Step> {
    let troubled = || super::short_passes::troubled_steps(&report.steps);
    let mut findings = report.logs.iter().flat_map(|log| &log.findings);
    let no_checkout = findings.any(|finding| finding.kind.is_machine() || finding.text.starts_with("fatal: "))
        || troubled().any(|step| Stage::named(&step.name) == Some(Stage::Checkout))
        || report.logs.iter().any(|log| log.state == LogState::Pruned);
    troubled().next().filter(|_| no_checkout)
}

impl Symptom {
    /// The separate things that went wrong according to ranked `findings`.
    pub fn all(findings: &[&Finding]) -> Vec<Self> {
        let symptoms = findings.iter().map(|finding| Self::of(finding, findings)).collect_vec();
        let is_specific = |symptom: &&Self| matches!(symptom.nature, Nature::Code | Nature::Test);
        let Some(lead) = symptoms.iter().find(|symptom| symptom.nature != Nature::Opaque).or(symptoms.first()) else {
            return Vec::new();
        };
        // A broken machine explains every other error, and only a located error is a breakage of its own.
        let others = symptoms.iter().filter(is_specific).filter(|other| match (lead.kind, lead.nature) {
            (Kind::Timeout, _) => other.nature == Nature::Test,
            (_, Nature::Code | Nature::Test) => {
                other.nature == Nature::Test || other.kind == lead.kind && other.signature.subject().is_some()
            }
            _ => false,
        });
        [lead].into_iter().chain(others).unique_by(|symptom| &symptom.signature).take(MOST_SYMPTOMS).cloned().collect()
    }

    fn of(finding: &Finding, all: &[&Finding]) -> Self {
        let nature = match finding.kind {
            _ if finding.test.is_some() => Nature::Test,
            Kind::Timeout | Kind::Memory => Nature::Exhaustion,
            kind if kind.is_machine() => Nature::Machine,
            Kind::Test => Nature::Test,
            _ if logs::is_vague(finding) => Nature::Opaque,
            _ => Nature::Code,
        };
        let detail = all.iter().find(|other| other.test.is_some() && other.test == finding.test && **other != finding);
        Self {
            signature: Signature::of(finding),
            kind: finding.kind,
            nature,
            finding: Some(finding.clone()),
            detail: detail.copied().cloned(),
        }
    }

    pub fn machine(kind: Kind) -> Self {
        Self { signature: Signature::Machine(kind), kind, nature: Nature::Machine, finding: None, detail: None }
    }

    pub fn step(name: &str) -> Self {
        Self {
            signature: Signature::step(name),
            kind: Kind::Other,
            nature: Nature::Opaque,
            finding: None,
            detail: None,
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
