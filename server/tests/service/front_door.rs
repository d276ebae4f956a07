//! A public master's proxy, its rate limit and its login, and the moments after fleetwatch has been down.

use fleetwatch::simulator::Trouble;

use crate::{rig::*, script::*};

#[tokio::test]
async fn incidents_are_served_from_the_first_moment_after_a_start() {
    let rig = Rig::new().await;
    rig.simulate(3, 60, 8);
    rig.world().fail(0, Trouble::disk_full());
    rig.sync().await;
    let server = rig.start(&[]).await;
    let (list, one) = tokio::join!(server.page("/incidents"), server.page("/incidents/1"));
    assert!(list.contains("amdgpu-offload-ubuntu-24") && !one.contains("a new builder"));
    assert!(!server.log().contains("panicked"));
}
