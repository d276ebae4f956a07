//! What a poll costs when much is broken.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use fleetwatch::simulator::{Master, Trouble, World};
use fleetwatch_triage::Span;
use itertools::Itertools;

use crate::{Figures, probe::*, shown};

const POLLS: u32 = 10;
const BROKEN_BUILDERS: usize = 100;

pub async fn measure(seed: u64) -> Result<Figures> {
    let mut figures = Figures::new();
    for (label, trouble, builders, rounds) in [
        ("5,000 failing tests on 100 builders", failing_tests(5000), BROKEN_BUILDERS, 3),
        ("An outage on every worker", Trouble::no_network(), usize::MAX, 3),
        ("10,000 red builds of 40 tests each", failing_tests(40), BROKEN_BUILDERS, 100),
    ] {
        let (master, _) = simulated(seed, 212, 7).await?;
        let trouble = Arc::new(trouble);
        for _ in 0..rounds {
            fail(&mut master.world(), 0..builders, &trouble);
        }
        figures.push((label.to_owned(), poll(&master, &trouble).await?));
    }
    Ok(figures)
}

fn failing_tests(count: usize) -> Trouble {
    let names = (0..count).map(|index| format!("LLVM :: Transforms/Pass{}/case-{index}.ll", index % 50)).collect_vec();
    Trouble::tests(&names.iter().map(String::as_str).collect_vec())
}

/// Lands a commit, which each of these builders then fails on.
fn fail(world: &mut World, builders: std::ops::Range<usize>, trouble: &Arc<Trouble>) {
    world.land("Rework a pass", "", vec!["llvm/lib/Transforms/Pass.cpp".to_owned()]);
    let builders = builders.start..builders.end.min(world.builders.len());
    let builds = builders.map(|builder| world.start(builder, world.builders[builder].workers[0])).collect_vec();
    world.wait(Span::minutes(5));
    for build in builds {
        world.finish(build, Some(trouble.clone()));
    }
}

/// Each poll brings five more failures, which is a minute's builds at LLVM's pace.
async fn poll(master: &Master, trouble: &Arc<Trouble>) -> Result<String> {
    let folder = tempfile::tempdir()?;
    let server = Server::start(fleetwatch(folder.path(), &master.url(), &["--poll-every", "300ms"])).await?;
    server.wait_until_current().await?;
    let used = server.processor_time()?;
    for poll in 0..POLLS as usize {
        let polls = server.polls().await?;
        fail(&mut master.world(), poll * 5..poll * 5 + 5, trouble);
        while server.polls().await? == polls || server.status().await?["unread_logs"] != 0 {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }
    let each = (server.processor_time()? - used) / POLLS;
    let mut wall = Vec::new();
    for round in 0..ROUNDS {
        wall.push(time_request(&server.http, &server.uncached("/wall", round)).await?.0);
    }
    Ok(format!(
        "{} of CPU a poll; `/wall` {}; {} MB",
        shown(each),
        shown(crate::median(wall)),
        server.peak_megabytes()?
    ))
}
