//! A report as a page, as Markdown and in the API.

use axum::{
    Json,
    extract::Path,
    http::header,
    response::{Html, IntoResponse},
};
use fleetwatch_app::{
    model::{Report, ReportPage},
    pages,
};
use fleetwatch_triage::{Span, Time, Window};
use serde::Deserialize;
use utoipa::IntoParams;

use super::{
    error::{Problem, Reply},
    extract::{Params, View},
};
use crate::views::{self, Dates, short_form};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ReportQuery {
    /// The first day, in UTC, such as 2030-01-31.
    #[param(value_type = Option<String>, format = Date)]
    from: Option<Time>,
    /// The last day; today by default.
    #[param(value_type = Option<String>, format = Date)]
    to: Option<Time>,
    /// In place of dates; 7d by default.
    #[param(inline)]
    window: Option<Window>,
}

pub async fn page(view: View, team: Option<Path<String>>, Params(query): Params<ReportQuery>) -> Reply<Html<String>> {
    let is_a_teams = team.is_some();
    let view = narrowed(view, team)?;
    let lens = view.lens();
    let dates = query.dates(&view)?;
    let report = views::report::of(lens, view.store(), dates).await?;
    let picked_by = lens.scope.filter(|_| !is_a_teams).map(|scope| scope.query.as_str()).unwrap_or_default();
    let page = ReportPage {
        window: if let Dates::Last(window) = dates { Some(window) } else { None },
        picked_by: url::form_urlencoded::parse(picked_by.as_bytes()).into_owned().collect(),
        markdown: views::report_text::as_markdown(lens, &report),
        markdown_link: lens.scoped(lens.links.to(format_args!("/report.md?{}", dates.query()))),
        short_form: short_form(&report),
        report,
    };
    Ok(Html(pages::report(lens.frame(), page)))
}

pub async fn markdown(
    view: View,
    team: Option<Path<String>>,
    Params(query): Params<ReportQuery>,
) -> Reply<impl IntoResponse> {
    let view = narrowed(view, team)?;
    let report = views::report::of(view.lens(), view.store(), query.dates(&view)?).await?;
    Ok((
        [(header::CONTENT_TYPE, "text/markdown; charset=utf-8")],
        views::report_text::as_markdown(view.lens(), &report),
    ))
}

#[derive(serde::Serialize, utoipa::ToSchema)]
pub struct ReportReply {
    #[serde(flatten)]
    report: Report,
    /// The whole of it, to forward.
    markdown: String,
}

/// What a period cost: time lost by cause, the costliest incidents, flakes, repeated faults and slowdowns.
#[utoipa::path(get, path = "/api/v1/report", params(ReportQuery),
    responses((status = OK, body = ReportReply), (status = BAD_REQUEST, body = Problem)))]
pub async fn report(view: View, Params(query): Params<ReportQuery>) -> Reply<Json<ReportReply>> {
    let report = views::report::of(view.lens(), view.store(), query.dates(&view)?).await?;
    Ok(Json(ReportReply { markdown: views::report_text::as_markdown(view.lens(), &report), report }))
}

fn narrowed(view: View, team: Option<Path<String>>) -> Reply<View> {
    match team {
        Some(Path(name)) => view.of_team(&name),
        None => Ok(view),
    }
}

impl ReportQuery {
    fn dates(&self, view: &View) -> Reply<Dates> {
        let today = view.snapshot.clock().floor(Span::DAY);
        let refuse = |reason: &str| Err(Problem::bad_request(reason));
        let first = match (self.from, self.to, self.window) {
            (None, None, window) => return Ok(Dates::Last(window.unwrap_or_default())),
            (_, _, Some(_)) => return refuse("window: give a window or dates, not both"),
            (None, Some(_), None) => return refuse("from: give the first day as well as the last"),
            (Some(first), _, None) => first,
        };
        let last = self.to.unwrap_or(today.max(first));
        if [first, last].iter().any(|day| day.floor(Span::DAY) != *day) {
            return refuse("from, to: give whole days in UTC, such as 2030-01-31");
        }
        if last < first {
            return refuse("to: the last day is before the first");
        }
        if first > today {
            return refuse(&format!("from: the newest day with history is {}", today.format("%F")));
        }
        if today - first >= Window::LONGEST.span() * 2 {
            return refuse("from: a report reaches back two years at most");
        }
        Ok(Dates::Days { first, last })
    }
}
