//! A commit, as pages name it.

use fleetwatch_app::{model::CommitView, web_url};
use fleetwatch_triage::facts::Commit;

use crate::{
    snapshot::SourceState,
    views::base::{Lens, repository_url},
};

pub fn view(lens: Lens, commit: &Commit) -> CommitView {
    let url = web_url(&commit.link);
    let repository = repository_url(commit);
    let is_main = |state: &SourceState| {
        state.held.history.branches().watched(&commit.branch).as_ref() == Some(&state.held.history.branches().main)
    };
    CommitView {
        branch: commit.branch.to_string(),
        other_branch: (!lens.snapshot.source(commit.id.source()).is_none_or(is_main))
            .then(|| commit.branch.to_string()),
        revision: commit.revision.as_str().to_owned(),
        title: commit.title.clone(),
        author: commit.author.clone(),
        seen: commit.seen,
        link: lens.links.commit(commit.revision.as_str()),
        pull_request: commit.pull_request(),
        pull_request_url: repository
            .zip(commit.pull_request())
            .map(|(repository, number)| format!("{repository}/pull/{number}")),
        url,
    }
}
