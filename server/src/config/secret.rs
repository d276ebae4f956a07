//! Secrets, and signing with them.

use std::fmt;

use hmac::{Hmac, KeyInit, Mac};
use serde::Deserialize;
use sha2::Sha256;
use url::Url;

/// Text that must not reach a log, a page or the database.
#[derive(Clone, Deserialize)]
#[serde(from = "String")]
pub struct Secret(String);

impl Secret {
    pub fn reveal(&self) -> &str {
        &self.0
    }
}

impl From<String> for Secret {
    fn from(text: String) -> Self {
        Self(text.trim().to_owned())
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(secret)")
    }
}

/// An error completes "the URL …", and quotes none of it.
pub fn url_with_password(text: &str) -> Result<Url, &'static str> {
    let advice = "is not valid. In a password, write / as %2F, ? as %3F, # as %23 and @ as %40";
    let url = Url::parse(text.trim()).map_err(|_| advice)?;
    // In `user:12/ab@host`, the password would pass for a port and a path.
    let is_cut_short = |rest: &str| rest.contains('@') && url.password().is_none();
    let query = url.query().and_then(|query| query.split('=').next());
    let is_in_doubt = [Some(url.path()), query, url.fragment()].into_iter().flatten().any(is_cut_short);
    if is_in_doubt || url.path().contains('@') { Err(advice) } else { Ok(url) }
}

/// HMAC-SHA256.
pub fn sign(key: &[u8], message: &str) -> [u8; 32] {
    let mac = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
    mac.chain_update(message).finalize().into_bytes().into()
}
