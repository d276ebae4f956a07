//! Whether a staging builder is ready for production.

pub use fleetwatch_triage::status::CheckResult;
use serde::Serialize;
use utoipa::ToSchema;

#[derive(Serialize, ToSchema)]
pub struct Readiness {
    /// The worst of its checks.
    pub result: CheckResult,
    pub checks: Vec<Check>,
}

#[derive(Serialize, ToSchema)]
pub struct Check {
    pub name: &'static str,
    pub result: CheckResult,
    pub found: String,
    pub needed: String,
}
