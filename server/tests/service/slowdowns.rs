//! Slowdowns, from the master's builds to pages, the API and chat.

use fleetwatch::simulator::World;
use fleetwatch_triage::Span;
use serde_json::json;

use crate::{alerts::*, pages::text, receiver::*, rig::*, script::*};

/// Each round is a commit and a pass on each builder and worker, which varies by 10% and takes `ratio` times as long.
fn rounds(world: &mut World, random: &mut fastrand::Rng, count: usize, places: &[(usize, usize, f64)]) -> String {
    let first = world.commits.len();
    for _ in 0..count {
        world.commit(PARSER);
        for &(builder, worker, ratio) in places {
            let usual = 1200.0 * (1.0 + 0.1 * ((0..12).map(|_| random.f64()).sum::<f64>() - 6.0));
            let build = world.start(builder, world.builders[builder].workers[worker]);
            world.builds[build].overtime = Span((usual * (ratio - 1.0)) as i64);
            world.wait(Span((usual * ratio) as i64));
            world.finish(build, None);
        }
    }
    world.commits[first].revision.clone()
}

#[tokio::test]
async fn a_slowdown_of_30_percent_is_found_within_15_builds_in_nine_runs_of_ten() {
    let mut found = 0;
    for seed in 100..120 {
        let rig = Rig::on_sqlite().await;
        let random = &mut fastrand::Rng::with_seed(seed);
        rig.world().add_builder("a", &["a-worker"]);
        rounds(&mut rig.world(), random, 50, &[(0, 0, 1.0)]);
        let culprit = rounds(&mut rig.world(), random, 15, &[(0, 0, 1.3)]);
        if let [only] = &rig.serve().await.list("slowdowns").await[..] {
            let names_it = only["candidates"].as_array().unwrap().iter().take(3).any(|one| one["revision"] == culprit);
            found += usize::from(names_it && only["step"] == "test");
        }
    }
    assert!(found >= 18, "{found} of 20");
}

#[tokio::test]
async fn a_commits_slowdown_is_shown_and_told_once_to_those_who_ask_and_is_no_incident() {
    let mut rig = Rig::new().await;
    let asking = Receiver::start(ChatService::Json).await;
    let other = Receiver::start(ChatService::Json).await;
    rig.config = asking.config("asking", "slowdowns = true") + &other.config("other", "");
    rig.config += "[[team]]\nname = 'gpu'\nbuilders = ['a']";
    let random = &mut fastrand::Rng::with_seed(1);
    rig.world().fleet(&["a", "b", "c"]);
    rounds(&mut rig.world(), random, 40, &[(0, 0, 1.0), (1, 0, 1.0), (2, 0, 1.0)]);
    let server = rig.serve().await;
    assert_eq!(asking.heard(&server).await, NOTHING);
    let slower = [(0, 0, 1.6), (1, 0, 1.4), (2, 0, 1.0)];
    let culprit = rounds(&mut rig.world(), random, 20, &slower);
    asking.wait_for(1).await;
    rounds(&mut rig.world(), random, 20, &slower);
    drop(server);
    let server = rig.serve().await;
    assert_eq!((asking.heard(&server).await.len(), other.heard(&server).await.len()), (1, 0));

    let [found] = &server.list("slowdowns").await[..] else { panic!("not one slowdown") };
    assert_eq!(json!([found["builders"], found["cause"], found["step"]]), json!([["a", "b"], "commit", "test"]));
    assert!(found["candidates"][0]["revision"] == culprit && (1.5..1.7).contains(&found["ratio"].as_f64().unwrap()));
    assert!(server.list("incidents").await.is_empty() && server.list("slowdowns?builders=c").await.is_empty());
    assert!(server.page("/builders/lab/a").await.contains(r#"class="marker""#));
    let page = text(&server.page("/teams/gpu").await);
    assert!(page.contains("a takes 1.6 times as long") && page.contains(&culprit[..10]), "{page}");

    rounds(&mut rig.world(), random, 10, &[(0, 0, 1.0), (1, 0, 1.0)]);
    server.settle().await;
    assert!(server.list("slowdowns").await.is_empty());
    assert!(server.list("slowdowns?since=0").await[0]["until"].is_string());
}

#[tokio::test]
async fn one_slow_machine_names_no_commit() {
    let rig = Rig::new().await;
    let random = &mut fastrand::Rng::with_seed(2);
    rig.world().add_builder("a", &["well", "slow"]);
    rounds(&mut rig.world(), random, 40, &[(0, 0, 1.0), (0, 1, 1.0)]);
    rounds(&mut rig.world(), random, 20, &[(0, 0, 1.0), (0, 1, 1.5)]);
    let [found] = &rig.serve().await.list("slowdowns").await[..] else { panic!("not one slowdown") };
    assert_eq!(json!([found["cause"], found["workers"], found["candidates"]]), json!(["machine", ["slow"], []]));
}
