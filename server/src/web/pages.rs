//! Each page's handler: read the URL, make the view model, render it.

use axum::{
    Form,
    extract::Path,
    response::{Html, IntoResponse, Redirect, Response},
};
use fleetwatch_app::{
    model::{CommitPage, IncidentsPage, Recurrence, Theme},
    pages,
};
use fleetwatch_triage::{Cause, Window, facts::Epoch};
use itertools::Itertools;
use serde::Deserialize;
use utoipa::IntoParams;

use super::{
    error::{Problem, Reply},
    extract::{Params, View},
    incident_list::IncidentQuery,
    paging::Cursor,
    session::Viewer,
};
use crate::{
    store::SourceData,
    views::{self, AskedBuild, Search},
};

type Page = Reply<Html<String>>;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Choices {
    window: Window,
    inactive: bool,
    /// Whether lists go on past their usual length.
    all: bool,
    epoch: Option<u16>,
    before: Option<u32>,
    q: String,
    theme: Option<Theme>,
}

pub async fn overview(view: View, Params(choices): Params<Choices>) -> Html<String> {
    let lens = view.lens();
    Html(pages::overview(lens.frame(), views::overview::page(lens, choices.window, choices.inactive)))
}

pub async fn wall(view: View, Params(choices): Params<Choices>) -> Html<String> {
    let (frame, page) = views::wall::page(view.lens());
    Html(pages::wall(frame, page, choices.theme))
}

/// For pages whose window is not the usual week.
#[derive(Deserialize)]
pub struct WindowChoice {
    window: Option<Window>,
}

#[derive(Deserialize)]
pub struct GridChoices {
    before: Option<String>,
}

pub async fn grid(view: View, Params(choices): Params<GridChoices>) -> Html<String> {
    let lens = view.lens();
    Html(pages::grid(lens.frame(), views::grid::page(lens, choices.before.as_deref())))
}

pub async fn family(view: View, Path(name): Path<String>, Params(choices): Params<Choices>) -> Page {
    let missing =
        || Problem::not_found(format!("No builder in view is in a family `{name}`. The overview lists the families."));
    let page = views::overview::family_page(view.lens(), &name, choices.window, choices.all).ok_or_else(missing)?;
    Ok(Html(pages::family(view.lens().frame(), page)))
}

pub async fn builder(
    view: View,
    Path((source, name)): Path<(String, String)>,
    Params(choices): Params<Choices>,
) -> Page {
    let builder = view.find_builder(&source, &name)?;
    let epoch = choices.epoch.map_or(builder.state.held.progress.epoch, Epoch);
    let page = views::builder::page(
        view.lens(),
        view.store(),
        builder,
        choices.window,
        choices.before.map(|number| (epoch, number)),
    )
    .await?;
    Ok(Html(pages::builder(view.lens().frame(), page)))
}

pub async fn build(
    view: View,
    Path((source, name, number)): Path<(String, String, String)>,
    Params(choices): Params<Choices>,
) -> Page {
    let view = view.on_all_branches();
    let lens = view.lens();
    let builder = view.find_builder(&source, &name)?;
    let (build, judgements) = view.find_build(builder, &number, choices.epoch).await?;
    Ok(Html(pages::build(lens.frame(), views::build::page(lens, view.store(), builder, &build, &judgements).await?)))
}

pub async fn worker(
    view: View,
    Path((source, name)): Path<(String, String)>,
    Params(choices): Params<Choices>,
) -> Page {
    let view = view.on_all_branches();
    let missing =
        || Problem::not_found(format!("No worker `{name}` is known on `{source}`. Search for a part of its name."));
    Ok(Html(pages::worker(
        view.lens().frame(),
        views::worker::page(view.lens(), &source, &name, choices.all).ok_or_else(missing)?,
    )))
}

/// Unlike the API, a page ignores parameters that are not its own, such as `utm_source`.
#[derive(Deserialize)]
pub struct IncidentChoices {
    cause: Option<Cause>,
    open: Option<bool>,
    limit: Option<usize>,
    cursor: Option<Cursor>,
}

pub async fn incidents(view: View, Params(choices): Params<IncidentChoices>) -> Page {
    let IncidentChoices { cause, open, limit, cursor } = choices;
    let query = IncidentQuery { cause, open, limit, cursor };
    let (incidents, older) = query.page(&view, "/incidents", query.cause.is_none()).await?;
    let page = IncidentsPage { incidents, cause: query.cause, only_open: query.open == Some(true), older };
    Ok(Html(pages::incidents(view.lens().frame(), page)))
}

pub async fn incident(view: View, Viewer(access): Viewer, Path(id): Path<String>) -> Reply<Response> {
    let view = view.on_all_branches();
    let lens = view.lens();
    let (state, incident) = view.incident(&id).await?;
    if incident.id.to_string() != id {
        return Ok(Redirect::temporary(&lens.links.incident(incident.id)).into_response());
    }
    Ok(Html(pages::incident(lens.frame(), views::incident::page(lens, view.store(), state, &incident, access).await?))
        .into_response())
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct CommitChoices {
    /// A build to answer for first, as `SOURCE/BUILDER/NUMBER`.
    about: Option<String>,
}

impl CommitChoices {
    fn asked_build(&self) -> Option<AskedBuild> {
        let (source, rest) = self.about.as_deref()?.split_once('/')?;
        let (builder, number) = rest.rsplit_once('/')?;
        Some(AskedBuild { source: source.to_owned(), builder: builder.to_owned(), number: number.parse().ok()? })
    }
}

pub async fn commit(view: View, Path(reference): Path<String>, Params(choices): Params<CommitChoices>) -> Page {
    let view = view.on_all_branches();
    Ok(Html(pages::commit(view.lens().frame(), commit_page(&view, &reference, &choices).await?)))
}

pub async fn commit_page(view: &View, reference: &str, choices: &CommitChoices) -> Reply<CommitPage> {
    let lens = view.lens();
    let copies = views::was_it_me::find(lens, view.store(), reference).await?;
    if copies.is_empty() {
        return Err(Problem::not_found(match reference.trim_start_matches('#').parse::<u32>() {
            Ok(number) => format!(
                "No commit or build that fleetwatch holds came from pull request {number}. If it is not merged yet, no \
                 buildbot has built it; if it was merged in the last few minutes, try again shortly. Otherwise it is older than the \
                 history held, or its title lacks the number: search for its hash."
            ),
            Err(_) => format!(
                "No commit `{reference}` is held. Give at least 7 characters of a hash that has been merged: squashing gives \
                 a pull request's commits a new one. A commit from the last few minutes may not have been polled yet."
            ),
        }));
    }
    Ok(views::was_it_me::page(lens, view.store(), &copies, choices.asked_build().as_ref()).await?)
}

pub async fn flakes(view: View, Params(choices): Params<Choices>) -> Page {
    let flakes = flakes_in(&view, choices.window)?;
    Ok(Html(pages::flakes(view.lens().frame(), choices.window, flakes)))
}

pub async fn workers(view: View, Params(choices): Params<Choices>) -> Page {
    Ok(Html(pages::workers(view.lens().frame(), views::workers::page(view.lens(), held(choices.window)?))))
}

/// For figures that need each build, and so cannot come from daily totals.
pub fn held(window: Window) -> Reply<Window> {
    if window.span() > SourceData::REVISED_FOR {
        return Err(Problem::bad_request("window: it can be at most 14d here"));
    }
    Ok(window)
}

pub fn flakes_in(view: &View, window: Window) -> Reply<Vec<Recurrence>> {
    let window = held(window)?;
    let lens = view.lens();
    Ok(views::recurrence::flakes(lens, &lens.builders().collect_vec(), window))
}

pub async fn accuracy(view: View, Params(choices): Params<WindowChoice>) -> Page {
    let page = views::accuracy::page(view.lens(), view.store(), choices.window.unwrap_or(Window::MONTH)).await?;
    Ok(Html(pages::accuracy(view.lens().frame(), page)))
}

pub async fn search(view: View, Params(choices): Params<Choices>) -> Reply<Response> {
    Ok(match views::search::run(view.lens(), view.store(), &choices.q, choices.all).await? {
        Search::Redirect(to) => Redirect::to(&to).into_response(),
        Search::Results(page) => Html(pages::search(view.lens().frame(), *page)).into_response(),
    })
}

/// A pasted comment can be too long for a URL.
pub async fn search_pasted(view: View, Form(choices): Form<Choices>) -> Reply<Response> {
    search(view, Params(choices)).await
}

#[derive(Deserialize)]
pub struct DeliveryChoices {
    before: Option<i64>,
}

pub async fn deliveries(view: View, Viewer(access): Viewer, Params(choices): Params<DeliveryChoices>) -> Page {
    let page = views::deliveries::page(view.lens(), view.store(), choices.before, access).await?;
    Ok(Html(pages::deliveries(view.lens().frame(), page)))
}
