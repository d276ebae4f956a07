//! Whether a staging builder is ready for production.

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

/// From worst to best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum CheckResult {
    NotMet,
    TooEarly,
    Met,
}
