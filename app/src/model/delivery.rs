//! Webhooks, and what has become of their messages.

use super::{Access, Standing};
use crate::Time;

pub struct DeliveriesPage {
    pub webhooks: Vec<WebhookHealth>,
    pub deliveries: Vec<Delivery>,
    pub older: Option<String>,
    pub access: Access,
}

pub struct WebhookHealth {
    pub name: String,
    pub kind: String,
    pub standing: Standing,
    pub state: &'static str,
    pub last_try: Option<Time>,
    pub error: Option<String>,
    pub waiting: usize,
    pub failed: usize,
    /// The page that shows what its digest would say now.
    pub digest: Option<String>,
}

pub struct Delivery {
    pub webhook: String,
    pub headline: String,
    /// The page of its incident.
    pub link: Option<String>,
    pub standing: Standing,
    pub state: &'static str,
    pub attempts: u32,
    pub created: Time,
    pub next_try: Option<Time>,
    pub error: Option<String>,
}
