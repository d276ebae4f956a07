//! Puts triage's reasons into words.

use fleetwatch_triage::{
    Cause,
    cause::{Factor, Feature, Reason, Signals, Start, Tie, Verdict, WhatIf, parameters::MANY},
    text::{count, list},
};

/// A verdict's evidence, in whole sentences.
pub fn evidence(verdict: &Verdict) -> Vec<String> {
    verdict.reasons.iter().flat_map(|reason| sentences(reason, verdict)).collect()
}

fn sentences(reason: &Reason, verdict: &Verdict) -> Vec<String> {
    vec![match reason {
        Reason::Finding { kind, step, rule } => format!("{} in step {step}, by rule {rule}.", kind.label()),
        Reason::NoRuleFits { step } => {
            format!("Step {step} failed, and no rule recognises an error. This is how its log ends.")
        }
        Reason::LogIsGone { step } => format!("Step {step} failed, and its log is empty or Buildbot no longer has it."),
        Reason::NotReadYet => "Its logs have not been read yet.".to_owned(),
        Reason::Unreadable { why } => format!("Its logs cannot be read ({why}), so the cause is not known."),
        Reason::WorkerLost { worker } => format!("The master lost {worker} in mid-build, and queued the build again."),
        Reason::Untested { step } => {
            format!("Buildbot shows it green, but it gave up in step {step} and tested nothing.")
        }
        Reason::SideBuild => "It is not a build of a watched branch, so it is judged by its own log alone.".to_owned(),
        Reason::FailedChild { builder, number } => {
            format!("It triggered build {number} on {builder}, and failed because that build did.")
        }
        Reason::Factor(factor) => {
            return verdict.signals.iter().map(|signals| factor_sentence(*factor, signals)).collect();
        }
        Reason::Undecided => "What is known so far fits more than one cause.".to_owned(),
        Reason::SetAside => {
            "A fault in fleetwatch kept it from judging this failure. Its own log says more.".to_owned()
        }
        Reason::Range => return range_sentences(verdict),
        Reason::FlakySince { commit, one_in } => {
            format!(
                "Flaky since {commit} or a little earlier: it fails about one build in {one_in}, and never did before."
            )
        }
        Reason::RevertedInVain { commit, revert } => format!(
            "Still red after {revert} reverted {commit}, so that commit is not the cause, or it left something stale behind."
        ),
        Reason::AlreadyRed => "This failure is new: the builder was already red for another reason.".to_owned(),
        Reason::StillRedAfter { fix } => {
            format!("Still red after {fix}, which mended other builders: its build directory may be stale.")
        }
        Reason::WaitingFor { fix } => format!("Fixed by {fix}; waiting for the next build."),
        Reason::Corrected { note, culprit } => {
            let culprit = culprit.as_ref().map(|culprit| format!(" {culprit}")).unwrap_or_default();
            format!("A person set the cause to {}{culprit}{}", verdict.cause, quoted(note))
        }
        Reason::Said(sentence) => sentence.clone(),
    }]
}

/// The end of a sentence that a person's note may follow.
fn quoted(note: &str) -> String {
    if note.is_empty() { ".".to_owned() } else { format!(": {note}") }
}

fn range_sentences(verdict: &Verdict) -> Vec<String> {
    let size = verdict.range.as_ref().map_or(0, |range| range.count);
    let Some(named) = verdict.candidates.first().filter(|_| !verdict.suspects.is_empty()) else {
        return vec![match size {
            1 => "It began at one commit, but too little ties the failure to that commit to name it.".to_owned(),
            _ => format!("It began within {}, and nothing singles one out.", count(size, "commit")),
        }];
    };
    let revision = &named.revision;
    let opening = match size {
        1 => format!("{revision} is the only commit between the last good build and the first bad one."),
        _ => format!("It began within {}, of which {revision} fits best.", count(size, "commit")),
    };
    let ties = named.ties.iter().filter(|tie| tie.is_against_the_commit()).take(2);
    [opening].into_iter().chain(ties.map(|tie| format!("{revision} {}.", tie_phrase(tie)))).collect()
}

pub fn factor_sentence(factor: Factor, signals: &Signals) -> String {
    let Signals { failures, builders, workers, worker, .. } = signals;
    let failed_builds =
        if *failures >= builders + MANY { format!("{failures} or more builds") } else { count(*failures, "build") };
    let sentence = match factor {
        Factor::LogShowsMachine if worker.is_empty() && *workers == 1 => {
            "The log shows trouble with the machine".into()
        }
        Factor::LogShowsMachine if *workers == 1 => format!("The log shows trouble with the machine, {worker}"),
        Factor::LogShowsMachine => "The logs show trouble with the machines".into(),
        Factor::LogHintsAtMachine => "The log shows trouble with the machine, but not that this ended the build".into(),
        Factor::LogSoundsLikeMachine => "The error is worded like trouble with the machine".into(),
        Factor::LogShowsDevice => "The log shows trouble with a GPU or a board".into(),
        Factor::LogShowsExhaustion => "Time or memory ran out, which is more often the machine than a commit".into(),
        Factor::LogShowsBuildError => "Errors of this kind nearly always come from a change to the code".into(),
        Factor::LogShowsFailedTest => "A test failed, and the log shows nothing wrong with the machine".into(),
        Factor::LogShowsManyTests => "Many tests began to fail together".into(),
        Factor::LogIsVague => "The log does not say what went wrong".into(),
        Factor::InHostToolchain => "The error is in the machine's own compiler or system headers".into(),
        Factor::NoCommitCould => "A change to the code cannot cause this kind of error in this step".into(),

        Factor::Outage => format!("{workers} workers failed this way at the same time, so it is one outage"),
        Factor::SeveralWorkers if *builders == 1 => format!("Fails on {workers} of this builder's workers"),
        Factor::SeveralWorkers | Factor::SameTroubleAtOneCommit | Factor::DevicesAtOneCommit => {
            format!("Also fails on {} since the same commit", count(workers - 1, "other worker"))
        }
        Factor::FailsAgain | Factor::KeepsFailing => format!("It has failed the same way in {failed_builds}"),
        Factor::HasCompany => "Other new failures began in the same build".into(),
        Factor::StartUnknown => "It was already failing in the oldest build held, so its start is not known".into(),
        Factor::StartsScattered => format!("It has happened on {worker} in {failed_builds}"),
        Factor::KeepsToOneWorker if *builders > 1 => format!("{builders} builders fail this way, all on {worker}"),
        Factor::KeepsToOneWorker => format!("It has failed on only one worker, {worker}"),
        Factor::StaysOnOneMachine => {
            format!("It has failed in {failed_builds}, only ever on {worker}, and nothing ties it to a commit")
        }
        Factor::SiblingsPass => {
            format!("Passes on {} at the same or later commits", list(&signals.passing_siblings, 3))
        }
        Factor::SameRevisionPassed => {
            let number = signals.same_revision_passed.unwrap_or_default();
            format!("Build {number} of the same revision did not fail this way")
        }
        Factor::OlderCommitPasses => {
            "The same worker has since built an older commit, and did not fail this way".into()
        }
        Factor::LastGoodCommitFails => "The last good commit was built again, and now fails in the same way".into(),
        Factor::MayFailElsewhere => "It is a commit if several workers began to fail so at once".into(),
        Factor::MayBeKnownFlake => {
            "A log alone cannot tell a flake from a commit. The build's URL brings in its history".into()
        }

        Factor::KnownFlake if signals.earlier_flakes == 0 => "It came and went again later".into(),
        Factor::KnownFlake => format!(
            "It came and went {} in the week before, on {}",
            count(signals.earlier_flakes, "time"),
            count(signals.flaky_builders, "builder")
        ),
        Factor::FlakyBuilder => "Other tests have come and gone on this builder in the week before".into(),
        Factor::FlakySinceAChange => "The test had always passed, and began to flake when it was changed".into(),
        Factor::BeyondChance => "It also flakes, but here it fails too often for that to be chance".into(),
        Factor::SeenElsewhere => "It also shows at other times or on other workers".into(),
        Factor::CorrectedToInfra | Factor::CorrectedToCommit | Factor::CorrectedToFlaky => {
            let (cause, note) = signals.corrected_before.clone().unwrap_or((Cause::Unknown, String::new()));
            return format!("When this happened before, a person set its cause to {cause}{}", quoted(&note));
        }

        Factor::CommitsFit => "A commit in range changes what fails, or code near it".into(),
        Factor::CommitsDoNotFit if signals.start == Start::OneRange => "No commit in range is near what fails".into(),
        Factor::CommitsDoNotFit => "No commit at any of its starts is near what fails".into(),
        Factor::OtherRepositoryMoved => "Another repository that the build fetches moved at the same time".into(),
        Factor::EndedAtRevert => "It ended where a commit in range was reverted or fixed".into(),
        Factor::EndedAtChange => "It ended at a change to the files concerned".into(),
        Factor::EndedUnexplained => "It ended with no related change".into(),
        Factor::OutlivedTheRevert => {
            "It still fails after the revert that fixed other builders, so its build directory is probably stale".into()
        }
        Factor::PassedNextTime if *failures > 1 => "It failed twice and then passed".into(),
        Factor::PassedNextTime => "It failed once and passed in the next build".into(),
    };
    sentence + "."
}

/// What is true of a commit, to follow its name.
pub fn tie_phrase(Tie(feature, subject): &Tie) -> String {
    match feature {
        Feature::SameFile => format!("changes {subject}, which the failure names"),
        Feature::TwinFile => format!("changes {subject}, which goes with the file that fails"),
        Feature::SameFolder | Feature::SameArea => format!("changes {subject}, close to what fails"),
        Feature::SameProject | Feature::ProjectCode => format!("changes {subject}, in the project that fails"),
        Feature::ProjectHeader | Feature::UnderlyingHeader => {
            format!("changes {subject}, which the failing file may include")
        }
        Feature::UnderlyingCode => format!("changes {subject}, which the failing project is built on"),
        Feature::ProjectBuildFiles
        | Feature::UnderlyingBuildFiles
        | Feature::SharedBuildFiles
        | Feature::BuildFiles => {
            format!("changes how things are built, in {subject}")
        }
        Feature::NameInTitle => format!("has \"{subject}\" in its title, like the name of what fails"),
        Feature::NameInPaths => format!("has \"{subject}\" in its paths, like the name of what fails"),
        Feature::FolderWords => format!("is about \"{subject}\", like the folder of what fails"),
        Feature::TraceFile => format!("changes {subject}, which the failure's output points to"),
        Feature::TraceWords => format!("is about \"{subject}\", like the code in the failure's output"),
        Feature::MessageWords => format!("is about \"{subject}\", like the error message"),
        Feature::CompiledFile => format!("changes {subject}, which the compiler was working on"),
        Feature::FailingTarget => format!("changes {subject}, for the target that fails"),
        Feature::OtherTarget => "changes only other targets than the one that fails".to_owned(),
        Feature::OnlyOtherSources => "changes nothing that the failing file can include".to_owned(),
        Feature::Size | Feature::SizeInProject => format!("changes {subject} files"),
        Feature::ChangesHeader => "changes a header".to_owned(),
        Feature::ChangesTheBase => "changes code that the other projects are built on".to_owned(),
        Feature::ChangesBehaviour => "changes both code and tests".to_owned(),
        Feature::NoFunctionalChange => "says that it changes no behaviour".to_owned(),
        Feature::RepairsTheBuild => "says that it fixes a build".to_owned(),
        Feature::BuilderTarget => format!("changes {subject}, for the builder's target"),
        Feature::BuilderProject => format!("changes {subject}, in the builder's project"),
        Feature::BuilderWords => format!("is about \"{subject}\", like the builder"),
        Feature::NotBuilderTarget => "changes only targets that the builder is not for".to_owned(),
        Feature::NotBuilderProject => "changes only projects that the builder is not for".to_owned(),
        Feature::TeamPaths => format!("changes {subject}, which the builder's team looks after"),
        Feature::BrokeThisBuilder => format!("shares files with {subject}, which broke this builder before"),
        Feature::BrokeThisBefore => format!("shares files with {subject}, which caused this same failure before"),
        Feature::RelandsACulprit => format!("brings back {subject}, which caused this same failure before"),
        Feature::OnlyTests => "changes only other tests".to_owned(),
        Feature::OnlyDocs => "changes only documents".to_owned(),
        Feature::Revert => "is a revert, which seldom breaks anything".to_owned(),
        Feature::Reland => "brings back a change that was reverted".to_owned(),
        Feature::SymbolInTitle => format!("has {subject} in its title, which the error names"),
        Feature::SymbolsFile => format!("changes {subject}, which is named after what the error names"),
        Feature::Unwatched => "changes nothing that starts the failing builders".to_owned(),
        Feature::PassedAfterIt => format!("was followed by {subject} passes before the first failure"),
        Feature::Reverted => format!("was reverted by {subject}, where the failure ends"),
        Feature::Fixed => format!("is mentioned by {subject}, where the failure ends"),
        Feature::Amended => format!("shares files with {subject}, where the failure ends"),
        Feature::EndedOtherwise => "has nothing to do with the commits where the failure ends".to_owned(),
        Feature::RevertedInVain => format!("was reverted by {subject}, and the failure went on"),
    }
}

pub fn what_if_phrase(event: WhatIf) -> &'static str {
    match event {
        WhatIf::NextBuildPasses => "If the next build passes with no related change",
        WhatIf::FailsAgain => "If it fails twice more in a row",
        WhatIf::RebuildPasses => "If a rebuild of the same revision passes",
        WhatIf::AnotherWorkerFails => "If another worker fails this way from the same commit",
        WhatIf::SiblingsPass => "If it goes on failing here while the builder's other workers pass",
        WhatIf::EndsAtRevert => "If it ends where a commit in range is reverted",
    }
}
