//! `fleetwatch alerts test`.

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use super::print;
use crate::{
    alerts::{self, Courier, Message},
    config::Config,
};

pub async fn test(config: &Config, name: &str, dry_run: bool) -> Result<()> {
    ensure!(!config.webhooks.is_empty(), "no webhook is configured; name the config file with --config");
    let known = || config.webhooks.iter().map(|webhook| &webhook.name).join(", ");
    let webhook = config.webhooks.iter().find(|webhook| webhook.name == name);
    let webhook = webhook.with_context(|| format!("there is no webhook `{name}`; the webhooks are {}", known()))?;
    let message = Message::sample(format!("{}{}/", config.origin(), config.prefix()));
    if dry_run {
        return print(format_args!("{:#}\n", alerts::payload(webhook.service, &message)));
    }
    Courier::new(webhook)?.send(&message).await.with_context(|| format!("webhook `{name}`"))?;
    print(format_args!("Sent a sample to {name}\n"))
}
