//! The Git commands that an incident's page offers, for a POSIX shell.

use anyhow::Result;
use fleetwatch_app::model::Revert;
use fleetwatch_triage::{experiments::bounds, incidents::Incident, logs::commands_to_reproduce, text::list};
use itertools::Itertools;

use crate::{
    snapshot::SourceState,
    store::Store,
    views::{
        base::{Lens, repository_url},
        builds::commit,
    },
};

/// The page that compares the last good commit with the first bad one.
pub fn compare_url(state: &SourceState, incident: &Incident) -> Option<String> {
    let bounds = bounds(incident, &state.held.history)?;
    let repository = repository_url(bounds.first_bad)?;
    let [good, bad] = [bounds.last_good?, bounds.first_bad].map(|commit| commit.revision.as_str());
    Some(format!("{repository}/compare/{good}...{bad}"))
}

/// For an incident with a proposed build and more than one commit in range.
pub async fn bisect(lens: Lens<'_>, store: &Store, state: &SourceState, incident: &Incident) -> Result<Option<String>> {
    let has_several = incident.verdict.range.as_ref().is_some_and(|range| range.count > 1);
    let experiment = state.held.proposals.get(&incident.id).filter(|_| has_several);
    let Some((experiment, bounds)) = experiment.zip(bounds(incident, &state.held.history)) else { return Ok(None) };
    let Some(last_good) = bounds.last_good else { return Ok(None) };
    let [bad, good] = [bounds.first_bad, last_good].map(|commit| shell_word(commit.revision.as_str()));
    let mut lines = vec![format!("git bisect start {bad} {good}")];
    if !experiment.skipped.is_empty() {
        lines.push("# These do not build, because of another breakage.".to_owned());
        let skipped = experiment.skipped.iter().map(|revision| shell_word(revision.as_str())).join(" ");
        lines.push(format!("git bisect skip {skipped}"));
    }
    let hit = incident.builders.iter().find(|hit| hit.builder == experiment.builder);
    let report = match hit.and_then(|hit| hit.first) {
        Some((build, _)) => store.inspection(build).await?.unwrap_or_default().report,
        None => Default::default(),
    };
    let commands = commands_to_reproduce(&report, &lens.config.rules);
    if commands.is_empty() {
        lines.push("# Test each commit, then run `git bisect good` or `git bisect bad`.".to_owned());
    } else {
        // They are from a log, and name the worker's paths, so they are for a person to check and not to paste.
        let advice = "# Test each commit as the builder does, then run `git bisect good` or `git bisect bad`:";
        let as_a_comment = |line: &str| format!("#   {}", line.replace(char::is_control, " "));
        lines.push(advice.to_owned());
        lines.extend(commands.iter().flat_map(|command| command.lines()).map(as_a_comment));
    }
    Ok(Some(lines.join("\n")))
}

/// For an open incident whose suspect is sure, and has been neither reverted nor fixed.
pub fn revert(lens: Lens, state: &SourceState, incident: &Incident) -> Option<Revert> {
    let commits = &state.held.history.commits;
    let verdict = &incident.verdict;
    let position = commits.position_on(verdict.suspects.first()?, incident.branch.as_ref()?)?;
    let suspect = commits.at(position)?;
    let later = || commits.after(position).map(|(_, commit)| commit);
    if !incident.is_open()
        || !verdict.suspect_is_sure
        || verdict.fixed_by.is_some()
        || later().any(|commit| commit.undoes(suspect))
    {
        return None;
    }
    let hash = suspect.revision.as_str();
    let builders = incident.builders.iter().map(|hit| lens.builder_link(state, hit.builder).text).collect_vec();
    let paragraphs = [
        format!("Revert \"{}\"", suspect.title),
        format!("This reverts commit {hash}."),
        format!("It appears to break {}: {}", list(&builders, 3), lens.absolute(&lens.links.incident(incident.id))),
    ];
    let message = paragraphs.iter().map(|paragraph| format!(" \\\n  -m {}", shell_word(paragraph))).join("");
    let overlapping = later().filter(|commit| commit.shares_a_file_with(suspect)).take(5);
    Some(Revert {
        command: format!("git revert --no-commit --end-of-options {} && git commit{message}", shell_word(hash)),
        later: overlapping.map(|commit| commit::view(lens, commit)).collect(),
    })
}

/// Outside text as one word that a shell takes literally.
fn shell_word(text: &str) -> String {
    format!("'{}'", text.replace(char::is_control, " ").replace('\'', r"'\''"))
}
