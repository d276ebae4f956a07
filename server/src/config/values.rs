//! The small types that settings are made of. Each reads the same from a flag and from the file.

use std::{
    net::{SocketAddr, ToSocketAddrs},
    str::FromStr,
    time::Duration,
};

use fleetwatch_triage::Span;
use itertools::Itertools;
use serde::Deserialize;

/// A length of time with its unit, such as `200ms` or `14d`.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Period(pub Duration);

/// Requests a second.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Rate(f64);

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Address(pub SocketAddr);

/// Reads a TOML value as its flag would be read, whether or not it was put in quotes.
macro_rules! like_a_flag {
    ($($name:ty),+) => {$(
        impl TryFrom<toml::Value> for $name {
            type Error = String;

            fn try_from(value: toml::Value) -> Result<Self, String> {
                value.as_str().map_or_else(|| value.to_string().parse(), str::parse)
            }
        }
    )+};
}
like_a_flag!(Period, Rate, Address);

impl Period {
    pub fn span(self) -> Span {
        self.0.into()
    }
}

impl FromStr for Period {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // humantime reads `M` as months and `m` as minutes, and nobody polls monthly.
        let length = humantime::parse_duration(&text.trim().to_lowercase());
        length
            .map(Self)
            .map_err(|_| format!("`{text}` is not a length of time; give a unit, as in 200ms, 60s, 5m, 12h or 14d"))
    }
}

impl Rate {
    pub fn interval(self) -> Duration {
        Duration::from_secs_f64(1.0 / self.0)
    }
}

impl Default for Rate {
    fn default() -> Self {
        Self(5.0)
    }
}

impl FromStr for Rate {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let rate = text.trim().parse().ok().filter(|rate| (0.01..=1e6).contains(rate));
        rate.map(Self).ok_or_else(|| format!("`{text}` is not a number of requests a second from 0.01 to 1000000"))
    }
}

impl FromStr for Address {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let addresses = text.trim().to_socket_addrs().into_iter().flatten();
        let address = addresses.find_or_first(SocketAddr::is_ipv4);
        address.map(Self).ok_or_else(|| format!("`{text}` is not an address with a port, such as 127.0.0.1:3000"))
    }
}
