//! A staging builder's checklist for production.

use fleetwatch_app::model::{Check, CheckResult, Pace, Readiness};
use fleetwatch_triage::{
    Span, Window,
    statistics::Share,
    text::{count, percent},
};

use super::{BuilderRef, Lens, builder::report_card, period_stats};
use crate::config::Staging;

/// Over its latest days, so that a rough start does not count for ever. `None` unless it is a staging builder.
pub(super) fn checklist(lens: Lens, builder: BuilderRef, pace: &Pace) -> Option<Readiness> {
    let limits = &lens.config.staging;
    if !limits.has(&builder.state.source, &builder.track.builder) {
        return None;
    }
    let held = &builder.state.held;
    let stats = period_stats::of_window(lens, &[builder], Window::of(limits.trial()));
    let card = report_card(lens, builder, &stats, builder.track.builds(), &held.judgements);
    let observed = builder.track.builds().first().map_or(Span(0), |oldest| held.history.now - oldest.started);
    let watched = observed.min(limits.trial());
    let checks = vec![
        days(observed, limits),
        false_alarms(Share { part: card.false_alarms, whole: builder.track.count_since(stats.start()) }, limits),
        offline(card.time_offline, watched, limits),
        commits(pace.capacity.map(|capacity| capacity.measured.commits_per_build), limits),
    ];
    Some(Readiness { result: checks.iter().map(|check| check.result).min()?, checks })
}

fn days(observed: Span, limits: &Staging) -> Check {
    Check {
        name: "Time observed",
        result: if observed >= limits.trial() { CheckResult::Met } else { CheckResult::TooEarly },
        found: observed.to_string(),
        needed: format!("at least {}", limits.trial()),
    }
}

/// It is met or missed only once chance cannot explain the share.
fn false_alarms(share: Share, limits: &Staging) -> Check {
    let result = match share.interval() {
        Some((_, most)) if most <= limits.false_alarms => CheckResult::Met,
        Some((least, _)) if least > limits.false_alarms => CheckResult::NotMet,
        _ => CheckResult::TooEarly,
    };
    let found = share.interval().map_or("No builds".to_owned(), |(least, most)| {
        let builds = count(share.whole, "build");
        let range = format!("{} to {}", percent(Some(least)), percent(Some(most)));
        format!(
            "{} of {builds} were red by infra or a flake: {}, and probably {range}",
            share.part,
            percent(share.value())
        )
    });
    Check { name: "False alarms", result, found, needed: format!("at most {}", percent(Some(limits.false_alarms))) }
}

fn offline(away: Span, watched: Span, limits: &Staging) -> Check {
    let share = (watched > Span(0)).then(|| (away.0 as f64 / watched.0 as f64).min(1.0));
    Check {
        name: "Time offline",
        result: at_most(share, limits.offline),
        found: if away > Span(0) { format!("{away}, or {}", percent(share)) } else { "None".to_owned() },
        needed: format!("at most {}", percent(Some(limits.offline))),
    }
}

fn commits(per_build: Option<f64>, limits: &Staging) -> Check {
    Check {
        name: "Commits per build",
        result: at_most(per_build, limits.commits_per_build),
        found: per_build.map_or("No commit has been built".to_owned(), |mean| format!("{mean:.1}")),
        needed: format!("at most {}", limits.commits_per_build),
    }
}

fn at_most(found: Option<f64>, limit: f64) -> CheckResult {
    match found {
        None => CheckResult::TooEarly,
        Some(found) if found <= limit => CheckResult::Met,
        Some(_) => CheckResult::NotMet,
    }
}
