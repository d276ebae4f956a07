//! Flags, variables and the config file.

use crate::{rig::*, script::*};

const HOOK: &str = "[[webhook]]\nname = 'hook'\nurl = 'http://127.0.0.1:9/secret-part'\n";

async fn check(rig: &Rig, arguments: &[&str]) -> Result<String, String> {
    let output = run(rig.command(&[&["check"], arguments].concat())).await;
    let said = String::from_utf8_lossy(&output.stdout).into_owned() + &stderr(&output);
    if output.status.success() { Ok(said) } else { Err(said) }
}

#[tokio::test]
async fn a_bad_setting_is_refused_with_its_name_and_what_is_allowed() {
    let mut rig = Rig::on_sqlite().await;
    for (config, expected) in [
        ("\npol_every = '1s'".to_owned(), &["line 2", "pol_every", "poll_every"][..]),
        ("backfill = 14".to_owned(), &["line 1", "backfill", "14d"]),
        ("write_token = 'short'".to_owned(), &["write_token", "12"]),
        (format!("{HOOK}kind = 'irc'"), &["line 4", "irc", "slack, discord"]),
        (format!("{HOOK}kind = 'slack'\nteams = ['gpu']"), &["hook", "no team `gpu`"]),
        (format!("{HOOK}kind = 'json'\nsecret = 'secret-part'"), &["hook", "whsec_"]),
        (format!("{HOOK}kind = 'slack'\npublic_url = 'http://a'"), &["line 5", "public_url", "move it above"]),
        (HOOK.replace("part'", "part"), &["line 3"]),
        (
            "[[webhook]]\nname = 'hook'\nkind = 'slack'\nurl_env = 'NOT_SET_ANYWHERE'".to_owned(),
            &["NOT_SET_ANYWHERE is not set"],
        ),
        ("[[team]]\nname = “gpu”".to_owned(), &["line 2"]),
        ("[[rule]]\nname = 'mine'\nkind = 'disk'\npattern = '('".to_owned(), &["rule `mine`", "unclosed group"]),
        (
            "[[rule]]\nname = 'mine'\nkind = 'disk'\npattern = 'a'\nmatches = ['b']".to_owned(),
            &["rule `mine`", "must match `b`"],
        ),
        ("disabled_rules = ['disk']".to_owned(), &["no rule `disk`", "disk-full"]),
    ] {
        rig.config = config;
        let said = check(&rig, &[]).await.unwrap_err();
        assert!(expected.iter().all(|part| said.contains(part)) && !said.contains("secret-part"), "{said}");
    }
    rig.config.clear();
    for (flag, value) in
        [("--request-rate", "0"), ("--poll-every", "0s"), ("--source", "http://127.0.0.1:9"), ("--listen", "3000")]
    {
        assert!(check(&rig, &[flag, value]).await.unwrap_err().contains(flag), "{flag}");
    }
}

#[tokio::test]
async fn a_file_works_as_people_save_it() {
    let mut rig = Rig::on_sqlite().await;
    rig.world().fleet(&["a"]);
    let rule = "[[rule]]\nname = 'mine'\nkind = 'Stale_Build'\npattern = 'x'\n";
    rig.config = format!(
        "\u{feff}request_rate = '5'\n{HOOK}kind = 'Google Chat'\ncauses = ['INFRA']\nwait = '2 Minutes'\n{rule}"
    )
    .replace('\n', "\r\n");
    let said = check(&rig, &[]).await.unwrap();
    assert!(said.contains("source lab") && said.contains("webhook hook (google-chat) covers 1 builder"), "{said}");
    rig.master.stop();
    assert!(check(&rig, &[]).await.unwrap_err().contains("FAILED   source lab"));
}

#[tokio::test]
async fn flags_beat_variables_which_beat_the_file() {
    let mut rig = Rig::on_sqlite().await;
    rig.config = format!("database = 'from-file.db'\n[[source]]\nname = 'filed'\nurl = '{}'", rig.master.url());
    assert!(check(&rig, &["--database", "from-flag.db"]).await.unwrap().contains("from-flag.db"));
    assert!(check(&rig, &[]).await.unwrap().contains("first.db"));
    let mut command = rig.command(&["check"]);
    command.env_remove("FLEETWATCH_DATABASE").env_remove("FLEETWATCH_SOURCE");
    let said = String::from_utf8(run(command).await.stdout).unwrap();
    assert!(said.contains("from-file.db") && said.contains("source filed"), "{said}");
}

#[tokio::test]
async fn the_example_config_is_valid() {
    let rig = Rig::on_sqlite().await;
    let mut command =
        rig.command(&["check", "--config", concat!(env!("CARGO_MANIFEST_DIR"), "/../deploy/fleetwatch.toml")]);
    command.envs([("DISCORD_WEBHOOK", "http://127.0.0.1:9/"), ("SLACK_WEBHOOK", "http://127.0.0.1:9/")]);
    let output = run(command).await;
    assert!(output.status.success(), "{}", stderr(&output));
}

#[tokio::test]
async fn check_says_which_file_it_read_and_which_source_a_builder_is_on() {
    let mut rig = Rig::on_sqlite().await;
    rig.world().fleet(&["a"]);
    rig.config = "[[team]]\nname = 'all'\nbuilders = ['*']".to_owned();
    let sources = format!("one={0},two={0}", rig.master.url());
    let said = check(&rig, &["--source", &sources]).await.unwrap();
    assert!(said.contains("fleetwatch.toml") && said.contains("team all: one/a, two/a"), "{said}");
    let mut command = rig.command(&["check"]);
    command.env_remove("FLEETWATCH_CONFIG");
    assert!(String::from_utf8(run(command).await.stdout).unwrap().contains("settings: no file"));
}

#[tokio::test]
async fn an_error_that_nobody_reads_keeps_its_exit_code() {
    let rig = Rig::on_sqlite().await;
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let status = rig.command(&["explain", "no-such.log"]).stderr(writer).status().unwrap();
    assert_eq!(status.code(), Some(1));
}
