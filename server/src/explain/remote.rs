//! Explains one build on a Buildbot, with its builder's nearby builds and their commits as the history.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result, bail};
use fleetwatch_triage::{
    Cause, Time,
    cause::{self, Layout},
    facts::{Build, Inspection},
    incidents::{Inputs, Judge},
    logs::{LogReader, RuleSet},
    symptoms::Symptoms,
};
use itertools::Itertools;

use super::{Explanation, change_evidence, touched};
use crate::{
    buildbot::{Baselines, BuildLink, Client, Effort, Inspector},
    config::Rate,
    store::SourceData,
    sync::Intake,
    views::evidence,
};

/// How many builds before and after it are looked at, and how many of their logs.
const BEFORE: u32 = 60;
const AFTER: u32 = 30;
const MOST_LOGS: usize = 12;
/// How many commits before and after its own.
const COMMITS: u32 = 200;

pub async fn explain_build(
    url: &str,
    changed: &[String],
    rules: &RuleSet,
    layout: &Layout,
    rate: Rate,
) -> Result<Explanation> {
    let link = BuildLink::find(url).and_then(|link| Some((link.number?, link)));
    let (number, link) =
        link.context("that is not a build's URL, such as https://lab.llvm.org/buildbot/#/builders/203/builds/60907")?;
    let client = Client::new(&link.source, rate.interval(), Duration::from_secs(1))?;
    let mut held = surroundings(&client, &link, number)
        .await
        .with_context(|| format!("cannot read from {}", link.source.home()))?;
    let find = |held: &SourceData| held.history.builds().find(|build| build.number == number).cloned();
    let target = find(&held).with_context(|| format!("the builder has no build {number}"))?;

    let others = held.history.builds().filter(|build| build.is_red() && build.id != target.id);
    let nearest = others.sorted_by_key(|build| build.number.abs_diff(number)).take(MOST_LOGS).cloned().collect_vec();
    let name = held.history.builder_name(target.builder).to_owned();
    let baselines = Baselines::default();
    let mut own = Inspection::default();
    for Build { id, builder, ending, .. } in [target.clone()].into_iter().chain(nearest) {
        let outcome = ending.with_context(|| format!("build {number} is still running"))?.outcome;
        let last_pass = held.history.builds().filter(|build| build.passed() && build.id < id).last();
        let inspector = Inspector {
            client: &client,
            rules,
            baselines: &baselines,
            builder: &name,
            last_pass: last_pass.map(|pass| pass.id.remote()),
            effort: Effort::Thorough,
        };
        let found = inspector.inspect(id.remote(), outcome).await?.unwrap_or_default();
        if let Some(build) = held.history.build_mut(builder, id) {
            build.inspected = true;
            build.symptoms = Symptoms::of(outcome, &found.report).map(Arc::new);
        }
        if id == target.id {
            own = found;
        }
        if !find(&held).is_some_and(|build| build.failed()) {
            bail!("build {number} did not fail: its result is {outcome}");
        }
    }
    let findings = own.report.findings().cloned().collect_vec();
    let logs = own.report.logs.iter().zip(&own.excerpts);
    let set_aside = logs.flat_map(|(log, excerpt)| LogReader::reread_stored(rules, &name, log, excerpt).set_aside);
    let inputs = Inputs {
        context: cause::Context { history: &held.history, layout, corrections: &Default::default() },
        judgements: &held.judgements,
        incidents: &held.incidents,
        is_caught_up: false,
        period: Time(0)..Time::END,
    };
    let judged = Judge::default().judge(&inputs).judgements.into_iter().find(|(build, _)| build.id == target.id);
    let verdict = judged.and_then(|(_, judgement)| judgement).context("the build could not be judged")?.verdict.clone();
    let suspect = verdict.suspects.first().and_then(|revision| held.history.commits.get(revision));
    let touched =
        touched(&findings, changed, layout).filter(|_| matches!(verdict.cause, Cause::Commit | Cause::Unknown));
    let named = suspect.map(|commit| format!("The suspect is {}: {}", commit.revision, commit.title));
    Ok(Explanation {
        cause: verdict.cause,
        kind: verdict.kind,
        confidence: verdict.confidence,
        evidence: evidence(&verdict).into_iter().chain(named).chain(change_evidence(touched, changed)).collect(),
        hint: verdict.hint(rules).map(str::to_owned),
        findings,
        set_aside: set_aside.collect(),
        suspects: verdict.suspects.iter().map(|revision| revision.as_str().to_owned()).collect(),
        implicates_change: (!changed.is_empty()).then(|| {
            touched.is_some() || suspect.is_some_and(|commit| changed.iter().any(|path| commit.files.contains(path)))
        }),
    })
}

async fn surroundings(client: &Client, link: &BuildLink, number: u32) -> Result<SourceData> {
    let mut held = SourceData::default();
    let builders = client.builders().await?;
    let builder = builders
        .iter()
        .find(|builder| link.builder.is(Some(builder.id), &builder.name))
        .context("it has no such builder")?;
    Intake::new(&held).builders(&builders, &[], &[]).apply(&mut held);
    let workers = client.workers().await?;
    Intake::new(&held).workers(&workers).apply(&mut held);
    let builds =
        client.numbered_builds(builder.id, number.saturating_sub(BEFORE), number.saturating_add(AFTER)).await?;
    if let Some(revision) = builds.iter().find(|build| build.number == number).and_then(|build| build.revision())
        && let Some(change) = client.change_of(revision).await?
    {
        let changes =
            client.changes_between(change.id.saturating_sub(COMMITS), change.id.saturating_add(COMMITS)).await?;
        Intake::new(&held).changes(&changes).apply(&mut held);
    }
    Intake::new(&held).builds(&builds).apply(&mut held);
    let branches = held.history.branches().found_among(&link.source.branches, held.history.scheduled_branches());
    held.history.set_branches(&branches);
    held.history.now = held.history.builds().map(Build::latest_event).max().unwrap_or_default();
    Ok(held)
}
