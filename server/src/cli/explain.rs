//! `fleetwatch explain`.

use std::fs::File;

use anyhow::{Context, Result, ensure};
use fleetwatch_triage::{
    cause::Layout,
    logs::{LogReader, RuleSet, Setting},
};

use super::print;
use crate::{
    config::{Config, Options},
    explain::{self, Explanation},
};

#[derive(clap::Args)]
pub struct Question {
    /// A file, a Buildbot build's URL, or - for standard input
    #[arg(value_name = "FILE|URL|-")]
    input: String,
    /// A path that your change touches; repeat it for several
    #[arg(long, value_name = "PATH")]
    changed: Vec<String>,
    /// The same step's log from a build that passed: what that prints too explains nothing
    #[arg(long, value_name = "FILE")]
    baseline: Option<String>,
    /// The builder that the log is from, for rules that hold only on some
    #[arg(long, value_name = "NAME")]
    builder: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(options: &Options, question: &Question) -> Result<()> {
    let (rules, layout) = Config::rules(options)?;
    let Question { input, changed, baseline, builder, json } = question;
    let explanation = if input.starts_with("http://") || input.starts_with("https://") {
        ensure!(baseline.is_none() && builder.is_none(), "a build's URL brings its own --baseline and --builder");
        explain::explain_build(input, changed, &rules, &layout, options.request_rate.unwrap_or_default()).await?
    } else {
        explain_file(question, &rules, &layout)?
    };
    if *json { print(format_args!("{:#}\n", serde_json::json!(explanation))) } else { print(explanation) }
}

fn explain_file(question: &Question, rules: &RuleSet, layout: &Layout) -> Result<Explanation> {
    let builder = question.builder.as_deref();
    let mut baseline = None;
    if let Some(path) = &question.baseline {
        ensure!(path != "-" || question.input != "-", "the log and --baseline cannot both be standard input");
        let mut pass = LogReader::of_pass(rules, builder);
        read(path, &mut pass).with_context(|| format!("cannot use {} as the baseline", name_of(path)))?;
        baseline = Some(pass.into_baseline());
    }
    let mut reader = LogReader::new(rules, Setting { builder, baseline: baseline.as_ref() });
    read(&question.input, &mut reader).with_context(|| format!("cannot explain {}", name_of(&question.input)))?;
    Ok(explain::explain_log(reader.finish(), &question.changed, rules, layout))
}

fn read(path: &str, reader: &mut LogReader) -> Result<()> {
    match path {
        "-" => explain::read(std::io::stdin().lock(), reader),
        path => explain::read(File::open(path)?, reader),
    }
}

fn name_of(path: &str) -> &str {
    if path == "-" { "standard input" } else { path }
}
