//! Corrections, withdrawals, and how first verdicts look in hindsight.

use super::*;
use crate::{
    Cause, Span,
    cause::{Correction, Factor, Reason},
    facts::{BuildId, BuilderId, Ending},
    incidents::{Closure, Hindsight::*},
};

fn correction(lab: &Lab, cause: Cause, culprit: Option<&str>) -> Option<Correction> {
    let signature = lab.newest_incident().signature.clone();
    Some(Correction { cause, culprit: culprit.map(Into::into), note: "seen to".into(), signature })
}

fn broken() -> Lab {
    let mut lab = Lab::of("a");
    lab.commit("A", &[LEXER]).commit("B", &["lld/ELF/Arch.cpp"]).fail("a", LEXER_ERROR);
    lab
}

#[test]
fn a_correction_leaves_no_evidence_against_it_and_can_be_taken_back() {
    let mut lab = broken();
    expect(lab.correct(correction(&broken(), Cause::Commit, Some("B"))), &["commit B on a"]);
    let verdict = &lab.newest_incident().verdict;
    assert!(matches!(verdict.reasons[..], [Reason::Corrected { .. }]) && verdict.candidates.len() == 1);
    expect(lab.correct(None), &["commit A on a"]);
    expect(lab.revert("A").fail("a", LEXER_ERROR), &["commit on a"]);
}

#[test]
fn a_corrected_signature_is_remembered() {
    let mut lab = Lab::of("a");
    lab.idle_commit().fail("a", &failing(&[FOLD]));
    let to_infra = correction(&lab, Cause::Infra, None);
    lab.correct(to_infra).idle_commit().pass("a").wait(Span::days(9)).idle_commit().fail("a", &failing(&[FOLD]));
    let verdict = &lab.newest_incident().verdict;
    assert!(verdict.overruled.is_none() && verdict.reasons.contains(&Reason::Factor(Factor::CorrectedToInfra)));
}

#[test]
fn an_incident_that_no_fact_supports_any_more_is_withdrawn() {
    let mut lab = broken();
    let build = lab.history.build_mut(BuilderId(0), BuildId(2)).unwrap();
    build.ending = build.ending.map(|ending| Ending { outcome: crate::Outcome::Success, ..ending });
    build.symptoms = None;
    let build = build.clone();
    expect(lab.judge_afresh(), &[]);
    assert!(lab.judgements.of(&build).is_none());
    assert_eq!(lab.incidents.all().next().unwrap().closure, Some(Closure::Withdrawn));
}

#[test]
fn only_proof_or_a_person_bears_a_first_verdict_out() {
    let to_infra = correction(&broken(), Cause::Infra, None);
    for (lab, expected) in [
        (broken().idle_commit().pass("a"), (Unconfirmed, Unconfirmed)),
        (broken().revert("A").pass("a"), (BorneOut, BorneOut)),
        (broken().revert("A").fail("a", LEXER_ERROR).revert("B").pass("a"), (BorneOut, Contradicted)),
        (broken().pass("a"), (Contradicted, Contradicted)),
        (broken().correct(to_infra), (Contradicted, Contradicted)),
    ] {
        let incident = lab.newest_incident();
        let first = incident.first.as_ref().unwrap();
        assert_eq!((first.cause_in_hindsight(incident), first.suspect_in_hindsight(incident).unwrap()), expected);
    }
}

#[test]
fn a_failure_that_panics_triage_is_set_aside_and_the_others_are_judged() {
    let mut lab = Lab::of("a b");
    lab.idle_commit().fail("b", FULL_DISK);
    std::sync::Arc::make_mut(&mut lab.history.workers).pop();
    // The kept judge has its verdict already, and panics on the incident's title.
    expect(lab.commit("A", &[LEXER]).fail("a", LEXER_ERROR), &["infra on b", "commit A on a"]);
    assert!(lab.judge.has_set_aside());
    // A new one panics on the verdict itself.
    assert_eq!(lab.judge_afresh().outcome(), ["unknown on b", "commit A on a"]);
    assert!(lab.incidents.all().any(|incident| incident.verdict.reasons == [Reason::SetAside]));
}
