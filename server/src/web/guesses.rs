//! Limits how often the write token can be guessed.

use std::{
    collections::VecDeque,
    net::IpAddr,
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

use axum::http::StatusCode;
use subtle::ConstantTimeEq;

use super::error::{Problem, Reply};
use crate::config::Secret;

const WINDOW: Duration = Duration::from_secs(600);
const MOST_FROM_ONE_ADDRESS: usize = 10;
const MOST_IN_ALL: usize = 100;

/// The wrong tokens of late, oldest first.
#[derive(Default)]
pub struct Guesses(Mutex<VecDeque<(Instant, IpAddr)>>);

impl Guesses {
    /// Whether `given` is the token. Past the limit it is not even compared, so that the answer gives nothing away.
    pub fn check(&self, from: IpAddr, given: &str, token: &Secret) -> Reply<bool> {
        let mut wrong = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        wrong.retain(|(at, _)| at.elapsed() < WINDOW);
        let own = wrong.iter().filter(|(_, address)| *address == from).count();
        if own >= MOST_FROM_ONE_ADDRESS || wrong.len() >= MOST_IN_ALL {
            return Err(Problem::new(
                StatusCode::TOO_MANY_REQUESTS,
                "Too many wrong tokens. Try again in ten minutes.",
            ));
        }
        let is_right = same(given.trim(), token.reveal());
        if !is_right {
            tracing::warn!("a wrong write token came from {from} ({} of {MOST_FROM_ONE_ADDRESS} allowed)", own + 1);
            wrong.push_back((Instant::now(), from));
        }
        Ok(is_right)
    }
}

pub fn same(given: &str, expected: &str) -> bool {
    given.as_bytes().ct_eq(expected.as_bytes()).into()
}
