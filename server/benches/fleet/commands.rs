//! The subcommands whose cost does not depend on stored history.

use std::fs;

use anyhow::{Context, Result};

use crate::{Figures, probe::*, shown};

pub async fn measure(seed: u64) -> Result<Figures> {
    let (master, _) = simulated(seed, 40, 7).await?;
    let folder = tempfile::tempdir()?;
    let command = |arguments: &[&str]| fleetwatch(folder.path(), &master.url(), arguments);
    let failed = master.world().builds.iter().rfind(|build| build.trouble.is_some()).cloned().context("no failure")?;
    let url = format!("{}#/builders/{}/builds/{}", master.url(), failed.builder + 1, failed.number);
    fs::write(folder.path().join("short.log"), "a.cpp:1:2: error: use of undeclared identifier 'x'\n")?;
    fs::write(
        folder.path().join("hook.toml"),
        "[[webhook]]\nname = 'hook'\nkind = 'slack'\nurl = 'http://127.0.0.1:9/'",
    )?;

    let mut figures = Figures::new();
    for (label, arguments) in [
        ("`explain` on one line", &["explain", "short.log"][..]),
        ("`explain` on a build's URL, with no rate limit", &["explain", &url]),
        ("`alerts test --dry-run`", &["alerts", "test", "hook", "--dry-run", "--config", "hook.toml"]),
    ] {
        figures.push((label.to_owned(), shown(time_command(&mut command(arguments))?)));
    }
    let demo = Server::start(command(&["demo"])).await?;
    demo.wait_until_current().await?;
    figures.push(("`demo`, until all its history is judged".to_owned(), shown(demo.started.elapsed())));
    Ok(figures)
}
