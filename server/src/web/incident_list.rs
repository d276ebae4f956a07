//! The list of incidents, a page at a time.

use fleetwatch_app::model::IncidentView;
use fleetwatch_triage::{Cause, IncidentId};
use serde::{Deserialize, Serialize};
use utoipa::IntoParams;

use super::{
    error::Reply,
    extract::View,
    paging::{BATCH, Cursor, cut_to, page_size},
};
use crate::{store::IncidentFilter, views};

#[derive(Clone, Copy, Deserialize, Serialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct IncidentQuery {
    pub cause: Option<Cause>,
    /// `true` for open incidents only.
    pub open: Option<bool>,
    /// At most 1000; 100 by default.
    pub limit: Option<usize>,
    /// From the previous page's `next`.
    #[param(value_type = Option<String>)]
    pub cursor: Option<Cursor>,
}

impl IncidentQuery {
    /// One page of incidents, and the address under `path` of the next.
    pub async fn page(
        self,
        view: &View,
        path: &str,
        without_flakes: bool,
    ) -> Reply<(Vec<IncidentView>, Option<String>)> {
        let lens = view.lens();
        let limit = page_size(self.limit, 100)?;
        let before = self.cursor.map(|Cursor(time, id)| (time, IncidentId(id)));
        let only_open = self.open == Some(true);
        let mut filter = IncidentFilter { cause: self.cause, without_flakes, only_open, before };
        let mut found = Vec::new();
        while found.len() <= limit {
            let stored = view.store().incidents(filter, limit.max(BATCH) + 1).await?;
            let Some((_, last)) = stored.last() else { break };
            filter.before = Some((last.opened, last.id));
            let rows = stored.iter().filter_map(|(source, whole)| {
                let state = view.snapshot.source(*source)?;
                let seen = lens.seen(state, whole).filter(|seen| !only_open || seen.is_open())?;
                Some((Cursor(whole.opened, whole.id.0), views::incident::view(lens, state, &seen)))
            });
            found.extend(rows.take(limit + 1 - found.len()));
        }
        let next = cut_to(limit, &mut found).map(|(cursor, _)| {
            let query = serde_urlencoded::to_string(Self { cursor: Some(*cursor), ..self });
            lens.scoped(lens.links.to(format_args!("{path}?{}", query.unwrap_or_default())))
        });
        Ok((found.into_iter().map(|(_, incident)| incident).collect(), next))
    }
}
