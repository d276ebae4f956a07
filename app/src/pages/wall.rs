//! The wall: is anything of ours broken, and is it ours to fix? It names no author.
//!
//! It is laid out to fit at its smallest text, and its script then makes the text as large as will fit.

use itertools::Itertools;
use leptos::prelude::*;

use super::document;
use crate::{
    Cause, Links, Span,
    components::*,
    model::{Frame, Link, Outlook, ProblemSort, Standing, Theme, Tile, WallPage, WallTrouble, headline},
    text::{count, shorten, telling_part},
};

/// With more builders than this, only the broken ones have room for a name, and only so many of those.
const MOST_NAMED: usize = 40;
const MOST_BROKEN_NAMED: usize = 100;
const MOST_LINES: usize = 8;
/// More families than this share one panel.
const MOST_FAMILIES: usize = 20;

pub fn wall(frame: Frame, page: WallPage, theme: Option<Theme>) -> String {
    let prefix = frame.prefix.clone();
    let links = Links { prefix: &prefix };
    let is_stale = frame.sources.iter().any(|source| source.error.is_some());
    let class = match theme {
        None => "wall",
        Some(Theme::Light) => "wall light",
        Some(Theme::Dark) => "wall dark",
    };
    document(|| {
        let header = header(&page, links);
        let troubles = troubles(&page, links);
        let builders = builders(page.tiles.iter().map(|tile| (tile, tile.standing)).collect(), links);
        let notices = view! { <Notices frame=frame.clone() /> };
        view! {
            <Document frame title="Wall".to_owned() class>
                <p class="notice stale refused" role="status"><b>"Stale: this wall no longer works."</b><span></span></p>
                {notices}
                <main id="main" class=if is_stale { "board stale" } else { "board" } data-live="">
                    {header}{troubles}{builders}
                </main>
            </Document>
        }
    })
}

fn header(page: &WallPage, links: Links) -> impl IntoView + use<> {
    let standing = match page.outlook {
        Outlook::OurMachines(_) | Outlook::OurWorkers(_) | Outlook::Outage(_) => Standing::Broken(Cause::Infra),
        Outlook::OurCommit(_) | Outlook::Commits(_) => Standing::Broken(Cause::Commit),
        Outlook::Undecided(_) => Standing::Broken(Cause::Unknown),
        Outlook::OnlyFlakes => Standing::Broken(Cause::Flaky),
        Outlook::NotKnown(_) | Outlook::NoBuilders | Outlook::NoResults => Standing::Idle,
        Outlook::Well => Standing::Passing,
    };
    let headline = headline(page.outlook);
    let broken =
        Cause::ALL.iter().map(|cause| (Standing::Broken(*cause), cause.label(), page.counts.broken_by(*cause)));
    let others =
        [(Standing::Passing, "Passing", page.counts.passing), (Standing::Idle, "No result", page.counts.no_result)];
    let counts = broken.chain(others);
    let tally = each(counts.filter(|(.., number)| *number > 0), |(standing, label, number)| {
        view! { <li><Mark standing /><b>{number}</b>{label}</li> }
    });
    view! {
        <header class=standing.class()>
            <h1><Mark standing /><span>{headline}</span></h1>
            <ul>{tally}<li><To link=Link::new(shorten(&page.scope, 40), links.overview()) /></li></ul>
        </header>
    }
}

fn troubles(page: &WallPage, links: Links) -> impl IntoView + use<> {
    let (cards, mut lines) = page.by_weight();
    let more = (lines.len() > MOST_LINES).then(|| {
        let hidden = lines.split_off(MOST_LINES - 1).len();
        view! { <a class="brief idle" href=links.to("/incidents?open=true")><i class="mark"></i><span>{format!("and {hidden} more")}</span></a> }
    });
    let has_cards = !cards.is_empty();
    let has_lines = !lines.is_empty() || !page.departures.is_empty();
    let departures = each(page.departures.clone(), |Link { text, href }| {
        view! { <a class="brief idle" href=href><i class="mark"></i><span>{shorten(&text, 120)}</span></a> }
    });
    let cards = each(cards, card);
    let lines = each(lines, line);
    view! {
        {has_cards.then(|| view! { <div class="incidents">{cards}</div> })}
        {has_lines.then(|| view! { <div class="briefs">{lines}{more}{departures}</div> })}
    }
}

fn card(trouble: &WallTrouble) -> impl IntoView + use<> {
    let WallTrouble { sort, title, link, detail, commit, age, progress, .. } = trouble.clone();
    let builders = match &trouble.builders[..] {
        [only] => only.clone(),
        _ => broken_builders(trouble),
    };
    let is_several = sort == ProblemSort::Absence && detail.is_some();
    let age = age.map(|age| if is_several { format!("the last one went {}", ago(age)) } else { lasting(age) });
    let detail = detail.map(|detail| match sort {
        ProblemSort::Absence => view! { <p>{detail}</p> }.into_any(),
        _ => view! { <code>{shorten(&telling_part(&detail), 110)}</code> }.into_any(),
    });
    view! {
        <a class=format!("incident {}", sort.cause()) href=link>
            <header><i class="mark"></i><b>{sort.label()}</b><span>{age}</span></header>
            <h2>{shorten(&title, 90)}</h2>
            {commit.map(|title| view! { <p class="suspect">{format!("“{}”", shorten(&title, 90))}</p> })}
            {detail}
            <footer>{[builders].into_iter().chain(progress).join(" · ")}</footer>
        </a>
    }
}

fn line(trouble: &WallTrouble) -> impl IntoView + use<> {
    let age = trouble.age.map(lasting);
    let facts = [Some(broken_builders(trouble)), age, trouble.in_hand.clone()].into_iter().flatten().join(" · ");
    view! {
        <a class=format!("brief {}", trouble.sort.cause()) href=trouble.link.clone()>
            <i class="mark"></i><span><b>{shorten(&trouble.title, 80)}</b>" "<small>{facts}</small></span>
        </a>
    }
}

fn broken_builders(trouble: &WallTrouble) -> String {
    match trouble.builders.len() {
        0 => "No builder is red from it now".to_owned(),
        number => count(number, "builder"),
    }
}

fn ago(age: Span) -> String {
    whole_minutes(age).map_or("just now".to_owned(), |age| format!("{age} ago"))
}

fn lasting(age: Span) -> String {
    whole_minutes(age).map_or("just now".to_owned(), |age| format!("for {age}"))
}

/// Seconds would flicker, and nobody reads them from across a room.
fn whole_minutes(age: Span) -> Option<Span> {
    (age >= Span::MINUTE).then(|| Span::minutes(age.0 / Span::MINUTE.0))
}

fn builders(tiles: Vec<(&Tile, Standing)>, links: Links) -> impl IntoView + use<> {
    let is_large = tiles.len() > MOST_NAMED;
    let named = tiles.iter().filter(|(_, standing)| !is_large || matches!(standing, Standing::Broken(_)));
    let named = named.sorted_by_key(|(_, standing)| *standing).take(MOST_BROKEN_NAMED);
    let names = each(named, |(tile, standing)| {
        let silenced = tile.is_silenced.then(|| view! { " "<small>"silenced"</small> });
        view! { <a class=standing.class() href=tile.link.clone()><i class="mark"></i><span>{tile.name.clone()}{silenced}</span></a> }
    });
    let names =
        (!names.is_empty()).then(|| view! { <div class=if is_large { "names few" } else { "names" }>{names}</div> });
    let families = is_large.then(|| {
        let mut families = tiles.chunk_by(|a, b| a.0.family == b.0.family).collect_vec();
        let others = families.split_off(families.len().min(MOST_FAMILIES)).concat();
        let panels =
            families.into_iter().map(|own| family(Link::new(&own[0].0.family, links.family(&own[0].0.family)), own));
        let others = (!others.is_empty()).then(|| family(Link::new("others", links.overview()), &others));
        view! { <div class="families">{panels.collect_view()}{others}</div> }
    });
    view! { <div class="fleet">{names}{families}</div> }
}

fn family(link: Link, tiles: &[(&Tile, Standing)]) -> impl IntoView + use<> {
    let passing = tiles.iter().filter(|(_, standing)| *standing >= Standing::OldPass).count();
    let marks = each(tiles.iter().sorted_by_key(|(_, standing)| *standing), |(tile, standing)| {
        view! { <a class=format!("mark {}", standing.class()) href=tile.link.clone() title=tile.name.clone() tabindex="-1"></a> }
    });
    view! {
        <section>
            <header><To link /><span>{format!("{passing} of {} pass", tiles.len())}</span></header>
            <div>{marks}</div>
        </section>
    }
}
