//! A report in words: its headline, its short form for chat, and its Markdown.

use fleetwatch_app::model::Report;
use fleetwatch_triage::{
    Cause, Span,
    text::{count, percent, shorten},
};
use itertools::Itertools;

use crate::views::base::{Lens, markdown::markdown_text};

const LINES_IN_CHAT: usize = 3;
const LONGEST_NAME_IN_CHAT: usize = 120;

/// One of a report's lists.
struct Section<'r> {
    title: &'static str,
    lines: Vec<Line<'r>>,
}

struct Line<'r> {
    name: &'r str,
    link: &'r str,
    remark: String,
}

pub fn headline(report: &Report) -> String {
    let lost = report.lost.total();
    let mut sentences = Vec::new();
    if report.time_broken.is_none() {
        sentences.push("No build is held from this period.".to_owned());
    } else if lost == Span(0) {
        sentences.push(format!("No time was lost, in {}.", count(report.builds as usize, "build")));
    } else {
        let share = percent(report.time_broken);
        sentences.push(format!("{} builder-hours were lost, {share} of the time{}.", lost.in_hours(), trend(report)));
        let worst = Cause::ALL.iter().max_by_key(|cause| report.lost.get(**cause));
        sentences.extend(
            worst.map(|&cause| format!("{} cost most: {} hours.", what(cause), report.lost.get(cause).in_hours())),
        );
    }
    sentences.extend(report.history_from.map(|from| format!("History begins on {}.", from.utc())));
    sentences.join(" ")
}

fn trend(report: &Report) -> String {
    let Some(before) = report.lost_before.map(|before| before.total()) else { return String::new() };
    let lost = report.lost.total();
    if lost.in_hours() == before.in_hours() {
        return ", as in the period before".to_owned();
    }
    format!(", {} from {} in the period before", if lost > before { "up" } else { "down" }, before.in_hours())
}

fn what(cause: Cause) -> &'static str {
    match cause {
        Cause::Infra => "Infrastructure",
        Cause::Commit => "Commits",
        Cause::Flaky => "Flakes",
        Cause::Unknown => "Failures with no known cause",
    }
}

fn figures(report: &Report) -> Vec<(String, String)> {
    let builds = count(report.builds as usize, "build");
    let failed = format!("{} of {builds}, in {}", report.failures.total(), count(report.incidents, "incident"));
    let all = [
        ("Failed", Some(failed)),
        ("Time to claim", report.time_to_claim.describe()),
        ("Time to recover", report.time_to_recover.describe()),
    ];
    all.into_iter().filter_map(|(label, value)| Some((label.to_owned(), value?))).collect()
}

/// Those that have a line.
fn sections(report: &Report) -> impl Iterator<Item = Section<'_>> {
    let incidents = report.costliest.iter().map(|incident| Line {
        name: &incident.title,
        link: &incident.link,
        remark: format!("{} hours on {}", incident.lost.in_hours(), count(incident.builders, "builder")),
    });
    let flakes = report.flakes.iter().map(|flake| Line {
        name: &flake.name,
        link: &flake.link,
        remark: format!("{} on {}", count(flake.failures, "failure"), count(flake.builders, "builder")),
    });
    let repeats = report.repeat_offenders.iter().map(|repeat| Line {
        name: &repeat.worker,
        link: &repeat.link,
        remark: repeat.phrase.clone(),
    });
    let slowdowns = report.slowdowns.iter().map(|slowdown| Line {
        name: &slowdown.title,
        link: &slowdown.link,
        remark: format!("since {}", slowdown.since.utc()),
    });
    let all = [
        Section { title: "Costliest incidents", lines: incidents.collect() },
        Section { title: "Worst flakes", lines: flakes.collect() },
        Section { title: "Repeat offenders", lines: repeats.collect() },
        Section { title: "Slowdowns", lines: slowdowns.collect() },
    ];
    all.into_iter().filter(|section| !section.lines.is_empty())
}

/// Labels and values, to follow the headline.
pub fn short_form(report: &Report) -> Vec<(String, String)> {
    let hours = report.by_cause().map(|(cause, [hours, ..])| format!("{hours} {}", cause.noun())).join(", ");
    let mut facts = vec![("Builder-hours lost".to_owned(), hours)];
    facts.extend(figures(report));
    for Section { title, lines } in sections(report) {
        let line = |line: &Line| format!("{} ({})", shorten(line.name, LONGEST_NAME_IN_CHAT), line.remark);
        facts.push((title.to_owned(), lines.iter().take(LINES_IN_CHAT).map(line).join("; ")));
    }
    facts
}

pub fn as_markdown(lens: Lens, report: &Report) -> String {
    let causes = report.by_cause().map(|(cause, figures)| format!("| {} | {} |", cause.label(), figures.join(" | ")));
    let mut blocks = vec![
        format!("# {}", markdown_text(&report.title())),
        format!("**{}**", report.headline),
        format!(
            "| Cause | Builder-hours | The period before | Failed builds |\n|---|--:|--:|--:|\n{}",
            causes.format("\n")
        ),
        figures(report).iter().map(|(label, value)| format!("- {label}: {value}")).join("\n"),
    ];
    for Section { title, lines } in sections(report) {
        let item = |line: &Line| {
            format!("- [{}]({}): {}", markdown_text(line.name), lens.absolute(line.link), markdown_text(&line.remark))
        };
        blocks.push(format!("## {title}"));
        blocks.push(lines.iter().map(item).join("\n"));
    }
    blocks.push(format!(
        "From {} to {}. [The page]({})\n",
        report.from.utc(),
        report.until.utc(),
        lens.absolute(&report.link)
    ));
    blocks.join("\n\n")
}
