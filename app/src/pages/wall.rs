//! The wall: is anything of ours broken, and is it ours to fix? It names no author.
//!
//! It is laid out to fit at its smallest text, and its script then makes the text as large as will fit.

use itertools::Itertools;
use leptos::prelude::*;

use super::document;
use crate::{
    Cause, Links, Span,
    components::*,
    model::{Frame, Link, Standing, Theme, Tile, TroubleSort, WallPage, WallTrouble},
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
    let sorts = page.sorts();
    let standing = |(tile, sort): (&Tile, &Option<TroubleSort>)| {
        sort.map_or(tile.otherwise, |sort| Standing::Broken(sort.cause()))
    };
    let standings = page.tiles.iter().zip(&sorts).map(standing).collect_vec();
    let is_stale = frame.sources.iter().any(|source| source.error.is_some());
    let class = match theme {
        None => "wall",
        Some(Theme::Light) => "wall light",
        Some(Theme::Dark) => "wall dark",
    };
    document(|| {
        let header = header(&page, &sorts, &standings, links);
        let troubles = troubles(&page, links);
        let builders = builders(page.tiles.iter().zip(standings).collect(), links);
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

fn header(
    page: &WallPage,
    sorts: &[Option<TroubleSort>],
    standings: &[Standing],
    links: Links,
) -> impl IntoView + use<> {
    let with = |wanted: Standing| standings.iter().filter(|standing| **standing == wanted).count();
    let passing = with(Standing::Passing) + with(Standing::OldPass);
    let (standing, headline) = match sorts.iter().flatten().min() {
        Some(&worst) => {
            let is_alike = |sort: &&TroubleSort| **sort == worst || sort.is_ours();
            (Standing::Broken(worst.cause()), headline(worst, sorts.iter().flatten().filter(is_alike).count()))
        }
        None if page.is_at_a_standstill => (Standing::Idle, "Nothing is moving".to_owned()),
        None if passing == 0 => (Standing::Idle, "No results yet".to_owned()),
        None => (Standing::Passing, "Nothing is broken".to_owned()),
    };
    let broken = Cause::ALL.iter().map(|cause| (Standing::Broken(*cause), cause.label()));
    let counts = broken.map(|(standing, label)| (standing, label, with(standing)));
    let counts =
        counts.chain([(Standing::Passing, "Passing", passing), (Standing::Idle, "No result", with(Standing::Idle))]);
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

fn headline(worst: TroubleSort, builders: usize) -> String {
    let builders = count(builders, "builder");
    match worst {
        TroubleSort::Machine | TroubleSort::Absence => format!("Ours to fix: {builders} broken by infra"),
        TroubleSort::Outage => format!("An outage on many machines: {builders} broken"),
        TroubleSort::Undecided => format!("Undecided: {builders} failing"),
        TroubleSort::Commit => format!("Not our machines: {builders} broken by commits"),
        TroubleSort::Flake => "Nothing but flakes".to_owned(),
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
    let cards = each(cards, |trouble| card(trouble, &page.tiles));
    let lines = each(lines, line);
    view! {
        {has_cards.then(|| view! { <div class="incidents">{cards}</div> })}
        {has_lines.then(|| view! { <div class="briefs">{lines}{more}{departures}</div> })}
    }
}

fn card(trouble: &WallTrouble, tiles: &[Tile]) -> impl IntoView + use<> {
    let WallTrouble { sort, title, link, detail, commit, age, progress, .. } = trouble.clone();
    let builders = match trouble.tiles[..] {
        [only] => tiles[only].name.clone(),
        _ => count(trouble.tiles.len(), "builder"),
    };
    let is_several = sort == TroubleSort::Absence && detail.is_some();
    let age = age.map(|age| if is_several { format!("the latest {}", lasting(age)) } else { lasting(age) });
    let detail = detail.map(|detail| match sort {
        TroubleSort::Absence => view! { <p>{detail}</p> }.into_any(),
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
    let facts =
        [Some(count(trouble.tiles.len(), "builder")), age, trouble.in_hand.clone()].into_iter().flatten().join(" · ");
    view! {
        <a class=format!("brief {}", trouble.sort.cause()) href=trouble.link.clone()>
            <i class="mark"></i><span><b>{shorten(&trouble.title, 80)}</b>" "<small>{facts}</small></span>
        </a>
    }
}

/// Seconds would flicker, and nobody reads them from across a room.
fn lasting(age: Span) -> String {
    if age < Span::MINUTE { "just now".to_owned() } else { format!("for {}", Span::minutes(age.0 / Span::MINUTE.0)) }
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Time;

    fn any_wall(random: &mut fastrand::Rng) -> WallPage {
        use TroubleSort::*;
        let tile = |place| Tile {
            name: format!("b{place}"),
            family: "f".into(),
            link: String::new(),
            otherwise: Standing::Passing,
            is_silenced: false,
        };
        let tiles = (0..random.usize(1..=MOST_NAMED)).map(tile).collect_vec();
        let troubles = (0..random.usize(..14)).map(|_| WallTrouble {
            sort: random.choice([Machine, Absence, Outage, Undecided, Commit, Flake]).unwrap(),
            title: String::new(),
            link: String::new(),
            detail: None,
            commit: None,
            tiles: (0..random.usize(1..4)).map(|_| random.usize(..tiles.len())).unique().collect(),
            age: Some(Span::hours(random.i64(0..48))),
            in_hand: random.bool().then(String::new),
            progress: Vec::new(),
        });
        WallPage {
            scope: String::new(),
            troubles: troubles.collect(),
            tiles,
            departures: Vec::new(),
            is_at_a_standstill: false,
        }
    }

    #[test]
    fn the_headline_the_troubles_and_the_tiles_agree() {
        for seed in 0..300 {
            let page = any_wall(&mut fastrand::Rng::with_seed(seed));
            let is_ours = page.troubles.iter().any(|trouble| trouble.sort.is_ours());
            let broken = page.troubles.iter().flat_map(|trouble| &trouble.tiles).unique().count();
            let frame = Frame {
                prefix: String::new(),
                sources: Vec::new(),
                now: Time(0),
                version: String::new(),
                scope: None,
                teams: Vec::new(),
                failing_webhooks: Vec::new(),
                simulated: false,
            };
            let html = wall(frame, page, None);
            let tiles_of = |cause: &Cause| html.matches(&format!(r#"class="{cause}"><i"#)).count();
            let is_told =
                |cause| ["incident", "brief"].iter().any(|form| html.contains(&format!("\"{form} {cause}\"")));
            assert_eq!(html.contains("Nothing is broken"), broken == 0, "seed {seed}");
            assert_eq!(html.contains("Ours to fix"), is_ours, "seed {seed}");
            assert_eq!(Cause::ALL.iter().map(tiles_of).sum::<usize>(), broken, "seed {seed}");
            for cause in Cause::ALL.iter().filter(|cause| tiles_of(cause) > 0) {
                assert!(html.contains(&format!("<b>{}</b>{}", tiles_of(cause), cause.label())), "seed {seed}");
                assert!(is_told(cause) || html.contains(" more<"), "seed {seed}");
            }
            if let Some(worst) = Cause::ALL.iter().find(|cause| tiles_of(cause) > 0) {
                assert!(html.contains(&format!(r#"<header class="{worst}">"#)) && is_told(worst), "seed {seed}");
            }
        }
    }
}
