//! `fleetwatch check`. By the time that it runs, the settings have been found valid.

use anyhow::{Result, ensure};
use fleetwatch_triage::{facts::Builder, text::count};
use itertools::Itertools;

use super::print;
use crate::{
    buildbot::Client,
    config::{Config, Source},
};

pub async fn run(config: &Config) -> Result<()> {
    config.check_links()?;
    let teams = count(config.groups.teams.len(), "team");
    let webhooks = count(config.webhooks.len(), "webhook");
    print(format_args!("ok       settings: database {}, {teams}, {webhooks}\n", config.database))?;
    let mut builders = Vec::new();
    let mut failures = 0;
    for source in &config.sources {
        match roster(config, source).await {
            Ok(found) => {
                print(format_args!(
                    "ok       source {} ({}): {}\n",
                    source.name,
                    source.home(),
                    count(found.len(), "builder")
                ))?;
                builders.extend(found.into_iter().map(|builder| (source, builder)));
            }
            Err(error) => {
                print(format_args!("FAILED   source {} ({}): {error}\n", source.name, source.home()))?;
                failures += 1;
            }
        }
    }
    ensure!(failures == 0, "{} did not answer", count(failures, "source"));
    for team in &config.groups.teams {
        let names = builders.iter().map(|(_, builder)| &builder.name).filter(|name| team.builders.matches(name));
        match names.sorted().join(", ") {
            names if names.is_empty() => print(format_args!("warning  team {} matches no builder\n", team.name))?,
            names => print(format_args!("ok       team {}: {names}\n", team.name))?,
        }
    }
    for webhook in &config.webhooks {
        let covered = builders
            .iter()
            .filter(|(source, builder)| webhook.covers(&source.name, &builder.name, config.groups.family(builder)))
            .count();
        let mark = if covered == 0 { "warning" } else { "ok" };
        print(format_args!(
            "{mark:9}webhook {} ({}) covers {}\n",
            webhook.name,
            webhook.service,
            count(covered, "builder")
        ))?;
    }
    Ok(())
}

async fn roster(config: &Config, source: &Source) -> Result<Vec<Builder>> {
    let listed = Client::new(source, config.request_rate.interval(), config.poll_every)?.builders().await?;
    Ok(listed
        .iter()
        .map(|remote| Builder { name: remote.name.clone(), tags: remote.tags(), ..Builder::default() })
        .collect_vec())
}
