//! `fleetwatch check`.

use anyhow::{Result, ensure};
use fleetwatch_triage::{
    Patterns,
    experiments::{Mode, Question},
    facts::{Builder, History, Purpose},
    text::{count, list},
};
use itertools::Itertools;

use super::print;
use crate::{
    buildbot::{Client, Order, fill},
    config::{Config, Options, Source},
    store::SourceData,
    sync::Intake,
};

/// Branches are listed from so many of the latest builds.
const SAMPLED_BUILDS: u32 = 500;
const MOST_BRANCHES: usize = 20;

pub async fn run(options: Options) -> Result<()> {
    let file =
        options.config.as_ref().map_or("no file (--config names one)".to_owned(), |path| path.display().to_string());
    let config = &Config::load(options)?;
    config.check_for_serving()?;
    let teams = count(config.groups.teams.len(), "team");
    let webhooks = count(config.webhooks.len(), "webhook");
    print(format_args!("ok       settings: {file}, database {}, {teams}, {webhooks}\n", config.database))?;
    let mut builders = Vec::new();
    let mut failures = 0;
    for source in &config.sources {
        match sample(config, source).await {
            Ok(Sample { history, unwatched }) => {
                let found = history.tracks.iter().map(|track| Builder::clone(&track.builder)).collect_vec();
                print(format_args!(
                    "ok       source {} ({}): {}\n",
                    source.name,
                    source.home(),
                    count(found.len(), "builder")
                ))?;
                print_branches(source, &history)?;
                print_left_out(source, &found, &unwatched)?;
                print_rebuilds(config, source, &history).await?;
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
        let members = builders.iter().filter(|(source, builder)| team.has(&source.name, &builder.name));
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
    warn_of_unmatched_patterns(config, &builders)?;
    for webhook in &config.webhooks {
        let covered = builders
            .iter()
            .filter(|(source, builder)| webhook.covers(&source.name, &builder.name, config.groups.family(builder)))
            .count();
        let workers = if webhook.workers.is_empty() { "" } else { ", and what fails on its workers" };
        let mark = if covered == 0 && workers.is_empty() { "warning" } else { "ok" };
        print(format_args!(
            "{mark:9}webhook {} ({}) covers {}{workers}\n",
            webhook.name,
            webhook.service,
            count(covered, "builder")
        ))?;
    }
    Ok(())
}

fn warn_of_unmatched_patterns(config: &Config, builders: &[(&Source, Builder)]) -> Result<()> {
    let warn = |owner: String, patterns: &Patterns, covers: &dyn Fn(&str) -> bool| {
        let names =
            builders.iter().filter(|(source, _)| covers(&source.name)).map(|(_, builder)| builder.name.as_str());
        patterns
            .unmatched(names)
            .into_iter()
            .try_for_each(|pattern| print(format_args!("warning  {owner}: `{pattern}` matches no builder\n")))
    };
    for team in &config.groups.teams {
        warn(format!("team {}", team.name), &team.builders, &|source| team.covers_source(source))?;
    }
    for family in config.groups.configured_families() {
        warn(format!("family {}", family.name), &family.builders, &|_| true)?;
    }
    for webhook in &config.webhooks {
        warn(format!("webhook {}", webhook.name), &webhook.builders, &|source| webhook.covers_source(source))?;
    }
    warn("staging".to_owned(), &config.staging.builders, &|_| true)
}

/// A master's builders and its latest builds.
struct Sample {
    history: History,
    /// The names of the builders that the source's settings leave out.
    unwatched: Vec<String>,
}

async fn sample(config: &Config, source: &Source) -> Result<Sample> {
    let client = Client::new(source, config.request_rate.interval(), config.poll_every)?;
    let (watched, unwatched): (Vec<_>, Vec<_>) =
        client.builders().await?.into_iter().partition(|builder| source.watches_builder(&builder.name));
    let mut held = SourceData::default();
    Intake::new(&held).builders(&watched, &[], &[]).apply(&mut held);
    if let Some(newest) = client.newest_build(None).await? {
        let builds = client.builds_between(newest.id.saturating_sub(SAMPLED_BUILDS), newest.id).await?;
        Intake::new(&held).builds(&builds).apply(&mut held);
    }
    let branches = held.history.branches().found_among(&source.branches, held.history.scheduled_branches());
    held.history.set_branches(&branches);
    Ok(Sample { history: held.history, unwatched: unwatched.into_iter().map(|builder| builder.name).collect() })
}

fn print_branches(source: &Source, history: &History) -> Result<()> {
    let branches = history.branches();
    let (reviews, others): (Vec<_>, Vec<_>) =
        history.builds().partition(|build| build.head.purpose == Purpose::Unmerged);
    let names =
        others.iter().map(|build| &build.head.branch).filter(|name| !name.is_empty() && **name != branches.main);
    let (watched, left_out): (Vec<_>, Vec<_>) =
        names.sorted().dedup().map(ToString::to_string).partition(|name| branches.watches(name));
    let mut line = format!("source {} watches the main branch {}", source.name, branches.main);
    if !watched.is_empty() {
        line += &format!(", and {}", list(&watched, MOST_BRANCHES));
    }
    print(format_args!("ok       {}\n", printable(&line)))?;
    if !left_out.is_empty() {
        let names = printable(&list(&left_out, MOST_BRANCHES));
        print(format_args!(
            "ok       source {} leaves out {names}; name a branch in `branches` to watch it\n",
            source.name
        ))?;
    }
    if !reviews.is_empty() {
        print(format_args!("ok       source {} leaves out pull requests and patches\n", source.name))?;
    }
    if history.builds().next().is_some() && history.builds().all(|build| build.branch.as_ref() != Some(&branches.main))
    {
        let main = printable(branches.main.as_str());
        print(format_args!(
            "warning  source {}: none of its latest builds is of {main}; set `branch` if that is not the main one\n",
            source.name
        ))?;
    }
    Ok(())
}

/// It only reads, so it cannot tell whether the master's access rules let the login force builds.
async fn print_rebuilds(config: &Config, source: &Source, history: &History) -> Result<()> {
    if source.rebuilds == Mode::Off {
        return Ok(());
    }
    let name = &source.name;
    let warn = |why: &str| print(format_args!("warning  source {name}: {}\n", printable(why)));
    if source.rebuilds == Mode::OnRequest && config.write_token.is_none() {
        warn("nobody can ask for a rebuild until `write_token` is set")?;
    }
    let client = Client::new(source, config.request_rate.interval(), config.poll_every)?;
    let who = match client.try_login().await? {
        Some(false) => return warn("rebuilds will not work, because the master refuses the user name and password"),
        Some(true) => "this login",
        None => "anyone",
    };
    let schedulers = client.force_schedulers().await?;
    let refusal = |builder: &Builder| {
        let order = Order {
            question: Question::Bisect,
            builder: 0,
            revision: "0",
            branch: history.branches().main.as_str(),
            codebase: builder.codebases.first().map_or("", String::as_str),
            repository: "",
            worker: None,
            reason: "",
        };
        let own = schedulers.iter().filter(|scheduler| scheduler.serves(&builder.name));
        fill(own, order).err().map(|why| why.to_string())
    };
    let builders = history.tracks.iter().map(|track| &*track.builder).filter(|builder| !builder.retired);
    let by_refusal = builders.map(|builder| (refusal(builder), builder.name.clone())).into_group_map();
    for (refusal, names) in by_refusal.into_iter().sorted() {
        match refusal {
            Some(why) => warn(&format!("rebuilds will not work on {}: {why}", list(&names, 5)))?,
            None => {
                let builders = count(names.len(), "builder");
                print(format_args!(
                    "ok       source {name} can rebuild on {builders}, if the master lets {who} force builds\n"
                ))?;
            }
        }
    }
    Ok(())
}

fn print_left_out(source: &Source, watched: &[Builder], unwatched: &[String]) -> Result<()> {
    let Some(patterns) = &source.builders else { return Ok(()) };
    print(format_args!("ok       source {} leaves out {}\n", source.name, count(unwatched.len(), "builder")))?;
    for pattern in patterns.unmatched(watched.iter().map(|builder| &builder.name).chain(unwatched).map(String::as_str))
    {
        print(format_args!("warning  source {}: `{pattern}` matches no builder\n", source.name))?;
    }
    Ok(())
}

/// Outside text must not steer the terminal.
fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}
