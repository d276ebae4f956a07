//! What handlers take from a request.

use std::{collections::BTreeMap, convert::Infallible, sync::Arc};

use axum::{extract::FromRequestParts, http::request::Parts};
use fleetwatch_app::model::Frame;
use fleetwatch_triage::{
    IncidentId,
    facts::{Build, Epoch},
    incidents::{Incident, Judgements},
};
use serde::de::DeserializeOwned;
use url::form_urlencoded;

use super::{
    app::App,
    error::{Problem, Reply},
};
use crate::{
    service::Service,
    snapshot::{Snapshot, SourceState},
    store::Store,
    views::{self, BuilderRef, Lens, Scope, Selection},
};

/// The one snapshot that a request sees from start to end.
#[derive(Clone)]
pub struct View {
    pub service: Service,
    /// With only the builds of one branch, if its URL picks one.
    pub snapshot: Arc<Snapshot>,
    all_branches: Arc<Snapshot>,
    selection: Arc<Selection>,
    /// The builders that its URL picks. A mistake in that is reported by [`Params`].
    scope: Arc<Result<Option<Scope>, String>>,
}

/// Query parameters, other than those that pick builders. A bad one is refused by name, and a repeated one is read as a comma-separated list.
pub struct Params<T>(pub T);

impl View {
    pub fn lens(&self) -> Lens<'_> {
        let scope = self.scope.as_ref().as_ref().ok().and_then(Option::as_ref);
        Lens { scope, ..Lens::new(&self.service.config, &self.snapshot) }
    }

    fn new(service: Service, all_branches: Arc<Snapshot>, selection: Selection) -> Self {
        let scope = views::scope_of(Lens::new(&service.config, &all_branches), &selection);
        let snapshot = match &scope {
            Ok(Some(Scope { branch: Some(branch), .. })) => Arc::new(all_branches.on_branch(branch)),
            _ => all_branches.clone(),
        };
        Self { service, snapshot, all_branches, selection: Arc::new(selection), scope: Arc::new(scope) }
    }

    /// The same snapshot, for the team that the path names.
    pub fn of_team(self, name: &str) -> Reply<Self> {
        let view = Self::new(self.service, self.all_branches, self.selection.of_team(name));
        view.scope.as_ref().as_ref().map_err(Problem::not_found)?;
        Ok(view)
    }

    /// For the page of one commit, build, worker or incident, which is the same whatever branch led to it.
    pub fn on_all_branches(self) -> Self {
        Self { snapshot: self.all_branches.clone(), ..self }
    }

    /// For a page that is shown without a sign-in. It says nothing of a private fleet.
    pub fn frame_for_anyone(&self) -> Frame {
        let frame = self.lens().frame();
        if !self.service.config.is_private() {
            return frame;
        }
        Frame { sources: Vec::new(), teams: Vec::new(), failing_webhooks: Vec::new(), scope: None, ..frame }
    }

    pub fn store(&self) -> &Store {
        &self.service.store
    }

    pub fn find_builder(&self, source: &str, name: &str) -> Reply<BuilderRef<'_>> {
        let missing = || {
            Problem::not_found(format!("No builder `{name}` is known on `{source}`. Search for a part of its name."))
        };
        self.lens().find_builder(source, name).ok_or_else(missing)
    }

    pub async fn find_build(
        &self,
        builder: BuilderRef<'_>,
        number: &str,
        epoch: Option<u16>,
    ) -> Reply<(Build, Judgements)> {
        let missing = || {
            let name = builder.name();
            Problem::not_found(format!(
                "Build {number} of {name} is not held. It may be older than the backfill, or newer than the last poll."
            ))
        };
        let number = number.parse().map_err(|_| missing())?;
        views::build::find(self.store(), builder, number, epoch.map(Epoch)).await?.ok_or_else(missing)
    }

    /// The incident with this id, or the one that it has been merged into.
    pub async fn incident(&self, id: &str) -> Reply<(&SourceState, Incident)> {
        let missing = || Problem::not_found(format!("There is no incident {id}. The incidents page lists them all."));
        let mut next = IncidentId(id.parse().map_err(|_| missing())?);
        loop {
            let (source, incident) = self.store().incident(next).await?.ok_or_else(missing)?;
            match incident.merged_into {
                Some(into) => next = into,
                None => return Ok((self.snapshot.source(source).ok_or_else(missing)?, incident)),
            }
        }
    }
}

impl FromRequestParts<App> for View {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, Infallible> {
        let view = parts.extensions.get_or_insert_with(|| {
            let mut selection = Selection::default();
            for (key, value) in form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes()) {
                selection.take(&key, &value);
            }
            Self::new(app.service.clone(), app.service.publisher.snapshot(), selection)
        });
        Ok(view.clone())
    }
}

impl<T: DeserializeOwned> FromRequestParts<App> for Params<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Reply<Self> {
        let Ok(view) = View::from_request_parts(parts, app).await;
        // Such an error names teams and branches, which the sign-in page of a private fleet must not.
        if parts.uri.path() != "/sign-in" {
            view.scope.as_ref().as_ref().map_err(Problem::bad_request)?;
        }
        let mut merged: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (key, value) in form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes()) {
            if !Selection::default().take(&key, "") {
                merged.entry(key).or_default().push(value);
            }
        }
        let pairs = merged.iter().map(|(key, values)| (key, values.join(",")));
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
        let parameters = serde_urlencoded::Deserializer::new(form_urlencoded::parse(query.as_bytes()));
        serde_path_to_error::deserialize(parameters).map(Self).map_err(|error| Problem::bad_request(error.to_string()))
    }
}
