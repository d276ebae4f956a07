//! Workers' load, what one more would change, faults that repeat, and staging builders.

use fleetwatch::simulator::{Simulation, Trouble, World};
use fleetwatch_triage::Span;
use serde_json::{Value, json};

use crate::{alerts::*, pages::text, rig::*, script::*};

const BUILDERS: usize = 12;

/// A simulated week. Two pairs of builders share their workers, and `boosted` has one more of its own.
fn week(world: &mut World, seed: u64, boosted: Option<usize>) {
    let end = world.now;
    let mut simulation = Simulation::new(seed, end - Span::days(7), BUILDERS, 150.0).without_faults();
    simulation.hire(world);
    for builder in [1, 6] {
        world.builders[builder].workers = world.builders[builder - 1].workers.clone();
    }
    if let Some(builder) = boosted {
        let spare = world.add_worker("one-more");
        world.builders[builder].workers.push(spare);
    }
    simulation.run_until(world, end);
}

/// The median wait for a verdict in seconds and the commits per build, from the simulator's own records.
fn as_simulated(world: &World, builder: usize) -> [f64; 2] {
    let builds: Vec<_> =
        world.builds.iter().filter(|build| build.builder == builder && build.ending.is_some()).collect();
    let triggers =
        world.commits.iter().enumerate().filter(|(_, commit)| {
            world.builders[builder].projects.contains(&commit.files[0].split('/').next().unwrap())
        });
    let waits = triggers.filter_map(|(place, commit)| {
        Some(
            builds.iter().filter(|build| build.commit >= Some(place)).map(|build| build.ending.unwrap().0).min()?
                - commit.at,
        )
    });
    let waits: Vec<Span> = waits.collect();
    [Span::median(waits.iter().copied()).unwrap().0 as f64, waits.len() as f64 / builds.len() as f64]
}

fn figures(service: &Value) -> [f64; 2] {
    ["verdict_wait", "commits_per_build"].map(|name| service[name].as_f64().unwrap())
}

#[tokio::test]
async fn the_forecast_for_one_more_worker_is_within_a_fifth_of_a_rerun_with_that_worker() {
    for seed in [5, 6] {
        let rig = Rig::on_sqlite().await;
        let empty = rig.world().clone();
        week(&mut rig.world(), seed, None);
        let page = rig.serve().await.json("/api/v1/workers").await;
        let mut largest_gain = 1.0_f64;
        for builder in 0..BUILDERS {
            let name = rig.world().builders[builder].name.clone();
            let row = page["builders"].as_array().unwrap().iter().find(|row| row["name"] == name).unwrap();
            let mut rerun = empty.clone();
            week(&mut rerun, seed, Some(builder));
            let is_within = |share: f64, ours: [f64; 2], theirs: [f64; 2]| {
                assert!((0..2).all(|at| (ours[at] / theirs[at] - 1.0).abs() <= share), "{name}: {ours:?} {theirs:?}");
            };
            is_within(0.02, figures(row), as_simulated(&rig.world(), builder));
            is_within(0.2, figures(&row["with_one_more_worker"]), as_simulated(&rerun, builder));
            largest_gain = largest_gain.max(figures(row)[1] / as_simulated(&rerun, builder)[1]);
        }
        assert!(largest_gain > 2.0, "a forecast of no change would pass");
    }
}

#[tokio::test]
async fn a_worker_is_listed_with_its_load_its_siblings_and_the_fault_that_it_keeps_having() {
    let (rig, server, receiver) = watched("").await;
    let pair = rig.world().add_builder("pair", &["full", "well"]);
    for days in [0, 4, 4] {
        rig.world().wait(Span::days(days));
        rig.world().commit(UNRELATED);
        rig.world().build_on(pair, 0, None);
        rig.world().build_on(pair, 1, None);
        receiver.heard(&server).await;
        rig.world().build_on(pair, 0, Some(Trouble::disk_full()));
        receiver.heard(&server).await;
    }
    rig.world().workers[0].connected = false;
    server.settle().await;
    let phrase = "the third full disk in 9 days";
    let messages = rig.select("SELECT message FROM outbox ORDER BY id").await;
    assert!(messages.last().unwrap().contains(phrase) && !messages[0].contains("full disk in"), "{messages:?}");
    for path in ["/incidents/3", "/workers"] {
        assert!(text(&server.page(path).await).contains(phrase), "{path}");
    }
    let workers = server.list("workers?window=2h&builders=pair,a").await;
    let row = |worker: &Value| {
        json!([worker["name"], worker["state"], worker["busy"], worker["infra_failures"], worker["sibling_builds"]])
    };
    let expected = [
        json!(["a-worker", "offline", 0.0, 0, 0]),
        json!(["full", "sick", 0.167, 1, 1]),
        json!(["well", "idle", 0.083, 0, 2]),
    ];
    assert_eq!(workers.iter().map(row).collect::<Vec<_>>(), expected);
    let metrics = server.page("/metrics").await;
    for line in [r#"worker_busy_ratio{source="lab",worker="full"} 0.014"#, r#"builder="pair",family="pair"} 600"#] {
        assert!(metrics.contains(line), "{line} in {metrics}");
    }
}

#[tokio::test]
async fn a_staging_builder_is_ready_only_once_chance_cannot_explain_its_record() {
    let mut rig = Rig::current(Span::days(3)).await;
    rig.config = "[staging]\nbuilders = ['trial-*']\ndays = 2".to_owned();
    rig.world().fleet(&["trial-good", "trial-noisy", "old"]);
    let server = rig.serve().await;
    let results = async || {
        server.settle().await;
        let mut results = Vec::new();
        for name in ["trial-good", "trial-noisy", "old"] {
            results.push(server.json(&format!("/api/v1/builders/lab/{name}")).await["readiness"]["result"].take());
        }
        json!(results)
    };
    assert_eq!(results().await, json!(["too-early", "too-early", null]));
    for round in 0..60 {
        let mut world = rig.world();
        world.wait(Span::minutes(30));
        world.commit(UNRELATED);
        world.pass(0);
        world.build_on(1, 0, (round % 2 == 0).then(Trouble::disk_full));
    }
    assert_eq!(results().await, json!(["met", "not-met", null]));
    rig.world().workers[0].connected = false;
    assert_eq!(results().await[0], "not-met");
    rig.world().workers[0].connected = true;
    let page = text(&server.page("/builders/lab/trial-noisy").await);
    assert!(page.contains("Not ready for production") && page.contains("and probably 3"), "{page}");
    rig.config = "[staging]\nfalse_alarms = 20".to_owned();
    assert!(stderr(&run(rig.command(&["check"])).await).contains("write 0.2 for 20%"));
}
