//! `fleetwatch explain`: one log, notice or build in, one verdict out, with no database.

mod display;
mod input;
mod remote;

use fleetwatch_triage::{
    Cause, Confidence, Doubt, Finding, Kind,
    cause::{Closeness, Factor, Layout, Named, PARAMETERS, decide, signals_of_a_log},
    logs::{LAST_LINES, Reading, RuleSet, SetAside},
    symptoms::{Signature, Symptom},
};
use itertools::Itertools;
use serde::Serialize;

pub use input::read;
pub use remote::explain_build;

use crate::views::factor_sentence;

/// The sentences about the finding and the change say these more exactly.
const SAID_BETTER: [Factor; 3] = [Factor::LogHintsAtMachine, Factor::LogShowsFailedTest, Factor::CommitsFit];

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
    let lead = symptoms.into_iter().next().unwrap_or(Symptom::opaque(Signature::Unread));
    let touched = touched(&reading.findings, changed, layout).filter(|_| !lead.kind.is_machine());
    let signals = signals_of_a_log(&lead, touched.is_some());
    let decision = decide(&signals, &PARAMETERS);

    let mut evidence = what_it_shows(lead.finding.as_ref(), reading.section.as_deref());
    let factors = decision.factors.iter().map(|weighed| weighed.factor).filter(|factor| !SAID_BETTER.contains(factor));
    evidence.extend(factors.map(|factor| factor_sentence(factor, &signals)));
    evidence.extend(change_evidence(touched, changed));
    let trouble = lead.finding.filter(|_| decision.cause == Cause::Infra);
    Explanation {
        cause: decision.cause,
        kind: lead.kind.under(decision.cause),
        confidence: decision.confidence,
        evidence,
        hint: trouble.and_then(|finding| rules.hint(&finding.rule)).map(str::to_owned),
        suspects: Vec::new(),
        implicates_change: (!changed.is_empty()).then_some(touched.is_some()),
        findings: reading.findings,
        set_aside: reading.set_aside,
    }
}

/// The leading finding in words, with any doubt about it.
fn what_it_shows(lead: Option<&Finding>, section: Option<&str>) -> Vec<String> {
    let Some(finding) = lead else { return vec!["No rule recognises an error in this log.".to_owned()] };
    if finding.rule == LAST_LINES {
        return vec!["No rule recognises an error in this log, so this is how it ends.".to_owned()];
    }
    let subject = finding.test.as_ref().or(finding.file.as_ref()).map(|name| format!(" in {name}")).unwrap_or_default();
    let section = section.map(|section| format!(", in step {section}")).unwrap_or_default();
    let mut sentences = vec![format!("{}{subject}{section}, by rule {}.", finding.kind.label(), finding.rule)];
    if let Some(doubt) = finding.doubt {
        sentences.push(doubt_sentence(doubt).to_owned());
    }
    sentences
}

fn doubt_sentence(doubt: Doubt) -> &'static str {
    match doubt {
        Doubt::InTest => "Only a failed test reported it.",
        Doubt::NotShownFatal => {
            "The build failed soon after, but nothing shows that this is why. A line that a pass prints too is not: see --baseline."
        }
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
