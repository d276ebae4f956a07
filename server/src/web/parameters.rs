//! Query parameters that several routes of the API take.

use fleetwatch_triage::Window;
use serde::Deserialize;
use utoipa::IntoParams;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NoParameters {}

/// The parameters that pick builders: comma-separated lists. `View` reads them.
#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
#[expect(dead_code, reason = "it only describes them")]
pub struct ScopeQuery {
    team: Option<String>,
    families: Option<String>,
    /// Names or patterns. Teams, families and builders add up.
    builders: Option<String>,
    /// Narrows the others.
    source: Option<String>,
    /// One watched branch. Only its builds count, and only the builders that build it.
    branch: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct WindowQuery {
    /// From 1h to 365d; 7d by default. Beyond 7d it is whole UTC days, today among them.
    #[serde(default)]
    #[param(inline)]
    pub window: Window,
}
