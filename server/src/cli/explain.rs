//! `fleetwatch explain`.

use std::fs::File;

use anyhow::{Context, Result};

use super::print;
use crate::{
    config::{Config, Options},
    explain,
};

pub async fn run(options: &Options, input: &str, changed: &[String], json: bool) -> Result<()> {
    let rules = Config::rules(options)?;
    let explanation = if input.starts_with("http://") || input.starts_with("https://") {
        explain::explain_build(input, changed, &rules, options.request_rate.unwrap_or_default()).await?
    } else {
        let reading = match input {
            "-" => explain::read(std::io::stdin().lock(), &rules).context("cannot explain standard input"),
            path => File::open(path)
                .map_err(Into::into)
                .and_then(|file| explain::read(file, &rules))
                .with_context(|| format!("cannot explain {path}")),
        };
        explain::explain_log(reading?, changed, &rules)
    };
    if json { print(format_args!("{:#}\n", serde_json::json!(explanation))) } else { print(explanation) }
}
