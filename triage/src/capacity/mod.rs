//! How long commits wait for a builder's verdict, and what one more worker would change.
//!
//! Builders that share workers hold each other up, so they are replayed together, as a pool. A replay knows nothing of
//! schedulers' delays or of workers that were away. So only the change between two replays is used, on what was measured.

mod demand;
mod occupation;
mod replay;

use foldhash::HashMap;
use itertools::Itertools;
use serde::Serialize;
use utoipa::ToSchema;

pub use occupation::{Occupation, occupations};

use crate::{
    Span, Time,
    facts::{BuilderId, History, Track, Worker},
};
use demand::{Demand, Triggers, triggers};
use replay::{Slot, replay};

/// Each forecast replays the whole pool, so past this many at once for one pool, none is made.
const MOST_FORECASTS: usize = 24;

/// How a builder serves its commits.
#[derive(Clone, Copy, Debug, Serialize, ToSchema)]
pub struct Service {
    /// The median, in seconds, from a commit's reaching the master to the first result with it.
    pub verdict_wait: Span,
    pub commits_per_build: f64,
}

#[derive(Clone, Copy, Debug, Serialize, ToSchema)]
pub struct Capacity {
    #[serde(flatten)]
    pub measured: Service,
    /// With one more worker like its others, for this builder alone.
    pub with_one_more_worker: Option<Service>,
}

/// Builders that are linked by the workers that they share.
struct Pool<'h> {
    builders: Vec<BuilderId>,
    workers: Vec<&'h Worker>,
}

/// Of each wanted builder that has a result for a commit from `since` on.
pub fn capacities(
    history: &History,
    since: Time,
    is_wanted: impl Fn(BuilderId) -> bool,
) -> HashMap<BuilderId, Capacity> {
    let mut known_triggers = HashMap::default();
    let mut capacities = HashMap::default();
    for pool in pools(history).iter().filter(|pool| pool.builders.iter().any(|id| is_wanted(*id))) {
        let demand = |id: &BuilderId| Some((*id, demand_on(history.track(*id)?, history, since, &mut known_triggers)?));
        let (builders, demands): (Vec<_>, Vec<_>) = pool.builders.iter().filter_map(demand).unzip();
        let demands = demands.iter().collect_vec();
        let slots = pool.slots(&builders, history, since);
        let as_it_is = replay(&demands, &slots, history.now);
        let wanted = builders.iter().positions(|id| is_wanted(*id)).collect_vec();
        for &place in &wanted {
            let forecast = || {
                let with_one_more = [slots.clone(), vec![vec![place]]].concat();
                Some(
                    demands[place]
                        .measured
                        .scaled(as_it_is[place]?, replay(&demands, &with_one_more, history.now)[place]?),
                )
            };
            let with_one_more_worker = if wanted.len() <= MOST_FORECASTS { forecast() } else { None };
            capacities.insert(builders[place], Capacity { measured: demands[place].measured, with_one_more_worker });
        }
    }
    capacities
}

/// Many builders watch the same projects on the same branch, so `known` keeps the commits that trigger those.
fn demand_on<'h>(
    track: &'h Track,
    history: &'h History,
    since: Time,
    known: &mut HashMap<([&'h [String]; 2], &'h str, &'h str), Triggers>,
) -> Option<Demand> {
    let commits = &history.commits;
    let head = track
        .results_on(track.usual_branch(&history.branches().main)?)
        .find_map(|build| commits.at(commits.position_of(build)?))?;
    let own =
        known.entry(([&track.builder.projects, &track.builder.codebases], &head.repository, head.branch.as_str()));
    Demand::of(track, own.or_insert_with(|| triggers(track, head, commits, since)), commits)
}

fn pools(history: &History) -> Vec<Pool<'_>> {
    let mut pools: Vec<Pool> = Vec::new();
    for worker in history.workers.iter().filter(|worker| !worker.builders.is_empty()) {
        let mut joined = Pool { builders: worker.builders.clone(), workers: vec![worker] };
        for pool in pools.extract_if(.., |pool| pool.builders.iter().any(|id| worker.builders.contains(id))) {
            joined.builders.extend(pool.builders);
            joined.workers.extend(pool.workers);
        }
        joined.builders.sort();
        joined.builders.dedup();
        pools.push(joined);
    }
    pools
}

impl Pool<'_> {
    /// Of the workers that have built in the window. `builders` are those with a demand.
    fn slots(&self, builders: &[BuilderId], history: &History, since: Time) -> Vec<Slot> {
        let occupations =
            occupation::of_builders(history, self.builders.iter().filter_map(|id| history.track(*id)), since);
        let mut slots = Vec::new();
        for worker in &self.workers {
            let occupation = occupations[worker.id.0 as usize];
            let served = builders.iter().positions(|id| worker.builders.contains(id));
            if occupation.runs_builders_side_by_side() {
                slots.extend(served.map(|place| vec![place]));
            } else if occupation.busy > Span(0) {
                slots.push(served.collect());
            }
        }
        slots
    }
}

impl Service {
    fn of(waits: Vec<Span>, builds: usize) -> Option<Self> {
        let commits_per_build = waits.len() as f64 / builds as f64;
        Some(Self { verdict_wait: Span::median(waits.into_iter())?, commits_per_build })
    }

    /// Changed by as much as `after` differs from `before`. Another worker makes nothing worse.
    fn scaled(self, before: Self, after: Self) -> Self {
        let wait = (after.verdict_wait.0 as f64 / before.verdict_wait.0.max(1) as f64).min(1.0);
        let commits = (after.commits_per_build / before.commits_per_build).min(1.0);
        let verdict_wait = Span((self.verdict_wait.0 as f64 * wait) as i64);
        Self {
            // A replay that is slower than life must not make a verdict come sooner than a build takes.
            verdict_wait: verdict_wait.max(after.verdict_wait.min(self.verdict_wait)),
            commits_per_build: (self.commits_per_build * commits).max(1.0),
        }
    }
}
