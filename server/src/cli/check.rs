//! `fleetwatch check`.

use anyhow::{Result, ensure};
use fleetwatch_triage::{facts::Builder, text::count};
use itertools::Itertools;

use super::print;
use crate::{
    buildbot::Client,
    config::{Config, Options, Source},
};

pub async fn run(options: Options) -> Result<()> {
    let file =
        options.config.as_ref().map_or("no file (--config names one)".to_owned(), |path| path.display().to_string());
    let config = &Config::load(options)?;
    config.check_links()?;
    let teams = count(config.groups.teams.len(), "team");
    let webhooks = count(config.webhooks.len(), "webhook");
    print(format_args!("ok       settings: {file}, database {}, {teams}, {webhooks}\n", config.database))?;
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
        let members = builders.iter().filter(|(_, builder)| team.builders.matches(&builder.name));
        let names = members.map(|(source, builder)| {
            if config.sources.len() > 1 { format!("{}/{}", source.name, builder.name) } else { builder.name.clone() }
        });
        let names = names.sorted().join(", ");
        if names.is_empty() {
            print(format_args!("warning  team {} matches no builder\n", team.name))?;
        } else {
            print(format_args!("ok       team {}: {names}\n", team.name))?;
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
        .collect())
}
