//! `fleetwatch alerts test`.

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use super::{print, warn};
use crate::{
    alerts::{self, Courier, Message},
    clock,
    config::{Config, Database},
    store::Store,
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
    let outcome = Courier::new(webhook)?.send(&message).await;
    let exists = !matches!(&config.database, Database::Sqlite(path) if !path.exists());
    let error = outcome.as_ref().err().map(ToString::to_string);
    let note = async { Store::open(&config.database).await?.note_attempt(name, &message, error, clock::now()).await };
    if exists && let Err(error) = note.await {
        warn(format_args!("The sample will not show on /alerts: {error}"));
    }
    outcome.with_context(|| format!("webhook `{name}`"))?;
    print(format_args!("Sent a sample to {name}\n"))
}
