//! Copying a database, and reaching a master through a proxy.

use fleetwatch::simulator::Trouble;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

use crate::{actions::*, alerts::*, rig::*, script::*};

#[tokio::test]
async fn a_history_survives_a_copy_there_and_back_and_a_copy_never_overwrites() {
    let (mut rig, mut server, receiver) = watched("").await;
    rig.world().fail(0, Trouble::disk_full());
    receiver.heard(&server).await;
    post(&server, "/incidents/1/claim", "name=on-call", &[BEARER]).await;
    receiver.wait_for(2).await;
    server.terminate().await;
    let first = rig.database.clone();
    let history = rig.stored_history().await;
    rig.copy_there_and_back().await;
    assert_eq!(rig.stored_history().await, history);
    assert!(stderr(&run(rig.command(&["copy", "--to", &first])).await).contains("never overwrites"));

    rig.world().pass(0);
    let server = rig.serve().await;
    assert_eq!(server.incident().await["claim"]["name"], "on-call");
    assert_eq!(receiver.heard(&server).await, [DISK_OPENED, DISK_CLAIMED, DISK_RESOLVED]);
}

impl Rig {
    /// By way of an SQLite file, to a new database of the kind that tests run on.
    pub async fn copy_there_and_back(&mut self) {
        let file = self.folder.path().join("between.db").display().to_string();
        let first = self.database.clone();
        self.use_new_database().await;
        for (from, to) in [(&first, &file), (&file, &self.database)] {
            let output = run(self.command(&["copy", "--database", from, "--to", to])).await;
            assert!(output.status.success(), "{}", stderr(&output));
        }
    }
}

/// Answers SOCKS 5 requests for any name by connecting to `master`.
async fn socks_proxy(listener: TcpListener, master: String) -> std::io::Result<()> {
    loop {
        let (mut client, _) = listener.accept().await?;
        let mut bytes = [0; 300];
        client.read_exact(&mut bytes[..3]).await?;
        client.write_all(&[5, 0]).await?;
        client.read_exact(&mut bytes[..5]).await?;
        let name_and_port = usize::from(bytes[4]) + 2;
        client.read_exact(&mut bytes[..name_and_port]).await?;
        client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).await?;
        let mut master = TcpStream::connect(&master).await?;
        tokio::spawn(async move { tokio::io::copy_bidirectional(&mut client, &mut master).await });
    }
}

#[tokio::test]
async fn a_master_is_reached_through_a_socks_proxy() {
    let rig = Rig::on_sqlite().await;
    rig.world().fleet(&["a"]);
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let proxy = format!("socks5h://{}", listener.local_addr().unwrap());
    tokio::spawn(socks_proxy(listener, rig.master.url().replace("http://", "").replace('/', "")));
    let mut command = rig.command(&["check", "--source", "lab=http://master.invalid/"]);
    command.env("HTTP_PROXY", &proxy).env("http_proxy", &proxy);
    assert!(String::from_utf8(run(command).await.stdout).unwrap().contains("1 builder"));
}
