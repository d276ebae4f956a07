//! A time in which something raises no alert.

use serde::Serialize;
use utoipa::ToSchema;

use crate::Time;

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct SilenceView {
    pub id: i64,
    /// `builder:SOURCE/NAME`, `worker:SOURCE/NAME`, `test:NAME` or `incident:ID`.
    pub target: String,
    pub reason: String,
    pub by: String,
    pub from: Option<Time>,
    pub until: Time,
    #[serde(skip)]
    pub link: String,
}
