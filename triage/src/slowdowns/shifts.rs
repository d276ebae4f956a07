//! Finds where one builder's passes became lastingly longer.

use itertools::Itertools;

use super::split::{Pass, splits};
use crate::{
    Span, Time,
    facts::{BranchName, BuildId, BuilderId, Revision, Track, WorkerId},
    statistics::median,
};

/// Chance reaches this somewhere in about one history of 500.
const SIGNIFICANT: f64 = 4.0;
/// An ending needs less, since a slowdown that is over should not be shown for long.
const ENDING: f64 = 2.5;
const FEWEST_PASSES: usize = 8;
const FEWEST_TO_END: usize = 5;
/// Less than this is not worth anyone's time, however sure.
const SMALLEST_RATIO: f64 = 1.15;
/// One that ended sooner was a busy spell.
const SHORTEST_ENDED: Span = Span::DAY;
/// So many passes on each side give its size and its place.
const NEAR: usize = 60;
/// A worker needs so many passes on each side to be called slower or unchanged.
const FEWEST_ON_A_WORKER: usize = 3;
const SAMPLES: usize = 4;

/// One builder's change for the worse.
#[derive(Clone, Debug)]
pub struct Shift {
    pub builder: BuilderId,
    pub ratio: f64,
    /// The median pass before it.
    pub before: Span,
    pub since: Time,
    pub until: Option<Time>,
    pub slowed: Vec<WorkerId>,
    /// Whether another of its workers went on as before.
    pub spares_a_worker: bool,
    /// The passes around it, oldest first.
    pub clues: Vec<Clue>,
    /// Typical passes before it and after it, on one worker.
    pub samples: [Vec<BuildId>; 2],
}

#[derive(Clone, Debug)]
pub struct Clue {
    pub revision: Option<Revision>,
    pub branch: BranchName,
    pub started: Time,
    /// The log of how much likelier its length is after the shift than before.
    pub weight: f64,
}

/// Oldest first.
pub fn shifts(track: &Track, main: &BranchName) -> Vec<Shift> {
    let passes = passes(track, main);
    let mut found = shifts_in(&passes);
    // The other workers' passes would hide one machine's slowdown, or blur its size and place.
    let by_worker = passes.iter().copied().into_group_map_by(|pass| pass.worker);
    if by_worker.len() > 1 {
        found.retain(|shift| !(shift.spares_a_worker && shift.slowed.len() == 1));
        for (_, own) in by_worker.iter().sorted_by_key(|(worker, _)| **worker) {
            for shift in shifts_in(own) {
                let is_known =
                    found.iter().any(|known| known.slowed.contains(&shift.slowed[0]) && known.overlaps(&shift));
                if !is_known {
                    found.push(Shift { spares_a_worker: spares_a_worker(&passes, &shift), ..shift });
                }
            }
        }
    }
    found.sort_by_key(|shift| shift.since);
    found
}

impl Shift {
    fn overlaps(&self, other: &Self) -> bool {
        let covers = |one: &Self, time| (one.clues[0].started..=one.clues[one.clues.len() - 1].started).contains(&time);
        covers(self, other.since) || covers(other, self.since)
    }
}

/// Those on one branch, since another branch takes another time.
fn passes<'t>(track: &'t Track, main: &BranchName) -> Vec<Pass<'t>> {
    let Some(branch) = track.usual_branch(main) else { return Vec::new() };
    let mut workers = Vec::new();
    let mut passes = Vec::new();
    for build in track
        .builds()
        .iter()
        .filter(|build| build.passed() && build.branch.as_ref() == Some(branch) && build.worker.is_some())
    {
        let worker = workers.iter().position(|known| *known == build.worker).unwrap_or(workers.len());
        if worker == workers.len() {
            workers.push(build.worker);
        }
        let seconds = build.duration().unwrap_or_default().0.max(1);
        passes.push(Pass { build, worker, length: (seconds as f64).ln() });
    }
    passes
}

fn shifts_in(passes: &[Pass]) -> Vec<Shift> {
    let mut bounds = vec![0];
    add_changes(passes, 0, &mut bounds);
    bounds.push(passes.len());
    bounds.iter().tuple_windows().filter_map(|(start, at, end)| shift_at(passes, *start, *at, *end)).collect()
}

/// Adds, in order, the place of the clearest change and of those on either side of it.
fn add_changes(passes: &[Pass], offset: usize, places: &mut Vec<usize>) {
    let clearest =
        splits(passes, FEWEST_PASSES).into_iter().max_by(|a, b| a.strength.abs().total_cmp(&b.strength.abs()));
    if let Some(split) = clearest.filter(|split| split.strength.abs() >= SIGNIFICANT) {
        add_changes(&passes[..split.at], offset, places);
        places.push(offset + split.at);
        add_changes(&passes[split.at..], offset + split.at, places);
    }
}

/// The change at `at`, between its neighbours at `start` and `end`, if it is a slowdown.
fn shift_at(passes: &[Pass], start: usize, at: usize, end: usize) -> Option<Shift> {
    let before = &passes[start.max(at.saturating_sub(NEAR))..at];
    let usual = Usual::of(before);
    let first_guess = difference(before, &passes[at..end.min(at + NEAR)])?;
    let over_at = ending(&passes[at..], &usual, first_guess).map(|length| at + length);
    let slow = &passes[at..end.min(over_at.unwrap_or(end))];
    let after = &slow[..slow.len().min(NEAR)];
    let growth = difference(before, after).filter(|growth| *growth >= SMALLEST_RATIO.ln())?;
    let until = over_at.map(|place| passes[place].build.started);
    if until.is_some_and(|until| until - after[0].build.started < SHORTEST_ENDED)
        || has_happened_before(&passes[..at], slow, &usual)
    {
        return None;
    }
    let clues = clues(before, after, &usual, growth);
    let growths = worker_growths(before, after);
    let most = growths.iter().map(|(_, own)| *own).fold(growth, f64::max);
    let slowed = growths.iter().filter(|(_, own)| *own > most / 2.0).map(|(worker, _)| *worker).collect_vec();
    let sampled = *slowed.first().or(after[0].build.worker.as_ref())?;
    Some(Shift {
        builder: after[0].build.builder,
        ratio: growth.exp(),
        before: Span::median(before.iter().filter_map(|pass| pass.build.duration()))?,
        since: clues[likeliest_start(&clues)].started,
        until,
        spares_a_worker: growths.iter().any(|(_, own)| *own < most / 3.0),
        slowed: if slowed.is_empty() { vec![sampled] } else { slowed },
        samples: [before, after].map(|side| typical(side, sampled)),
        clues,
    })
}

/// Each worker's median length before a change.
struct Usual(Vec<Option<f64>>);

impl Usual {
    fn of(before: &[Pass]) -> Self {
        let workers = before.iter().map(|pass| pass.worker + 1).max().unwrap_or(0);
        let own = |worker| median(before.iter().filter(|pass| pass.worker == worker).map(|pass| pass.length));
        Self((0..workers).map(own).collect())
    }

    /// `None` for a worker that is new since.
    fn excess(&self, pass: &Pass) -> Option<f64> {
        Some(pass.length - (*self.0.get(pass.worker)?)?)
    }

    fn median_excess(&self, passes: &[Pass]) -> Option<f64> {
        median(passes.iter().filter_map(|pass| self.excess(pass)))
    }
}

/// The median difference between a pass after and a pass before on the same worker. Cache hits on both sides cancel.
fn difference(before: &[Pass], after: &[Pass]) -> Option<f64> {
    let pairs = before.iter().cartesian_product(after).filter(|(old, new)| old.worker == new.worker);
    median(pairs.map(|(old, new)| new.length - old.length))
}

fn worker_growths(before: &[Pass], after: &[Pass]) -> Vec<(WorkerId, f64)> {
    let mut growths = Vec::new();
    for worker in after.iter().filter_map(|pass| pass.build.worker).unique() {
        let [old, new] = [before, after].map(|side| on_worker(side, worker));
        if old.len().min(new.len()) >= FEWEST_ON_A_WORKER {
            growths.extend(difference(&old, &new).map(|growth| (worker, growth)));
        }
    }
    growths
}

fn on_worker<'b>(passes: &[Pass<'b>], worker: WorkerId) -> Vec<Pass<'b>> {
    passes.iter().filter(|pass| pass.build.worker == Some(worker)).copied().collect()
}

/// For a shift that was found in one worker's passes alone.
fn spares_a_worker(passes: &[Pass], shift: &Shift) -> bool {
    let at = passes.partition_point(|pass| pass.build.started < shift.since);
    let growths =
        worker_growths(&passes[at.saturating_sub(2 * NEAR)..at], &passes[at..passes.len().min(at + 2 * NEAR)]);
    growths.iter().any(|(_, own)| *own < shift.ratio.ln() / 3.0)
}

/// After how many passes they were first back to within half of the growth.
fn ending(since: &[Pass], usual: &Usual, growth: f64) -> Option<usize> {
    let within = |length: usize, significant: f64| {
        let passes = &since[..length];
        let clearest = splits(passes, FEWEST_TO_END).into_iter().min_by(|a, b| a.strength.total_cmp(&b.strength))?;
        let is_back = usual.median_excess(&passes[clearest.at..])? < growth / 2.0;
        (clearest.strength <= -significant && is_back).then_some(clearest.at)
    };
    // Among all the passes, an early ending would be lost if they became slow again.
    let mut lengths = (2..).map(|step| step * step * FEWEST_PASSES / 2).take_while(|length| *length < since.len());
    lengths.find_map(|length| within(length, SIGNIFICANT)).or_else(|| within(since.len(), ENDING))
}

/// Busy hours and cold caches come again and again. It is news only if no earlier stretch this long was about as slow.
fn has_happened_before(earlier: &[Pass], slow: &[Pass], usual: &Usual) -> bool {
    let Some(excess) = usual.median_excess(slow) else { return true };
    let length = slow.len().min(earlier.len() / 2).max(1);
    let mut stretches = earlier.windows(length).step_by(length.div_ceil(8));
    stretches.any(|stretch| usual.median_excess(stretch).is_some_and(|own| own >= 0.75 * excess))
}

fn clues(before: &[Pass], after: &[Pass], usual: &Usual, growth: f64) -> Vec<Clue> {
    let misses = before.iter().filter_map(|pass| usual.excess(pass));
    let misses = misses.chain(after.iter().filter_map(|pass| Some(usual.excess(pass)? - growth)));
    let spread = (1.48 * median(misses.map(f64::abs)).unwrap_or_default()).max(0.01);
    // Student's t with four degrees of freedom, whose long tails keep an outlier from deciding the place.
    let log_density = |miss: f64| -2.5 * (1.0 + (miss / spread).powi(2) / 4.0).ln();
    let clue = |pass: &Pass| Clue {
        revision: pass.build.revision().cloned(),
        branch: pass.build.branch.clone().unwrap_or_default(),
        started: pass.build.started,
        weight: usual.excess(pass).map_or(0.0, |excess| log_density(excess - growth) - log_density(excess)),
    };
    before.iter().chain(after).map(clue).collect()
}

/// For each clue, the log of how likely it is to be the first slow pass.
pub fn start_weights(clues: &[Clue]) -> Vec<f64> {
    let mut weights = vec![0.0; clues.len()];
    let mut sum = 0.0;
    for (weight, clue) in weights.iter_mut().zip(clues).rev() {
        sum += clue.weight;
        *weight = sum;
    }
    weights
}

fn likeliest_start(clues: &[Clue]) -> usize {
    start_weights(clues).iter().position_max_by(|a, b| a.total_cmp(b)).unwrap_or(0)
}

/// The worker's passes that are nearest to its median, and so neither cache hits nor outliers.
fn typical(passes: &[Pass], worker: WorkerId) -> Vec<BuildId> {
    let own = on_worker(passes, worker);
    let middle = median(own.iter().map(|pass| pass.length)).unwrap_or_default();
    let nearest =
        own.iter().k_smallest_by(SAMPLES, |a, b| (a.length - middle).abs().total_cmp(&(b.length - middle).abs()));
    nearest.map(|pass| pass.build.id).collect()
}
