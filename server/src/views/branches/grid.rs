//! The grid of commits by builders: whole, and cut to one breakage.

use std::ops::Range;

use fleetwatch_app::model::{Cell, CellBuild, Grid, GridColumn, GridPage, GridRow, Link};
use fleetwatch_triage::{
    facts::{BranchName, Build, BuilderId},
    incidents::Incident,
    status::Record,
};
use foldhash::HashMap;
use itertools::Itertools;

use super::{
    branch_results::{self, BranchResults},
    green,
};
use crate::{
    snapshot::SourceState,
    views::{
        base::{BuilderRef, Lens},
        builds::build::standing,
    },
};

const ROWS: usize = 50;
/// With more builders than this, each family is one column.
const MOST_COLUMNS: usize = 40;
/// A cut grid has so many builders that fail and so many that do not, and so many rows from each of its ends.
const MOST_FAILING: usize = 24;
const MOST_BESIDE: usize = 8;
const ROWS_AT_AN_END: usize = 14;
/// The commits that it shows before the breakage's range, and after its end.
const MARGIN: usize = 4;

type Column<'c, 'a> = &'c [(BuilderRef<'a>, Record<'a>)];
/// For each builder, from each culprit that broke it up to the fix.
type Bands = HashMap<BuilderId, Vec<Range<usize>>>;

/// What a cut grid is about.
pub struct Cut<'a, F> {
    pub state: &'a SourceState,
    /// `None` for the branch that the builders usually build.
    pub branch: Option<&'a BranchName>,
    pub builders: Vec<BuilderId>,
    pub incident: Option<&'a Incident>,
    /// Whether a failed build is part of it.
    pub shows: F,
}

/// The commits below the one whose hash starts with `before`, newest first.
pub fn page(lens: Lens, before: Option<&str>) -> GridPage {
    let Some(results) = branch_results::in_view(lens) else { return GridPage::default() };
    let commits = &results.branch.commits;
    let named = |start| commits.iter().position(|(_, commit)| commit.revision.as_str().starts_with(start));
    let end = before.and_then(named).unwrap_or(commits.len());
    let start = end.saturating_sub(ROWS);
    let is_folded = results.records.len() > MOST_COLUMNS;
    let columns = results.records.chunk_by(|(a, _), (b, _)| is_folded && a.family() == b.family()).collect_vec();
    let incidents = results.state.held.incidents.lasting_until(commits[start].1.seen);
    let bands = bands(&results, incidents.filter(|incident| incident.stands()));
    let green = green::newest_on(lens, &results, false);
    let row = |place: usize| GridRow {
        mark: (green.revision.as_deref() == Some(commits[place].1.revision.as_str())).then_some("Newest green"),
        ..grid_row(lens, &results, &columns, &bands, place, &|_| true)
    };
    let older =
        serde_urlencoded::to_string([("before", commits[start].1.revision.as_str())]).ok().filter(|_| start > 0);
    let grid = Grid {
        branch: results.branch.name().to_string(),
        is_folded,
        columns: columns.iter().map(|column| heading(lens, column, is_folded)).collect(),
        rows: (start..end).rev().map(row).collect(),
    };
    GridPage { grid, green, older: older.map(|query| lens.scoped(format!("?{query}"))) }
}

/// Where one breakage began and ended, on its builders and on some others of their families.
pub fn cut_to<'a>(lens: Lens<'a>, cut: Cut<'a, impl Fn(&Build) -> bool>) -> Option<Grid> {
    let failing = cut.builders.iter().filter_map(|id| BuilderRef::of(cut.state, *id)).take(MOST_FAILING).collect_vec();
    let is_beside = |other: &BuilderRef| {
        other.is_active()
            && !cut.builders.contains(&other.id())
            && failing.iter().any(|builder| builder.family() == other.family())
    };
    let beside =
        lens.in_order(BuilderRef::all_of(cut.state).filter(is_beside)).take(MOST_BESIDE.min(failing.len() * 2));
    let beside = beside.collect_vec();
    let mut results = BranchResults::of(lens, failing, cut.branch)?;
    let span = span(&results, &cut)?;
    for builder in beside {
        let record = Record::of(&mut results.branch, builder.track, &cut.state.held.judgements);
        let has_built_there = |record: &Record| record.builds[span.clone()].iter().any(Option::is_some);
        results.records.extend(record.filter(has_built_there).map(|record| (builder, record)));
    }
    let columns = results.records.chunks(1).collect_vec();
    let bands = bands(&results, cut.incident.into_iter());
    let verdict = cut.incident.map(|incident| &incident.verdict);
    let suspect = verdict.and_then(|verdict| results.branch.place_of(verdict.suspects.first()?));
    let fix = verdict.and_then(|verdict| results.branch.place_of(verdict.fixed_by.as_ref()?));
    let mark = |place| match Some(place) {
        place if place == suspect && verdict.is_some_and(|verdict| verdict.suspect_is_sure) => Some("Suspect"),
        place if place == suspect => Some("Suspect (unsure)"),
        place if place == fix => Some("Fix"),
        _ => None,
    };
    let was_built = |place: usize| results.records.iter().any(|(_, record)| record.builds[place].is_some());
    let telling = span.filter(|place| was_built(*place) || mark(*place).is_some()).rev().collect_vec();
    let middle = ROWS_AT_AN_END..telling.len().saturating_sub(ROWS_AT_AN_END);
    let mut rows: Vec<GridRow> = Vec::new();
    for (index, &place) in telling.iter().enumerate() {
        match rows.last_mut() {
            Some(above) if middle.contains(&index) && mark(place).is_none() => above.rows_left_out_below += 1,
            _ => rows
                .push(GridRow { mark: mark(place), ..grid_row(lens, &results, &columns, &bands, place, &cut.shows) }),
        }
    }
    let columns = columns.iter().map(|column| heading(lens, column, false)).collect();
    Some(Grid { branch: results.branch.name().to_string(), is_folded: false, columns, rows })
}

fn heading(lens: Lens, column: Column, is_folded: bool) -> GridColumn {
    let (builder, _) = &column[0];
    let link = if is_folded {
        Link::new(builder.family(), lens.links.grid("families", builder.family()))
    } else {
        lens.builder_link(builder.state, builder.id())
    };
    GridColumn { name: link.text, link: link.href, builders: column.len() }
}

fn grid_row(
    lens: Lens,
    results: &BranchResults,
    columns: &[Column],
    bands: &Bands,
    place: usize,
    shows: &dyn Fn(&Build) -> bool,
) -> GridRow {
    let is_in_a_band = |builder: &BuilderRef| {
        let own = bands.get(&builder.id()).filter(|_| builder.source() == results.state.held.source);
        own.is_some_and(|own| own.iter().any(|band| band.contains(&place)))
    };
    let cell = |column: &Column| Cell {
        is_in_a_band: column.iter().any(|(builder, _)| is_in_a_band(builder)),
        is_good: column.iter().all(|(_, record)| record.is_good(place)),
        build: worst_build(lens, column, place, shows),
    };
    let commit = results.branch.commits[place].1;
    GridRow {
        revision: commit.revision.as_str().to_owned(),
        title: commit.title.clone(),
        link: lens.links.commit(commit.revision.as_str()),
        mark: None,
        rows_left_out_below: 0,
        cells: columns.iter().map(cell).collect(),
    }
}

fn worst_build(lens: Lens, column: Column, place: usize, shows: &dyn Fn(&Build) -> bool) -> Option<CellBuild> {
    let builds = column.iter().filter_map(|(builder, record)| Some((builder, record.builds[place]?)));
    let (builder, build) = builds.min_by_key(|(builder, build)| standing(build, &builder.state.held.judgements).0)?;
    let (standing, label) = standing(build, &builder.state.held.judgements);
    Some(CellBuild {
        builder: builder.name().to_owned(),
        number: build.number,
        cause: builder.state.held.judgements.cause_of(build),
        link: lens.build_link(builder.state, build.builder, build.id, build.number),
        standing,
        label,
        is_other_trouble: build.failed() && !shows(build),
    })
}

/// From before the first commit that may have caused it to after each builder's next result, or to the newest commit.
fn span(results: &BranchResults, cut: &Cut<impl Fn(&Build) -> bool>) -> Option<Range<usize>> {
    let head = results.branch.commits.len();
    let range = cut.incident.and_then(|incident| incident.verdict.range.as_ref());
    let mut places = Vec::from_iter(range.and_then(|range| results.branch.place_of(&range.first)));
    for (_, record) in &results.records {
        let shown =
            record.builds.iter().positions(|build| build.is_some_and(|build| build.failed() && (cut.shows)(build)));
        let Some((first, last)) = shown.minmax().into_option() else { continue };
        let next = (last + 1..head).find(|place| record.builds[*place].is_some());
        places.extend([first, next.unwrap_or(head)]);
    }
    let (first, last) = places.into_iter().minmax().into_option()?;
    Some(first.saturating_sub(MARGIN)..head.min(last + MARGIN))
}

/// With no fix known, a band ends at the last commit seen broken, or runs on while the builder is.
fn bands<'i>(results: &BranchResults, incidents: impl Iterator<Item = &'i Incident>) -> Bands {
    let mut bands = Bands::default();
    for incident in incidents {
        let Some(start) = incident.verdict.suspects.first().and_then(|suspect| results.branch.place_of(suspect)) else {
            continue;
        };
        let fix = incident.verdict.fixed_by.as_ref().and_then(|fix| results.branch.place_of(fix));
        for hit in &incident.builders {
            let history = &results.state.held.history;
            let after_the_last =
                || Some(results.branch.place_of(history.build(hit.builder, hit.last?.0)?.revision()?)? + 1);
            let head = hit.recovered.is_none().then_some(results.branch.commits.len());
            if let Some(end) = fix.or(head).or_else(after_the_last) {
                bands.entry(hit.builder).or_default().push(start..end);
            }
        }
    }
    bands
}
