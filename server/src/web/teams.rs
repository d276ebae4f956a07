//! A team's page, and the same in the API.

use axum::{Json, extract::Path, response::Html};
use fleetwatch_app::{model::TeamPage, pages};
use fleetwatch_triage::{Time, Window};
use serde::Deserialize;
use utoipa::IntoParams;

use super::{
    error::{Problem, Reply},
    extract::{Params, View},
};
use crate::views::{self, Lens};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct TeamQuery {
    /// From when to list what has cleared.
    #[param(inline)]
    since: Option<Time>,
    /// The same, as a length of time; 24h by default.
    #[param(inline)]
    window: Option<Window>,
}

pub async fn page(view: View, Path(name): Path<String>, Params(query): Params<TeamQuery>) -> Reply<Html<String>> {
    let view = view.of_team(&name)?;
    Ok(Html(pages::team(view.lens().frame(), query.answer(view.lens(), &name)?)))
}

/// What needs a team, what it waits for and what has cleared.
#[utoipa::path(get, path = "/api/v1/teams/{name}", params(("name" = String, Path), TeamQuery),
    responses((status = OK, body = TeamPage), (status = NOT_FOUND, body = Problem)))]
pub async fn team(view: View, Path(name): Path<String>, Params(query): Params<TeamQuery>) -> Reply<Json<TeamPage>> {
    Ok(Json(query.answer(view.of_team(&name)?.lens(), &name)?))
}

impl TeamQuery {
    fn answer(&self, lens: Lens, name: &str) -> Reply<TeamPage> {
        let team = lens.config.groups.team(name).ok_or_else(|| Problem::not_found("There is no such team."))?;
        if let Some(since) = self.since {
            return Ok(views::team::page(lens, team, since));
        }
        let window = self.window.unwrap_or(Window::DAY);
        Ok(TeamPage { window: Some(window), ..views::team::page(lens, team, lens.snapshot.clock() - window.span()) })
    }
}
