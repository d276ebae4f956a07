//! A staging builder's checklist for production.

use fleetwatch_app::model::{Check, Pace, Readiness, ReportCard};
use fleetwatch_triage::{
    Span, Time,
    statistics::Share,
    status::{Limits, ReadinessCheck, Trial},
    text::{count, percent},
};
use strum::VariantArray;

use crate::views::{
    base::{BuilderRef, Lens},
    present::{problems::gap_phrase, summary},
};

/// `card` is of its latest days, from `since` on, so that a rough start does not count for ever.
pub fn checklist(lens: Lens, builder: BuilderRef, card: &ReportCard, since: Time, pace: &Pace) -> Readiness {
    let limits = lens.config.staging.limits();
    let now = builder.state.held.history.now;
    let results: Vec<_> = builder.track.results_since(since).filter(|build| !build.is_of_an_older_commit).collect();
    let builds = results.len();
    let trial = Trial {
        observed: builder.track.builds().first().map_or(Span(0), |oldest| now - oldest.started),
        false_alarms: Share { part: card.false_alarms, whole: builds },
        passes: Share { part: results.iter().filter(|build| !build.failed()).count(), whole: builds },
        time_offline: card.time_offline,
        commits_per_build: pace.capacity.map(|capacity| capacity.measured.commits_per_build),
        status: builder.status,
        since_last_result: builder.track.results().next().map(|build| now - build.latest_event()),
        gap: builder.state.gap(lens.snapshot.taken),
    };
    let check = |check: &ReadinessCheck| {
        let (name, found, needed) = words(lens, builder, *check, &trial, &limits);
        Check { name, result: trial.check(*check, &limits), found, needed }
    };
    Readiness { result: trial.result(&limits), checks: ReadinessCheck::VARIANTS.iter().map(check).collect() }
}

/// Its name, what was found and what is needed.
fn words(
    lens: Lens,
    builder: BuilderRef,
    check: ReadinessCheck,
    trial: &Trial,
    limits: &Limits,
) -> (&'static str, String, String) {
    let at_most = |share| format!("at most {}", percent(Some(share)));
    match check {
        ReadinessCheck::TimeObserved => {
            ("Time observed", trial.observed.to_string(), format!("at least {}", limits.trial))
        }
        ReadinessCheck::FalseAlarms => (
            "False alarms",
            share_sentence(trial.false_alarms, "were red by infra or a flake"),
            at_most(limits.false_alarms),
        ),
        ReadinessCheck::TimeOffline => {
            let away = trial.time_offline;
            let found = if away > Span(0) {
                format!("{away}, or {}", percent(trial.share_offline(limits)))
            } else {
                "None".to_owned()
            };
            ("Time offline", found, at_most(limits.offline))
        }
        ReadinessCheck::CommitsPerBuild => {
            let found =
                trial.commits_per_build.map_or("No commit has been built".to_owned(), |mean| format!("{mean:.1}"));
            ("Commits per build", found, format!("at most {}", limits.commits_per_build))
        }
        ReadinessCheck::Passes => (
            "Passes",
            share_sentence(trial.passes, "passed"),
            format!("at least {}", percent(Some(Limits::FEWEST_PASSES))),
        ),
        ReadinessCheck::StateNow => {
            let mut found = summary::of(lens, builder).label().to_owned();
            if let Some(pause) = trial.since_last_result.filter(|pause| *pause >= Span::MINUTE) {
                found += &format!(", with its last result {pause} ago");
            }
            if let Some(gap) = trial.gap {
                found += &format!(", but {}", gap_phrase(lens, builder.state, gap));
            }
            ("State now", found, format!("a pass within {}", Limits::LONGEST_PAUSE))
        }
    }
}

fn share_sentence(share: Share, what: &str) -> String {
    share.interval().map_or("No builds".to_owned(), |(least, most)| {
        let range = format!("{} to {}", percent(Some(least)), percent(Some(most)));
        format!(
            "{} of {} {what}: {}, and probably {range}",
            share.part,
            count(share.whole, "build"),
            percent(share.value())
        )
    })
}
