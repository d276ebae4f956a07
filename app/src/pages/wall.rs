//! The wall: is anything of ours broken, and is it ours to fix? It never scrolls and names no author.

use leptos::prelude::*;

use super::document;
use crate::{
    Cause, Links, Span, State, charts,
    components::*,
    model::{BuilderSummary, Frame, Health, Link, Standing, WallCard, WallPage},
    text::{count, list, percent, short_revision},
};

const MOST_CARDS: usize = 24;
/// With more builders than this, tiles have no room for names.
const MOST_NAMED: usize = 24;

#[derive(Clone, Copy)]
enum Tiles {
    Named,
    /// `shape` is about how many times wider than high a family's panel is.
    Small {
        shape: f64,
        fewest_across: usize,
    },
}

pub fn wall(frame: Frame, page: WallPage) -> String {
    let prefix = frame.prefix.clone();
    document(|| {
        let (links, WallPage { scope, cards, families }) = (Links { prefix: &prefix }, page);
        let builders = || families.iter().flat_map(|(_, builders)| builders);
        let header = header(&builders().collect::<Vec<_>>(), Link::new(scope, links.overview()), &frame);
        let is_stale = frame.sources.iter().any(|source| source.error.is_some());
        let named = builders().count() <= MOST_NAMED && families.len() <= 6;
        let class = format!(
            "board{}{} load-{}",
            if is_stale { " stale" } else { "" },
            if named { " named" } else { "" },
            cards.len().min(7)
        );
        let family_columns =
            families.len().div_ceil(families.len().div_ceil(if cards.is_empty() { 5 } else { 8 }).max(1)).max(1);
        let largest = families.iter().map(|(_, builders)| builders.len()).max().unwrap_or(0);
        let layout = match (named, family_columns) {
            (true, _) => Tiles::Named,
            (false, 0..=3) => Tiles::Small { shape: 8.0, fewest_across: 12 },
            (false, _) => Tiles::Small { shape: 5.5, fewest_across: (largest / 2).clamp(6, 12) },
        };
        let panels = each(&families, |(health, builders)| family(health, builders, layout, links));
        let (incidents, notices) = (incident_cards(cards, links), view! { <Notices frame=frame.clone() /> });
        view! {
            <Document frame title="Wall".to_owned() class="wall">
                {notices}
                <main id="main" class=class data-live="">
                    {header}
                    {incidents}
                    <div class=format!("families columns-{family_columns}")>{panels}</div>
                </main>
            </Document>
        }
    })
}

/// The answer in one line, and how many builders are in each state.
fn header(builders: &[&BuilderSummary], scope: Link, frame: &Frame) -> impl IntoView + use<> {
    let with = |cause| builders.iter().filter(|builder| builder.cause == Some(cause)).count();
    let passing = builders.iter().filter(|builder| builder.state == State::Passing).count();
    let (standing, headline) = match Cause::ALL.iter().copied().find(|cause| with(*cause) > 0) {
        Some(Cause::Infra) => (
            Standing::Broken(Cause::Infra),
            format!("Ours to fix: {} broken by infra", count(with(Cause::Infra), "builder")),
        ),
        Some(Cause::Unknown) => {
            (Standing::Broken(Cause::Unknown), format!("Undecided: {} failing", count(with(Cause::Unknown), "builder")))
        }
        Some(Cause::Commit) => (
            Standing::Broken(Cause::Commit),
            format!("Not our machines: {} broken by commits", count(with(Cause::Commit), "builder")),
        ),
        Some(Cause::Flaky) => (Standing::Broken(Cause::Flaky), "Nothing but flakes".to_owned()),
        None if frame.sources.iter().any(|source| source.standstill.is_some()) => {
            (Standing::Idle, "Nothing is moving".to_owned())
        }
        None if passing == 0 => (Standing::Idle, "No results yet".to_owned()),
        None => (Standing::Passing, "Nothing is broken".to_owned()),
    };
    let tally = each(
        Cause::ALL,
        |cause| view! { <li><Mark standing=Standing::Broken(*cause) /><b>{with(*cause)}</b>{cause.label()}</li> },
    );
    view! {
        <header class=standing.class()>
            <h1><Mark standing />{headline}</h1>
            <ul>{tally}<li><Mark standing=Standing::Passing /><b>{passing}</b>"Passing"</li></ul>
            <To link=scope />
        </header>
    }
}

fn incident_cards(mut cards: Vec<WallCard>, links: Links) -> impl IntoView + use<> {
    let columns = match cards.len() {
        0..=1 => 1,
        2 | 4 => 2,
        3..=9 => 3,
        10..=16 => 4,
        17..=20 => 5,
        _ => 6,
    };
    let more = (cards.len() > MOST_CARDS).then(|| {
        let hidden = cards.split_off(MOST_CARDS - 1).len();
        view! { <a class="incident idle" href=links.to("/incidents?open=true")><div><h2>{format!("and {hidden} more")}</h2></div></a> }
    });
    (!cards.is_empty())
        .then(|| view! { <div class=format!("incidents columns-{columns}")>{each(cards, card)}{more}</div> })
}

fn card(WallCard { incident, builders, rebuilding }: WallCard) -> impl IntoView {
    let verdict = incident.verdict;
    let suspect = verdict.suspects.first().map(|revision| {
        format!("Suspect {}{}", short_revision(revision), if verdict.suspect_is_sure { "" } else { " (unsure)" })
    });
    let rebuilding = rebuilding.map(|left| match left {
        Some(left) if left >= Span::MINUTE => format!("Rebuilding, about {left} left"),
        Some(_) => "Rebuilding, due any moment".to_owned(),
        None => "Rebuilding".to_owned(),
    });
    let fixed = verdict.fixed_by.map(|fix| format!("Fixed by {}", short_revision(&fix)));
    let claim = incident.claim.map(|claim| format!("Claimed by {}", claim.name));
    let status: Vec<String> = [claim, fixed.or(suspect), rebuilding].into_iter().flatten().collect();
    let detail = match verdict.error {
        Some(error) => view! { <code>{telling_part(&error)}</code> }.into_any(),
        None => view! { <p class="why">{verdict.evidence.into_iter().next()}</p> }.into_any(),
    };
    let hit = if builders.len() > 1 {
        format!("{}: {}", count(builders.len(), "builder"), list(&builders, 3))
    } else {
        builders.concat()
    };
    view! {
        <a class=format!("incident {}", verdict.cause) href=incident.link>
            <div>
                <header><i class="mark"></i><b>{verdict.cause.label()}</b><span>{incident.duration.to_string()}</span></header>
                <h2>{incident.title}</h2>
                {detail}
                <p>{hit}</p>
                <footer>{status.join(" · ")}</footer>
            </div>
        </a>
    }
}

/// The line with its long paths cut to their last part, which leaves room for the error itself.
fn telling_part(error: &str) -> String {
    let shortened = |word: &str| {
        let path = word.trim_start_matches(['\'', '"', '`', '‘', '(', '[', '<']);
        let is_long = path.len() > 40 && !path.contains("://");
        [&word[..word.len() - path.len()], if is_long { crate::text::base_name(path) } else { path }].concat()
    };
    error.trim_matches(['*', ' ']).split(' ').map(shortened).collect::<Vec<_>>().join(" ")
}

fn family(health: &Health, builders: &[BuilderSummary], layout: Tiles, links: Links) -> impl IntoView + use<> {
    let tiles = match layout {
        Tiles::Named => named_tiles(builders).into_any(),
        Tiles::Small { shape, fewest_across } => small_tiles(builders, shape, fewest_across).into_any(),
    };
    view! {
        <section>
            <header>
                <a href=links.family(&health.name)>{health.name.clone()}</a>
                <span class="chart" inner_html=charts::sparkline(&health.series)></span>
                <span title="Failure rate over 24 hours">{percent(health.failure_rate)}</span>
            </header>
            {tiles}
        </section>
    }
}

fn named_tiles(builders: &[BuilderSummary]) -> impl IntoView + use<> {
    let tiles = each(builders, |builder| {
        view! { <a class=builder.standing.class() href=builder.link.clone()><span><i class="mark"></i><span>{builder.name.clone()}</span></span></a> }
    });
    view! { <div class=format!("names columns-{}", builders.len().div_ceil(6).max(1))>{tiles}</div> }
}

/// Drawn as SVG, which shrinks to fit however many there are.
fn small_tiles(builders: &[BuilderSummary], shape: f64, fewest_across: usize) -> impl IntoView + use<> {
    let across = ((builders.len() as f64 * shape).sqrt().ceil() as usize).max(fewest_across);
    let tiles = each(builders.iter().enumerate(), |(index, builder)| {
        let outline = match builder.standing {
            Standing::Broken(Cause::Infra) => "m5 0 5 10H0z",
            Standing::Broken(Cause::Commit) => "m5 0 5 5-5 5-5-5z",
            Standing::Broken(Cause::Flaky) => "m6.5 0-6 6h4l-1 4 6-6h-4z",
            Standing::Broken(Cause::Unknown) => "m0 5a5 5 0 0 0 10 0A5 5 0 0 0 0 5m3 0a2 2 0 0 1 4 0 2 2 0 0 1-4 0",
            _ => "m1 1h8v8H1z",
        };
        let (place, title) = (
            format!("translate({} {})", index % across * 11, index / across * 11),
            format!("{}: {}", builder.name, builder.label()),
        );
        view! {
            <a href=builder.link.clone() tabindex="-1">
                <path class=builder.standing.class() transform=place d=outline><title>{title}</title></path>
            </a>
        }
    });
    let view_box = format!("0 0 {} {}", across * 11, builders.len().div_ceil(across).max(1) * 11);
    view! { <svg class="tiles" viewBox=view_box preserveAspectRatio="xMinYMin meet">{tiles}</svg> }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_path_loses_its_folders_and_keeps_its_quotes() {
        let folder = "/home/buildbot/worker/clang-aarch64/llvm/.git";
        assert_eq!(telling_part(&format!("Unable to create '{folder}/index.lock'")), "Unable to create 'index.lock'");
        assert_eq!(telling_part(&format!("{folder}/a.c:3: error: x/y")), "a.c:3: error: x/y");
    }
}
