//! Listing, setting and ending silences.

use axum::{
    Json,
    extract::Path,
    http::StatusCode,
    response::{Html, Redirect},
};
use fleetwatch_app::{model::SilenceView, pages};
use fleetwatch_triage::{Span, Time, incidents::Extent};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    actions::done,
    error::{Problem, Reply},
    extract::{Params, View},
    parameters::{NoParameters, ScopeQuery},
    session::{Author, Authorised, EmptyForm, LONGEST_NOTE, Viewer, typed},
};
use crate::{
    clock,
    config::Period,
    store::{Action, Entry, Silence, Subject},
    views,
};

const LONGEST_SILENCE: Span = Span::days(90);

#[derive(Serialize, ToSchema)]
pub struct Silences {
    silences: Vec<SilenceView>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Choices {
    target: String,
}

#[derive(Deserialize)]
pub struct SilenceForm {
    #[serde(default)]
    target: String,
    /// On an incident's page: a builder to silence instead of the incident.
    #[serde(default)]
    builder: String,
    length: Period,
    /// Empty for now.
    #[serde(default)]
    from: String,
    #[serde(default)]
    reason: String,
}

/// The silences that are in force or still to come.
#[utoipa::path(get, path = "/api/v1/silences", params(ScopeQuery), responses((status = OK, body = Silences)))]
pub async fn silences(view: View, _: Params<NoParameters>) -> Json<Silences> {
    let lens = view.lens();
    Json(Silences { silences: views::silences::current(lens, |subject| views::silences::concerns(lens, subject)) })
}

pub async fn page(view: View, Viewer(access): Viewer, Params(choices): Params<Choices>) -> Html<String> {
    let lens = view.lens();
    Html(pages::silences(
        lens.frame(),
        views::silences::current(lens, |subject| views::silences::concerns(lens, subject)),
        choices.target,
        access,
    ))
}

pub async fn add(view: View, Authorised { form, author }: Authorised<SilenceForm>) -> Reply<Redirect> {
    set(&view, &[subject(&view, form.target.trim()).await?], &form, &author).await?;
    back_to_the_list(&view).await
}

pub async fn end(view: View, Path(id): Path<i64>, sent: Authorised<EmptyForm>) -> Reply<Redirect> {
    let now = clock::now();
    let silences = view.store().notes().await?.silences;
    let silence = silences.iter().find(|silence| silence.id == id);
    let silence = silence.ok_or_else(|| Problem::not_found(format!("There is no silence {id}.")))?;
    if silence.until <= now {
        return Err(Problem::new(StatusCode::CONFLICT, format!("Silence {id} has ended already.")));
    }
    let entries = entries(&view, &silence.subject, &sent.author, &Action::SilenceEnded, "");
    view.store().end_silences(&[id], now, &entries).await?;
    back_to_the_list(&view).await
}

pub async fn of_incident(
    view: View,
    Path(id): Path<String>,
    Authorised { form, author }: Authorised<SilenceForm>,
) -> Reply<Redirect> {
    let (state, incident) = view.incident(&id).await?;
    let subjects: Vec<_> = match form.builder.as_str() {
        "" => incident.ids().map(Subject::Incident).collect(),
        name => vec![Subject::Builder(state.held.source, view.find_builder(&state.source.name, name)?.id())],
    };
    if form.length.span() == Span(0) && form.builder.is_empty() && in_force(&view, &subjects).await?.is_empty() {
        let other = views::silences::covering(view.lens(), state, &incident, clock::now());
        if let Some(other) = other.and_then(|silence| views::silences::view(view.lens(), silence)) {
            let advice = format!(
                "This incident is quiet because of the silence of {}. End that on the silences page.",
                other.target
            );
            return Err(Problem::new(StatusCode::CONFLICT, advice));
        }
    }
    set(&view, &subjects, &form, &author).await?;
    done(&view, incident.id).await
}

/// Silences the first subject, beside any silence that it has. With no length, it ends those that the subjects have.
async fn set(view: &View, subjects: &[Subject], form: &SilenceForm, author: &Author) -> Reply<()> {
    let now = clock::now();
    let length = form.length.span();
    if length > LONGEST_SILENCE {
        return Err(Problem::bad_request(format!("length: a silence lasts at most {LONGEST_SILENCE}")));
    }
    let subject = subjects[0].clone();
    if length == Span(0) {
        let ended = in_force(view, subjects).await?;
        if ended.is_empty() {
            return Err(Problem::new(StatusCode::CONFLICT, "It has no silence in force, so there is none to end."));
        }
        return Ok(view
            .store()
            .end_silences(&ended, now, &entries(view, &subject, author, &Action::SilenceEnded, ""))
            .await?);
    }
    let from = start(form.from.trim(), now)?;
    let until = from + length;
    let reason = typed(&form.reason, LONGEST_NOTE);
    let entries = entries(view, &subject, author, &Action::Silenced { from, until }, &reason);
    let extent = match subject {
        Subject::Incident(id) => Some(Extent::of(&view.incident(&id.to_string()).await?.1)),
        _ => None,
    };
    let silence = Silence { id: 0, subject, reason, by: author.0.clone(), from: Some(from), until, extent };
    Ok(view.store().add_silence(&silence, &entries).await?)
}

/// The ids of the silences that the subjects have now.
async fn in_force(view: &View, subjects: &[Subject]) -> Reply<Vec<i64>> {
    let silences = view.store().notes().await?.silences.into_iter();
    Ok(silences.filter(|one| subjects.contains(&one.subject) && one.covers(clock::now())).map(|one| one.id).collect())
}

/// One for each open incident that a silence of `subject` bears on.
fn entries(view: &View, subject: &Subject, author: &Author, action: &Action, note: &str) -> Vec<Entry> {
    let incidents = views::silences::incidents_of(view.lens(), subject);
    incidents.into_iter().map(|id| author.entry(id, action.clone(), note)).collect()
}

fn start(text: &str, now: Time) -> Reply<Time> {
    if text.is_empty() {
        return Ok(now);
    }
    let time = text.parse::<Time>().ok().filter(|time| (now - Span::HOUR..now + Span::days(365)).contains(time));
    let advice = "from: give a time in the coming year, such as 2030-01-31T08:00 in UTC, or leave it empty for now";
    Ok(time.ok_or_else(|| Problem::bad_request(advice))?.max(now))
}

async fn subject(view: &View, target: &str) -> Reply<Subject> {
    let advice =
        || Problem::bad_request("target: give builder:SOURCE/NAME, worker:SOURCE/NAME, test:NAME or incident:ID");
    match target.split_once(':').map(|(sort, rest)| (sort, rest, rest.split_once('/'))).ok_or_else(advice)? {
        ("incident", id, _) => Ok(Subject::Incident(view.incident(id).await?.1.id)),
        ("test", name, _) => {
            let test = views::test::view(view.lens(), view.store(), &name.replace('\0', "")).await?;
            Ok(Subject::Test(test.ok_or_else(|| Problem::not_found(format!("No test `{name}` has failed.")))?.name))
        }
        ("builder", _, Some((source, name))) => {
            view.find_builder(source, name).map(|builder| Subject::Builder(builder.source(), builder.id()))
        }
        ("worker", _, Some((source, name))) => {
            let held = view.snapshot.source_named(source).map(|state| &state.held).ok_or_else(advice)?;
            let worker = held.history.workers.iter().find(|worker| worker.name == name);
            let missing = || Problem::not_found(format!("No worker `{name}` is known on `{source}`."));
            Ok(Subject::Worker(held.source, worker.ok_or_else(missing)?.id))
        }
        _ => Err(advice()),
    }
}

async fn back_to_the_list(view: &View) -> Reply<Redirect> {
    view.service.refresh_notes().await?;
    Ok(Redirect::to(&view.lens().links.to("/silences")))
}
