//! Tying a test or an incident to an issue.

use axum::{extract::Path, response::Redirect};
use fleetwatch_app::web_url;
use fleetwatch_triage::{Cause, facts::mask};
use serde::Deserialize;

use super::{
    actions::done,
    error::{Problem, Reply},
    extract::View,
    failing_tests::unknown,
    session::Authorised,
};
use crate::{
    store::{Action, Entry},
    views,
};

const LONGEST_URL: usize = 240;

#[derive(Deserialize)]
pub struct IssueForm {
    #[serde(default)]
    test: String,
    /// Empty to untie it.
    url: String,
}

pub async fn tie_test(view: View, Authorised { form, .. }: Authorised<IssueForm>) -> Reply<Redirect> {
    let test = views::test::view(view.lens(), view.store(), &form.test.replace('\0', "")).await?;
    let test = test.ok_or_else(|| unknown(&form.test))?;
    let open = view.snapshot.sources.iter().flat_map(|state| state.held.incidents.open());
    let breakages = open.filter(|incident| incident.signature == test.name && incident.verdict.cause == Cause::Commit);
    let breakages: Vec<_> = breakages.map(|incident| incident.id).collect();
    view.store().tie_test(&test.name, form.url()?.as_deref(), &breakages).await?;
    view.service.refresh_notes().await?;
    Ok(Redirect::to(&view.lens().links.test(&test.name)))
}

pub async fn tie_incident(view: View, Path(id): Path<String>, sent: Authorised<IssueForm>) -> Reply<Redirect> {
    let (state, incident) = view.incident(&id).await?;
    let entry =
        Entry { note: sent.form.url()?.unwrap_or_default(), ..sent.author.entry(incident.id, Action::Tied, "") };
    view.store().tie_incident(state.held.source, &incident, &entry).await?;
    done(&view, incident.id).await
}

impl IssueForm {
    fn url(&self) -> Reply<Option<String>> {
        let url = web_url(self.url.trim()).filter(|url| url.len() <= LONGEST_URL && mask(url) == *url);
        if url.is_none() && !self.url.trim().is_empty() {
            return Err(Problem::bad_request("url: give an issue's http(s) address, with no password or token in it"));
        }
        Ok(url)
    }
}
