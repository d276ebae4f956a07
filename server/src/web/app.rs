//! What handlers share.

use std::sync::Arc;

use tokio::sync::Semaphore;

use super::guesses::Guesses;
use crate::service::Service;

pub const MOST_STREAMS: usize = 4096;

#[derive(Clone)]
pub struct App {
    pub service: Service,
    pub streams: Arc<Semaphore>,
    pub guesses: Arc<Guesses>,
}

impl App {
    pub fn new(service: Service) -> Self {
        Self { service, streams: Arc::new(Semaphore::new(MOST_STREAMS)), guesses: Arc::default() }
    }
}
