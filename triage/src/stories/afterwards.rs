//! Corrections, withdrawals, and how first verdicts look in hindsight.

use std::sync::Arc;

use super::*;
use crate::{
    Cause, Span, Time,
    cause::{Correction, Factor, Reason},
    facts::{Build, BuildId, BuilderId, Ending},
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

/// A failure on `b` whose record has been damaged, and then a compile error on `a`.
fn after_damage(log: &str, damage: impl Fn(&mut Build)) -> Lab {
    let mut lab = Lab::of("a b");
    lab.idle_commit().fail("b", log);
    let failure = lab.history.builds().find(|build| build.failed()).unwrap().clone();
    damage(lab.history.build_mut(failure.builder, failure.id).unwrap());
    lab.judge_afresh().commit("A", &[LEXER]).fail("a", LEXER_ERROR);
    lab
}

#[test]
fn a_failure_whose_verdict_panics_is_set_aside_and_the_others_are_judged() {
    let lab = after_damage("/w/lld/ELF/Driver.cpp:3:9: error: expected ';' after expression", |build| {
        Arc::make_mut(build.symptoms.as_mut().unwrap()).all[0].tests = Some([].into());
    });
    expect(&lab, &["unknown on b", "commit A on a"]);
    assert!(lab.incidents.all().any(|incident| incident.verdict.reasons == [Reason::SetAside]));
}

#[test]
fn an_incident_that_panics_stays_as_it_was_and_the_others_are_judged() {
    let lab = after_damage(FULL_DISK, |build| build.ending.as_mut().unwrap().at = Time(i64::MAX));
    expect(&lab, &["infra on b", "commit A on a"]);
    assert!(lab.judge.has_set_aside());
}
