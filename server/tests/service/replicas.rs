//! A replica reads only what has changed, and still shows what the leader does.

use fleetwatch::simulator::Trouble;
use fleetwatch_triage::Span;

use crate::{rig::*, script::*};

const PATHS: [&str; 6] = ["builders", "families?window=30d", "workers", "commits", "flakes", "report?window=30d"];

async fn agree(leader: &Server, replica: &Server) {
    leader.settle().await;
    for path in PATHS.map(|path| format!("/api/v1/{path}")) {
        let told = async |server: &Server| server.page(&path).await.replace(&server.url, "");
        eventually(&path, async || (told(leader).await == told(replica).await).then_some(())).await;
    }
}

#[tokio::test]
async fn a_replica_keeps_up_over_days_and_after_a_gap_in_the_journal() {
    let rig = Rig::new().await;
    rig.world().wait(Span::days(-3));
    let mut simulation = rig.simulate(5, 12, 2);
    let leader = rig.serve().await;
    let replica = rig.start(&[]).await;
    for step in 0..6 {
        if step == 4 {
            rig.select("DELETE FROM journal RETURNING detail").await;
        }
        let until = rig.world().now + Span::hours(9);
        simulation.run_until(&mut rig.world(), until);
        agree(&leader, &replica).await;
    }
    assert!(!replica.log().contains("polls and alerts"));
}

#[tokio::test]
async fn a_replica_does_not_read_again_what_no_batch_touched() {
    let rig = Rig::new().await;
    rig.world().fleet(&["a", "b"]);
    let leader = rig.serve().await;
    let replica = rig.start(&[]).await;
    agree(&leader, &replica).await;
    // Only a reload of everything would notice this.
    rig.select("DELETE FROM builds WHERE builder = 0 RETURNING branch").await;
    rig.world().fail(1, Trouble::disk_full());
    agree(&leader, &replica).await;
    assert_eq!([&replica.builder("a").await["state"], &replica.builder("b").await["cause"]], ["passing", "infra"]);
}
