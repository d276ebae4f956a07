//! Buildbot's own login. It takes a password only at `/auth/login`, and gives a cookie for the API in return.

use std::sync::{Mutex, MutexGuard, PoisonError};

use cookie::Cookie;
use itertools::Itertools;
use reqwest::{
    ClientBuilder, StatusCode,
    header::{HeaderValue, SET_COOKIE},
    redirect::Policy,
};
use url::Url;

pub struct Login {
    http: reqwest::Client,
    /// It holds the user name and password, which reqwest sends as basic authentication.
    url: Url,
    cookies: Mutex<Option<HeaderValue>>,
}

pub enum LoginOutcome {
    SignedIn,
    WrongPassword,
    /// The master has no such login, so whatever refused us is something else.
    NotOffered,
}

impl Login {
    /// `None` if the master's address has no user name.
    pub fn new(base: &Url, http: ClientBuilder) -> anyhow::Result<Option<Self>> {
        if base.username().is_empty() {
            return Ok(None);
        }
        // The cookie comes with a redirect to the front page.
        let http = http.redirect(Policy::none()).build()?;
        Ok(Some(Self { http, url: base.join("auth/login")?, cookies: Mutex::default() }))
    }

    /// The value of the `Cookie` header, once signed in.
    pub fn cookies(&self) -> Option<HeaderValue> {
        self.lock().clone()
    }

    pub async fn sign_in(&self) -> reqwest::Result<LoginOutcome> {
        let response = self.http.get(self.url.clone()).send().await?;
        if response.status() == StatusCode::UNAUTHORIZED {
            return Ok(LoginOutcome::WrongPassword);
        }
        let headers = response.headers().get_all(SET_COOKIE).iter();
        let cookies = headers.filter_map(|header| Cookie::parse(header.to_str().ok()?).ok());
        // Buildbot sets its cookie for an anonymous visitor first, and then again for the user.
        let latest = cookies.rev().unique_by(|cookie| cookie.name().to_owned());
        let text = latest.map(|cookie| cookie.stripped().to_string()).join("; ");
        match HeaderValue::try_from(text) {
            Ok(mut header) if !header.is_empty() && response.status().is_redirection() => {
                header.set_sensitive(true);
                *self.lock() = Some(header);
                Ok(LoginOutcome::SignedIn)
            }
            _ => Ok(LoginOutcome::NotOffered),
        }
    }

    fn lock(&self) -> MutexGuard<'_, Option<HeaderValue>> {
        self.cookies.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
