//! Search: a link or an exact name leads straight to its page, and other text gives a list.

use std::sync::{Arc, LazyLock};

use anyhow::Result;
use fleetwatch_app::model::{BuildRow, IncidentView, SearchPage};
use fleetwatch_triage::{
    facts::{Build, Revision},
    logs::LogReader,
};
use itertools::Itertools;
use regex::{Regex, RegexBuilder};

use super::notice::Notice;
use crate::{
    buildbot::BuildLink,
    snapshot::SourceState,
    store::Store,
    views::{
        base::{BuilderRef, Lens},
        builds::{build, commit},
        commits::was_it_me,
        details::test,
        incidents::incident,
        present::summary,
    },
};

const MOST_RESULTS: usize = 25;
const MOST_ON_REQUEST: usize = 1000;
/// Longer text is taken for a pasted log, and is searched for by its most telling line.
const LONGEST_PHRASE: usize = 300;

static GITHUB: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)https?://[!-~]+?/([\w.-]+)/(?:pull|commit)/([0-9a-fA-F]+)\b").expect("a fixed pattern")
});
static SHORT_REFERENCE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?-u)^[\w.-]+/([\w.-]+)#(\d{1,9})$").expect("a fixed pattern"));
static PULL_REQUEST: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i-u)^(?:pr|pull request)? *#?(\d{1,9})$").expect("a fixed pattern"));
static BARE_URL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)^[\w-]+[.:][\w.:-]+/(?:[!-~]*/)?(?:pull|commit|builders|workers)/[!-~]+$")
        .expect("a fixed pattern")
});

pub enum Search {
    Redirect(String),
    Results(Box<SearchPage>),
}

pub async fn run(lens: Lens<'_>, store: &Store, query: &str, with_all: bool) -> Result<Search> {
    let query = query.trim();
    // A browser's address bar leaves the scheme out.
    let with_scheme = BARE_URL.is_match(query).then(|| format!("https://{query}"));
    let query = with_scheme.as_deref().unwrap_or(query);
    if let Some(link) = named_page(lens, query) {
        return Ok(Search::Redirect(link));
    }
    let notice = Notice::find(query);
    let link = BuildLink::find(notice.as_ref().map_or(query, |notice| notice.own_words));
    let builder = link.as_ref().and_then(|link| linked_builder(lens, link, notice.as_ref()));
    let number = link.as_ref().and_then(|link| link.number);
    let mut build = None;
    if let Some((builder, number)) = builder.zip(number) {
        build = build::find(store, builder, number, None).await?.map(|(build, _)| build);
    }
    if let Some((notice, number)) = notice.as_ref().zip(number) {
        // llvm-ci comments on the pull request whose commit was built, unless its header names another.
        let posted_on =
            notice.posted_on().filter(|(repository, _)| may_watch(lens, repository)).map(|(_, reference)| reference);
        if let Some(commit) = posted_on.or(build.as_ref().and_then(Build::revision).map(Revision::as_str))
            && !was_it_me::find(lens, store, commit).await?.is_empty()
        {
            let source = builder.map_or("", |builder| &builder.state.source.name);
            let query = serde_urlencoded::to_string([("about", format!("{source}/{}/{number}", notice.builder))])?;
            return Ok(Search::Redirect(format!("{}?{query}", lens.links.commit(commit))));
        }
    }
    match (builder, &build) {
        (Some(builder), Some(build)) => return Ok(Search::Redirect(lens.build_label(builder.state, build).href)),
        (Some(builder), None) if number.is_none() => {
            return Ok(Search::Redirect(lens.builder_link(builder.state, builder.id()).href));
        }
        _ => {}
    }
    let missing_build = number.map(|number| {
        let name = notice.as_ref().map(|notice| notice.builder).or(builder.map(|builder| builder.name()));
        format!("Build {number} of {}", name.unwrap_or("that builder"))
    });
    let is_pasted = query.len() > LONGEST_PHRASE || query.contains('\n');
    let github = GITHUB.captures(query).or_else(|| SHORT_REFERENCE.captures(query)).filter(|_| notice.is_none());
    // Another repository's pull request has the same numbers, and is none of ours.
    let is_foreign = github.as_ref().is_some_and(|found| !may_watch(lens, &found[1]));
    let number = PULL_REQUEST.captures(query).map(|found| found[1].to_owned());
    let reference = github.as_ref().map(|found| &found[2]).or(number.as_deref()).unwrap_or(query);
    let is_explicit = !is_pasted && (github.is_some() || number.is_some());
    if !is_foreign && (is_explicit || !was_it_me::find(lens, store, reference).await?.is_empty()) {
        return Ok(Search::Redirect(lens.links.commit(reference)));
    }
    if let Ok(builder) = lens.builders().filter(|builder| builder.name() == query).exactly_one() {
        return Ok(Search::Redirect(lens.builder_link(builder.state, builder.id()).href));
    }
    if !is_pasted && test::view(lens, store, &query.replace('\0', "")).await?.is_some() {
        return Ok(Search::Redirect(lens.links.test(query)));
    }
    let mut findings = Vec::new();
    if is_pasted {
        let mut reader = LogReader::new(&lens.config.rules, Default::default());
        reader.feed(query.as_bytes());
        findings = reader.finish().findings.into_iter().take(3).collect();
    }
    let telling = findings.first().map(|found| {
        found.test.as_deref().or(found.file.as_deref().map(fleetwatch_triage::text::base_name)).unwrap_or(&found.text)
    });
    let phrase: String = telling.unwrap_or(query).chars().take(LONGEST_PHRASE).collect();
    Ok(Search::Results(Box::new(SearchPage {
        findings,
        missing_build,
        ..matching(lens, phrase, if with_all { MOST_ON_REQUEST } else { MOST_RESULTS })?
    })))
}

/// The page of a build written as `BUILDER #45`, or of a worker's link into Buildbot.
fn named_page(lens: Lens, query: &str) -> Option<String> {
    if let Some((_, id)) = query.split_once("#/workers/") {
        let id: u32 = id.split(['/', '?']).next()?.parse().ok()?;
        let is_its_master = |state: &&Arc<SourceState>| {
            query
                .split_once("://")
                .zip(state.source.home().split_once("://"))
                .is_some_and(|(a, b)| a.1.starts_with(b.1))
        };
        let state = lens.snapshot.sources.iter().find(is_its_master)?;
        let worker = state.held.history.workers.iter().find(|worker| worker.remote == Some(id))?;
        return Some(lens.worker_link(state, worker.id)?.href);
    }
    let (name, number) = query.rsplit_once('#')?;
    let number: u32 = number.parse().ok()?;
    let builder = lens.builders().find(|builder| builder.name() == name.trim())?;
    Some(format!("{}/{number}", lens.builder_link(builder.state, builder.id()).href))
}

/// False if the commits that are held show that this repository is not theirs.
fn may_watch(lens: Lens, repository: &str) -> bool {
    let commits = lens.snapshot.sources.iter().flat_map(|state| state.held.history.commits.all());
    let mut names = commits.map(|commit| commit.repository.trim_end_matches(".git")).dedup().peekable();
    names.peek().is_none() || names.any(|name| name.is_empty() || name.eq_ignore_ascii_case(repository))
}

/// A notice names its builder; a bare link has only an id, which means something on its own master alone.
fn linked_builder<'a>(lens: Lens<'a>, link: &BuildLink, notice: Option<&Notice>) -> Option<BuilderRef<'a>> {
    let on_its_master = |builder: &BuilderRef| builder.state.source.home() == link.source.home();
    let named = notice.and_then(|notice| {
        lens.builders().filter(|builder| builder.name() == notice.builder).find_or_first(on_its_master)
    });
    named.or_else(|| {
        lens.builders()
            .filter(on_its_master)
            .find(|builder| link.builder.is(builder.track.builder.remote, builder.name()))
    })
}

fn matching(lens: Lens, phrase: String, most: usize) -> Result<SearchPage> {
    if phrase.is_empty() {
        return Ok(SearchPage::default());
    }
    let pattern = RegexBuilder::new(&regex::escape(&phrase)).case_insensitive(true).build()?;
    let has = |text: &str| pattern.is_match(text);
    let sources = || lens.snapshot.sources.iter();
    let workers = sources().flat_map(|state| {
        let found = state.held.history.workers.iter().filter(|worker| has(&worker.name));
        found.filter_map(|worker| lens.worker_link(state, worker.id))
    });
    let commits = sources().flat_map(|state| state.held.history.commits.all().iter().rev());
    Ok(SearchPage {
        builders: summary::lines(lens, lens.builders().filter(|builder| has(builder.name())).take(4 * most)),
        workers: workers.take(most).collect(),
        commits: commits
            .filter(|commit| has(&commit.title))
            .take(most)
            .map(|commit| commit::view(lens, commit))
            .collect(),
        incidents: incidents_matching(lens, has, most),
        failures: failures_matching(lens, has, most),
        findings: Vec::new(),
        missing_build: None,
        more: (most < MOST_ON_REQUEST).then(|| format!("{}&all=true", lens.links.search(&phrase))),
        most,
        query: phrase,
    })
}

fn incidents_matching(lens: Lens, has: impl Fn(&str) -> bool + Copy, most: usize) -> Vec<IncidentView> {
    let incidents = lens.snapshot.sources.iter().flat_map(|state| {
        state
            .held
            .incidents
            .all()
            .filter(|incident| incident.is_breakage())
            .map(|incident| (state.held.source, incident))
    });
    let newest_first = incidents.sorted_by_cached_key(|(_, incident)| incident.opened).rev();
    let found = newest_first.filter(|(_, one)| has(&one.title) || one.verdict.error.as_deref().is_some_and(has));
    incident::views(lens, found.take(most))
}

fn failures_matching(lens: Lens, has: impl Fn(&str) -> bool + Copy, most: usize) -> Vec<BuildRow> {
    let by_builder = lens.builders().map(|builder| {
        let builds = builder.track.builds().iter().rev();
        builds.filter_map(move |build| Some((build.started, builder.state, build, build.symptoms.as_ref()?)))
    });
    let found = by_builder.kmerge_by(|a, b| a.0 > b.0).filter(|(.., symptoms)| {
        let mut findings = symptoms.all.iter().flat_map(|symptom| symptom.finding.iter().chain(&symptom.detail));
        findings.any(|found| has(&found.text) || found.test.as_deref().is_some_and(has))
    });
    found.take(most).map(|(_, state, build, _)| build::row(lens, state, build, &state.held.judgements)).collect()
}
