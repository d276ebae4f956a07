//! `fleetwatch explain`: one log, notice or build in, one verdict out, with no database.

mod display;
mod input;
mod remote;

use fleetwatch_triage::{
    Cause, Confidence, Doubt, Finding, Kind,
    cause::{Closeness, Layout, Named},
    logs::{LAST_LINES, Reading, RuleSet, SetAside},
    symptoms::{Nature, Symptom},
};
use itertools::Itertools;
use serde::Serialize;

pub use input::read;
pub use remote::explain_build;

#[derive(Debug, Serialize)]
pub struct Explanation {
    pub cause: Cause,
    pub kind: Kind,
    pub confidence: Confidence,
    pub evidence: Vec<String>,
    pub hint: Option<String>,
    /// Most telling first.
    pub findings: Vec<Finding>,
    /// Lines that a rule matched, and that were not taken for the cause.
    pub set_aside: Vec<SetAside>,
    /// Full revisions, likeliest first. Only a build's URL can give any.
    pub suspects: Vec<String>,
    /// Whether the evidence points at a changed path. `None` if none was given.
    pub implicates_change: Option<bool>,
}

/// What a log says on its own. Without history, nothing can be called a flake.
pub fn explain_log(reading: Reading, changed: &[String], rules: &RuleSet, layout: &Layout) -> Explanation {
    let symptoms = Symptom::all(&reading.findings.iter().collect_vec());
    let lead = symptoms.first().and_then(|lead| Some((lead.nature, lead.finding.as_ref()?)));
    let is_only_the_end = lead.is_some_and(|(_, finding)| finding.rule == LAST_LINES);
    let touched = touched(&reading.findings, changed, layout)
        .filter(|_| lead.is_some_and(|(_, finding)| !finding.kind.is_machine()));
    let (cause, confidence, why) = match lead.map(|(nature, finding)| (nature, finding.kind)) {
        None => (Cause::Unknown, Confidence::Low, "No rule recognises an error in this log."),
        Some((Nature::Machine | Nature::Exhaustion, _)) => {
            let (confidence, why) = lead.map_or((Confidence::Low, ""), |(_, trouble)| confidence_in(trouble));
            (Cause::Infra, confidence, why)
        }
        _ if touched.is_some() => (Cause::Commit, Confidence::High, ""),
        Some((Nature::Code, Kind::Compile | Kind::Link | Kind::Configure | Kind::Docs)) => {
            (Cause::Commit, Confidence::Medium, "Errors of this kind nearly always come from a change to the code.")
        }
        _ if is_only_the_end => {
            (Cause::Unknown, Confidence::Low, "No rule recognises an error in this log, so this is how it ends.")
        }
        Some((Nature::Opaque, _)) => {
            (Cause::Unknown, Confidence::Low, "The log shows where the build stopped, but not why.")
        }
        Some(_) => (
            Cause::Unknown,
            Confidence::Low,
            "A log alone cannot tell a flake from a commit. The build's URL brings in its history.",
        ),
    };
    let opening = lead.filter(|_| !is_only_the_end).map(|(_, finding)| {
        let subject =
            finding.test.as_ref().or(finding.file.as_ref()).map(|name| format!(" in {name}")).unwrap_or_default();
        let section = reading.section.as_ref().map(|section| format!(", in step {section}")).unwrap_or_default();
        format!("{}{subject}{section}, by rule {}.", finding.kind.label(), finding.rule)
    });
    let evidence = opening
        .into_iter()
        .chain(Some(why.to_owned()).filter(|why| !why.is_empty()))
        .chain(change_evidence(touched, changed));
    Explanation {
        cause,
        kind: lead.map_or(Kind::Other, |(_, finding)| finding.kind),
        confidence,
        evidence: evidence.collect(),
        hint: lead
            .filter(|_| cause == Cause::Infra)
            .and_then(|(_, finding)| rules.hint(&finding.rule))
            .map(str::to_owned),
        suspects: Vec::new(),
        implicates_change: (!changed.is_empty()).then_some(touched.is_some()),
        findings: reading.findings,
        set_aside: reading.set_aside,
    }
}

/// How sure a log alone can be that trouble with the machine failed the build, and why.
fn confidence_in(trouble: &Finding) -> (Confidence, &'static str) {
    match (trouble.doubt, trouble.kind) {
        (Some(Doubt::InTest), _) => {
            (Confidence::Medium, "A failed test reported it. It is a commit if other hosts began to fail so at once.")
        }
        (Some(Doubt::NotShownFatal), _) => (
            Confidence::Medium,
            "The build failed soon after, but nothing shows that this is why. A line that a pass prints too is not: see --baseline.",
        ),
        (None, Kind::Disk | Kind::Network | Kind::Checkout | Kind::WorkerLost | Kind::Device) => {
            (Confidence::High, "That is trouble with the machine, and it is what ended the build.")
        }
        (None, _) => (
            Confidence::Medium,
            "That ended the build, and is usually the machine. It is a commit if several workers began to fail so at once.",
        ),
    }
}

/// The changed path that is the file or test that a finding names, or its header.
fn touched<'c>(findings: &[Finding], changed: &'c [String], layout: &Layout) -> Option<&'c String> {
    let named = Named::new(&findings.iter().collect_vec(), layout);
    changed.iter().find(|path| named.closeness(path) >= Closeness::Twin)
}

fn change_evidence(touched: Option<&String>, changed: &[String]) -> Option<String> {
    match touched {
        Some(path) => Some(format!("The change touches {path}, which the failure names.")),
        None => (!changed.is_empty()).then(|| "The failure names none of the changed files.".to_owned()),
    }
}
