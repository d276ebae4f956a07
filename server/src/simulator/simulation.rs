//! Fills a world from a seed, minute by minute: commits, builds, bad commits, sick workers and flakes.

use std::{ops::Range, sync::Arc};

use fastrand::Rng;
use fleetwatch_triage::{Span, Time};
use itertools::Itertools;

use super::{
    Trouble, World,
    fleet::{ACTIONS, AREAS, LINES, TOPICS},
    trouble::STEPS,
};

pub struct Simulation {
    /// For commits and faults. Builds draw from their own, so that another worker does not change what happens.
    rng: Rng,
    build_rng: Rng,
    has_faults: bool,
    start: Time,
    builders: usize,
    commits_a_day: f64,
    habits: Vec<Habits>,
    /// Each worker runs one at a time.
    running: Vec<Running>,
    faults: Vec<Fault>,
    /// Workers that are away, and until when.
    absent: Vec<(usize, Time)>,
}

/// One builder's habits.
struct Habits {
    usual: Span,
    flake: Option<(f64, Arc<Trouble>)>,
    /// How many times longer its passes have become.
    slowdown: f64,
}

/// A build that is running, with when and how it will end.
struct Running {
    build: usize,
    end: Time,
    trouble: Option<Arc<Trouble>>,
}

struct Fault {
    trouble: Arc<Trouble>,
    until: Time,
    scope: Scope,
}

enum Scope {
    Commit { culprit: usize, builders: Vec<usize> },
    Worker(usize),
    Fleet,
}

impl Simulation {
    pub fn new(seed: u64, start: Time, builders: usize, commits_a_day: f64) -> Self {
        Self {
            rng: Rng::with_seed(seed),
            build_rng: Rng::with_seed(!seed),
            has_faults: true,
            start,
            builders,
            commits_a_day,
            habits: Vec::new(),
            running: Vec::new(),
            faults: Vec::new(),
            absent: Vec::new(),
        }
    }

    pub fn demo(seed: u64, start: Time) -> Self {
        Self::new(seed, start, 40, 32.0)
    }

    /// No commit is bad, and no worker falls ill or goes away.
    pub fn without_faults(self) -> Self {
        Self { has_faults: false, ..self }
    }

    pub fn run_until(&mut self, world: &mut World, until: Time) {
        if self.habits.is_empty() {
            self.hire(world);
        }
        while world.now + Span::MINUTE <= until {
            world.wait(Span::MINUTE);
            self.mend(world);
            self.let_things_happen(world);
            self.finish_builds(world);
            for (request, builder) in world.waiting_requests().map(|(place, own)| (place, own.builder)).collect_vec() {
                self.start_build(world, builder, Some(request));
            }
            // As in Buildbot, the request that has waited longest gets the first free worker.
            let waiting =
                world.builders.iter().enumerate().filter_map(|(place, builder)| Some((builder.waiting?, place)));
            for (_, builder) in waiting.sorted() {
                self.start_build(world, builder, None);
            }
        }
    }

    /// Breaks one thing of each kind and keeps it broken for hours, so that a first look has something to see.
    pub fn stir_up(&mut self, world: &mut World) {
        let until = world.now + Span::hours(9);
        self.faults.push(Fault {
            trouble: Arc::new(Trouble::no_gpu()),
            until,
            scope: Scope::Worker(world.builders[0].workers[0]),
        });
        self.take_away(world, world.builders[world.builders.len() - 1].workers[0], until);
        for (area, reach) in [(1, 6), (7, 3)] {
            self.land_bad_commit(world, area, reach, until);
            self.run_until(world, world.now + Span::HOUR);
        }
    }

    /// Lands a dozen commits at once. One breaks the quickest builder, with a log that names nothing.
    pub fn hide_a_culprit(&mut self, world: &mut World, until: Time) {
        let is_well = |builder: &usize| {
            let is_hit = |fault: &Fault| match &fault.scope {
                Scope::Commit { builders, .. } => builders.contains(builder),
                Scope::Worker(sick) => world.builders[*builder].workers.contains(sick),
                Scope::Fleet => false,
            };
            let is_connected = world.builders[*builder].workers.iter().all(|worker| world.workers[*worker].connected);
            is_connected && self.habits[*builder].flake.is_none() && !self.faults.iter().any(is_hit)
        };
        let quickest = (0..self.habits.len()).filter(is_well).min_by_key(|builder| self.habits[*builder].usual);
        let Some(builder) = quickest else { return };
        let is_built = |area: &usize| world.builders[builder].projects.contains(&AREAS[*area].0);
        let areas = (0..AREAS.len()).filter(is_built).cycle().take(12).collect_vec();
        let commits = areas.into_iter().map(|area| self.land(world, area).0).collect_vec();
        let trouble = Arc::new(Trouble::wrong_result());
        self.faults.push(Fault {
            trouble,
            until,
            scope: Scope::Commit { culprit: commits[7], builders: vec![builder] },
        });
    }

    /// Lands a commit after which the tests of `builders` take so long that a pass is `ratio` times as long.
    pub fn slow_down(&mut self, world: &mut World, builders: Range<usize>, ratio: f64) {
        self.land(world, 1);
        for habits in &mut self.habits[builders] {
            habits.slowdown *= ratio;
        }
    }

    /// Staffs the world, which `run_until` otherwise does at its first call.
    pub fn hire(&mut self, world: &mut World) {
        world.now = self.start;
        world.salt = self.rng.u64(..);
        let roles =
            LINES.iter().flat_map(|line| line.variants.iter().map(move |variant| (line, variant))).collect_vec();
        for (index, (line, variant)) in roles.iter().cycle().take(self.builders).enumerate() {
            let round = if index < roles.len() { String::new() } else { format!("-{}", index / roles.len() + 1) };
            let workers = ["a", "b"].map(|letter| format!("sim-{}-{}{letter}", line.stem, index + 1));
            let workers = workers.iter().take(1 + usize::from(index % 5 == 2)).map(String::as_str).collect_vec();
            let builder = world.add_builder(&format!("{}-{variant}{round}", line.stem), &workers);
            world.builders[builder].projects = line.projects.to_vec();
            let (_, suite, area) = AREAS[self.rng.usize(..AREAS.len())];
            let test = format!("{suite} :: {area}/{}-race.ll", self.topic().to_lowercase());
            let flake =
                (self.rng.f64() < 0.2).then(|| (0.02 + self.rng.f64() * 0.06, Arc::new(Trouble::tests(&[&test]))));
            self.habits.push(Habits {
                usual: Span::minutes(self.rng.i64(line.minutes.0..=line.minutes.1)),
                flake,
                slowdown: 1.0,
            });
        }
    }

    fn let_things_happen(&mut self, world: &mut World) {
        let scale = self.builders as f64 / 200.0;
        let now = world.now;
        if self.happens(self.commits_a_day) {
            let area = self.rng.usize(..AREAS.len());
            if self.has_faults && self.rng.f64() < 0.06 {
                let reach = [1, 2, 3, 6, 15][self.rng.usize(..5)];
                let until = now + Span::minutes(self.rng.i64(40..360));
                self.land_bad_commit(world, area, (reach as f64 * scale.max(1.0)) as usize, until);
            } else {
                self.land(world, area);
            }
        }
        if !self.has_faults {
            return;
        }
        let worker = self.rng.usize(..world.workers.len());
        if self.happens(4.0 * scale) {
            let trouble =
                Arc::new([Trouble::disk_full, Trouble::out_of_memory, Trouble::no_network][self.rng.usize(..3)]());
            self.faults.push(Fault {
                trouble,
                until: now + Span::hours(self.rng.i64(2..20)),
                scope: Scope::Worker(worker),
            });
        } else if self.happens(2.0 * scale) {
            let until = now + Span::hours(self.rng.i64(3..40));
            self.take_away(world, worker, until);
        } else if self.happens(0.2) {
            self.faults.push(Fault {
                trouble: Arc::new(Trouble::no_network()),
                until: now + Span::minutes(30),
                scope: Scope::Fleet,
            });
        }
    }

    fn mend(&mut self, world: &mut World) {
        let now = world.now;
        for fault in self.faults.extract_if(.., |fault| fault.until <= now) {
            if let Scope::Commit { culprit, .. } = fault.scope {
                world.revert(culprit);
                trigger(world);
            }
        }
        for (worker, _) in self.absent.extract_if(.., |(_, until)| *until <= now) {
            world.workers[worker].connected = true;
        }
    }

    fn finish_builds(&mut self, world: &mut World) {
        let now = world.now;
        for Running { build, trouble, .. } in self.running.extract_if(.., |running| running.end <= now) {
            let is_lost = !world.workers[world.builds[build].worker].connected;
            world.finish(build, if is_lost { Trouble::lost_worker().shared() } else { trouble });
        }
    }

    /// It is of the newest commit, unless it is for a forced request.
    fn start_build(&mut self, world: &mut World, builder: usize, request: Option<usize>) {
        let is_busy = |worker: usize| self.running.iter().any(|running| world.builds[running.build].worker == worker);
        let workers = world.builders[builder].workers.iter().copied();
        let free = workers.filter(|worker| world.workers[*worker].connected && !is_busy(*worker)).collect_vec();
        let Some(worker) = self.build_rng.choice(free) else { return };
        let habits = &self.habits[builder];
        let commit = request.map_or(usize::MAX, |request| world.forced[request].commit);
        let hits = self.faults.iter().filter(|fault| match &fault.scope {
            Scope::Commit { builders, culprit } => builders.contains(&builder) && *culprit <= commit,
            Scope::Worker(sick) => *sick == worker,
            Scope::Fleet => true,
        });
        let flake = habits.flake.as_ref().filter(|(odds, _)| self.build_rng.f64() < *odds).map(|(_, trouble)| trouble);
        let trouble = hits.map(|fault| &fault.trouble).chain(flake).min_by_key(|trouble| trouble.step).cloned();
        let share = trouble.as_ref().map_or(1.0, |trouble| (trouble.step as f64 / (STEPS.len() - 1) as f64).powi(2));
        let usual = habits.usual.0 as f64 * share * (0.75 + self.build_rng.f64() / 2.0);
        let overtime = if trouble.is_none() { usual * (habits.slowdown - 1.0) } else { 0.0 };
        let build = match request {
            Some(request) => world.start_requested(request, worker),
            None => world.start(builder, worker),
        };
        world.builds[build].overtime = Span(overtime as i64);
        self.running.push(Running { build, end: world.now + Span((usual + overtime) as i64), trouble });
    }

    /// Returns the commit and the topic of the file that it changes.
    fn land(&mut self, world: &mut World, area: usize) -> (usize, &'static str) {
        let (project, _, directory) = AREAS[area];
        let topic = self.topic();
        let title =
            format!("[{directory}] {} {} handling", ACTIONS[self.rng.usize(..ACTIONS.len())], topic.to_lowercase());
        let commit = world.land(&title, "", vec![format!("{project}/lib/{directory}/{directory}{topic}.cpp")]);
        trigger(world);
        (commit, topic)
    }

    fn land_bad_commit(&mut self, world: &mut World, area: usize, reach: usize, until: Time) {
        let (project, suite, directory) = AREAS[area];
        let (culprit, topic) = self.land(world, area);
        let symbol = format!("lower{topic}{}", self.topic());
        let trouble = match self.rng.usize(..5) {
            0 | 1 => Trouble::compile(&world.commits[culprit].files[0], &symbol),
            2 => Trouble::link(&symbol),
            _ => Trouble::tests(&[&format!(
                "{suite} :: {directory}/{}.ll",
                format!("{topic}-{}", self.topic()).to_lowercase()
            )]),
        };
        let watching = world.builders.iter().positions(|builder| builder.projects.contains(&project));
        let builders = self.rng.choose_multiple(watching, reach);
        self.faults.push(Fault { trouble: Arc::new(trouble), until, scope: Scope::Commit { culprit, builders } });
    }

    fn take_away(&mut self, world: &mut World, worker: usize, until: Time) {
        world.workers[worker].connected = false;
        self.absent.push((worker, until));
    }

    /// Whether something that happens so often a day happens in this minute.
    fn happens(&mut self, a_day: f64) -> bool {
        self.rng.f64() < a_day / (24.0 * 60.0)
    }

    fn topic(&mut self) -> &'static str {
        TOPICS[self.rng.usize(..TOPICS.len())]
    }
}

/// Queues a request on each builder that watches the newest commit's project.
fn trigger(world: &mut World) {
    let project = world.commits.last().and_then(|commit| commit.files[0].split('/').next()).unwrap_or_default();
    for builder in world.builders.iter_mut().filter(|builder| builder.projects.contains(&project)) {
        builder.waiting.get_or_insert(world.now);
    }
}
