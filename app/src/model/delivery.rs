//! A message to a webhook, and what has become of it.

use super::Standing;
use crate::Time;

pub struct Delivery {
    pub webhook: String,
    pub headline: String,
    pub standing: Standing,
    pub state: &'static str,
    pub attempts: u32,
    pub created: Time,
    pub next_try: Option<Time>,
    pub error: Option<String>,
}
