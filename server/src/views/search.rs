//! Search: a link or an exact name leads straight to its page, and other text gives a list.

use std::sync::LazyLock;

use anyhow::Result;
use fleetwatch_app::model::{BuildRow, IncidentView, SearchPage};
use fleetwatch_triage::logs::LogReader;
use itertools::Itertools;
use regex::{Regex, RegexBuilder};

use super::{Lens, Member};
use crate::{buildbot::BuildLink, store::Store};

const MOST_RESULTS: usize = 25;
const MOST_ON_REQUEST: usize = 1000;
/// Longer text is taken for a pasted log, and is searched for by its most telling line.
const LONGEST_PHRASE: usize = 300;

static GITHUB: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?-u)https?://[!-~]+?/(?:pull|commit)/([0-9a-fA-F]+)\b").expect("a fixed pattern"));
static NOTICE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"failure\s+on\s+builder\s+`?([^\s`]+)").expect("a fixed pattern"));

pub enum Search {
    Redirect(String),
    Results(Box<SearchPage>),
}

impl<'a> Lens<'a> {
    pub async fn search(self, store: &Store, query: &str, with_all: bool) -> Result<Search> {
        let query = query.trim();
        if let Some(link) = BuildLink::find(query)
            && let Some(member) = self.linked_builder(&link, query)
        {
            let Some(number) = link.number else {
                return Ok(Search::Redirect(self.builder_link(member.state, member.id()).href));
            };
            if let Some((build, _)) = self.find_build(store, member, number, None).await? {
                return Ok(Search::Redirect(self.build_label(member.state, &build).href));
            }
        }
        let is_pasted = query.len() > LONGEST_PHRASE || query.contains('\n');
        let github = GITHUB.captures(query).map(|found| found[1].to_owned());
        let number = query.strip_prefix("PR").unwrap_or(query).trim().trim_start_matches('#');
        let reference = github.as_deref().unwrap_or(number);
        let is_explicit = !is_pasted && (github.is_some() || number.parse::<u32>().is_ok());
        if is_explicit || !self.find_commits(store, reference).await?.is_empty() {
            return Ok(Search::Redirect(self.links.commit(reference)));
        }
        if let Ok(member) = self.members().filter(|member| member.name() == query).exactly_one() {
            return Ok(Search::Redirect(self.builder_link(member.state, member.id()).href));
        }
        let mut findings = Vec::new();
        if is_pasted {
            let mut reader = LogReader::new(&self.config.rules, Default::default());
            reader.feed(query.as_bytes());
            findings = reader.finish().findings.into_iter().take(3).collect();
        }
        let telling = findings.first().map(|found| {
            found
                .test
                .as_deref()
                .or(found.file.as_deref().map(fleetwatch_triage::text::base_name))
                .unwrap_or(&found.text)
        });
        let phrase: String = telling.unwrap_or(query).chars().take(LONGEST_PHRASE).collect();
        Ok(Search::Results(Box::new(SearchPage {
            findings,
            ..self.matching(phrase, if with_all { MOST_ON_REQUEST } else { MOST_RESULTS })?
        })))
    }

    /// A notice names its builder; a bare link has only an id, which means something on its own master alone.
    fn linked_builder(self, link: &BuildLink, text: &str) -> Option<Member<'a>> {
        let on_its_master = |member: &Member| member.state.source.home() == link.source.home();
        let named = NOTICE
            .captures(text)
            .and_then(|found| self.members().filter(|member| *member.name() == found[1]).find_or_first(on_its_master));
        named.or_else(|| {
            self.members()
                .filter(on_its_master)
                .find(|member| link.builder.is(member.track.builder.remote, member.name()))
        })
    }

    fn matching(self, phrase: String, most: usize) -> Result<SearchPage> {
        if phrase.is_empty() {
            return Ok(SearchPage::default());
        }
        let pattern = RegexBuilder::new(&regex::escape(&phrase)).case_insensitive(true).build()?;
        let has = |text: &str| pattern.is_match(text);
        let sources = || self.snapshot.sources.iter();
        let workers = sources().flat_map(|state| {
            let found = state.held.history.workers.iter().filter(|worker| has(&worker.name));
            found.filter_map(|worker| self.worker_link(state, worker.id))
        });
        let commits = sources().flat_map(|state| state.held.history.commits.all().iter().rev());
        Ok(SearchPage {
            builders: self.lines(self.members().filter(|member| has(member.name())).take(4 * most)),
            workers: workers.take(most).collect(),
            commits: commits.filter(|commit| has(&commit.title)).take(most).map(|commit| self.commit(commit)).collect(),
            incidents: self.incidents_matching(has, most),
            failures: self.failures_matching(has, most),
            findings: Vec::new(),
            more: (most < MOST_ON_REQUEST).then(|| format!("{}&all=true", self.links.search(&phrase))),
            most,
            query: phrase,
        })
    }

    fn incidents_matching(self, has: impl Fn(&str) -> bool + Copy, most: usize) -> Vec<IncidentView> {
        let incidents = self.snapshot.sources.iter().flat_map(|state| {
            state
                .held
                .incidents
                .all()
                .filter(|incident| incident.is_breakage())
                .map(|incident| (state.held.source, incident))
        });
        let newest_first = incidents.sorted_by_cached_key(|(_, incident)| incident.opened).rev();
        let found = newest_first.filter(|(_, one)| has(&one.title) || one.verdict.error.as_deref().is_some_and(has));
        self.incidents(found.take(most))
    }

    fn failures_matching(self, has: impl Fn(&str) -> bool + Copy, most: usize) -> Vec<BuildRow> {
        let by_builder = self.members().map(|member| {
            let builds = member.track.builds().iter().rev();
            builds.filter_map(move |build| Some((build.started, member.state, build, build.symptoms.as_ref()?)))
        });
        let found = by_builder.kmerge_by(|a, b| a.0 > b.0).filter(|(.., symptoms)| {
            let mut findings = symptoms.all.iter().flat_map(|symptom| symptom.finding.iter().chain(&symptom.detail));
            findings.any(|found| has(&found.text) || found.test.as_deref().is_some_and(has))
        });
        found.take(most).map(|(_, state, build, _)| self.build_row(state, build, &state.held.judgements)).collect()
    }
}
