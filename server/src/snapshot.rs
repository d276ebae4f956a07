//! The current state of every source: immutable, and swapped whole after each poll.

use std::sync::Arc;

use fleetwatch_triage::{
    Span, Time,
    facts::{BranchName, BuilderId, SourceId, Track},
    status::{self, Gap, Polling},
    text::count,
};
use tokio::sync::watch;

use crate::{
    clock,
    config::{Config, Source},
    store::{Judged, Notes, SourceData},
};

/// Even when nothing happens a snapshot is published this often, which tells open pages that we are alive.
const HEARTBEAT: Span = Span(15);
/// A busy poll makes this many, and under a rate limit it is not late until it has had the time for them.
const REQUESTS_IN_A_POLL: i64 = 25;

#[derive(Clone)]
pub struct Snapshot {
    pub version: u64,
    /// The wall clock.
    pub taken: Time,
    /// In the order of the config.
    pub sources: Vec<Arc<SourceState>>,
    pub notes: Arc<Notes>,
    pub failing_webhooks: Vec<String>,
}

#[derive(Clone)]
pub struct SourceState {
    pub source: Source,
    pub held: SourceData,
    /// One for each builder.
    families: Arc<Vec<String>>,
    /// The watched branches that have results, the main one first.
    pub branches: Vec<String>,
    pub activity: Activity,
    /// What to say if the master will not give the logs of builders that are red now.
    pub log_error: Option<String>,
    /// When the master last stopped in the middle of builds, and how many it cut short.
    pub last_interruption: Option<(Time, usize)>,
    /// Data older than this is overdue.
    patience: Span,
}

/// What this process has done for a source since it started.
#[derive(Clone, Default)]
pub struct Activity {
    pub loaded: bool,
    pub polls: u64,
    pub unread_logs: usize,
    /// Trouble on our side, such as a full disk.
    pub trouble: Option<String>,
    /// Set while triage fails, on some failures or on all.
    pub judging_error: Option<String>,
}

/// Where snapshots are published and read.
#[derive(Clone)]
pub struct Publisher {
    current: watch::Sender<Arc<Snapshot>>,
    config: Arc<Config>,
}

impl Snapshot {
    pub fn source(&self, id: SourceId) -> Option<&SourceState> {
        self.sources.iter().find(|state| state.held.source == id).map(Arc::as_ref)
    }

    pub fn source_named(&self, name: &str) -> Option<&SourceState> {
        self.sources.iter().find(|state| state.source.name == name).map(Arc::as_ref)
    }

    /// The snapshot as if `branch` were the only one that is built.
    pub fn on_branch(&self, branch: &BranchName) -> Self {
        let on_branch = |state: &Arc<SourceState>| {
            Arc::new(SourceState { held: state.held.on_branch(branch), ..SourceState::clone(state) })
        };
        Self { sources: self.sources.iter().map(on_branch).collect(), ..self.clone() }
    }

    /// The snapshot of one source alone, with an older stretch of its history.
    pub fn of_the_past(&self, mut held: SourceData) -> Self {
        held.update_statuses();
        let state = self.source(held.source).map(|state| Arc::new(SourceState { held, ..state.clone() }));
        Self { sources: Vec::from_iter(state), ..self.clone() }
    }

    /// Gives builds that were read from the store their branches.
    pub fn with_branches(&self, stored: Judged) -> Judged {
        stored.with_branches(|source| Some(&self.source(source)?.held.history))
    }

    /// Tells it from any other snapshot, even one of an earlier process.
    pub fn label(&self) -> String {
        format!("{}-{}", self.taken.0, self.version)
    }

    /// The newest of the sources' clocks.
    pub fn clock(&self) -> Time {
        let newest = self.sources.iter().map(|state| state.held.history.now).max();
        newest.filter(|clock| *clock > Time(0)).unwrap_or(self.taken)
    }
}

impl SourceState {
    /// For how long nothing has happened, if that is long and there is work to do.
    pub fn standstill(&self, now: Time) -> Option<Span> {
        status::standstill(&self.held.history, now - self.held.progress.clock)
    }

    /// Why no good news can be given from what is held, if none can.
    pub fn gap(&self, now: Time) -> Option<Gap> {
        let polling = Polling {
            has_started: self.activity.loaded && self.held.progress.last_success.is_some(),
            is_stale: self.problem(now).is_some(),
            is_incomplete: self.set_aside().is_some(),
            quiet_for: now - self.held.progress.clock,
        };
        status::gap(&self.held.history, &polling)
    }

    /// What is left out so that the rest can go on.
    pub fn set_aside(&self) -> Option<String> {
        let judging = self.activity.judging_error.as_ref();
        judging
            .map(|error| format!("new verdicts, through a fault in fleetwatch ({error})"))
            .or(self.held.progress.missing())
    }

    pub fn family(&self, builder: BuilderId) -> &str {
        self.families.get(builder.0 as usize).map_or("other", String::as_str)
    }

    /// Why the data is not current, if it is not.
    pub fn problem(&self, now: Time) -> Option<String> {
        let progress = &self.held.progress;
        let slowed_by =
            progress.rate_limit.map_or(0, |each_minute| 60 * REQUESTS_IN_A_POLL / i64::from(each_minute.max(1)));
        let overdue = progress.last_success.is_some_and(|success| now - success > Span(self.patience.0 + slowed_by));
        let silence = || overdue.then(|| "no poll has finished lately".to_owned());
        self.activity.trouble.clone().or_else(|| progress.error.clone()).or_else(silence)
    }
}

impl Publisher {
    /// `ids` has one id for each of the config's sources.
    pub fn new(config: Arc<Config>, ids: Vec<SourceId>) -> Self {
        let empty = |(source, id): (&Source, SourceId)| SourceState {
            source: source.clone(),
            held: SourceData { source: id, ..SourceData::default() },
            families: Arc::default(),
            activity: Activity::default(),
            log_error: None,
            branches: Vec::new(),
            last_interruption: None,
            patience: Span(2 * Span::from(config.poll_every).0 + 30),
        };
        let sources = config.sources.iter().zip(ids).map(empty).map(Arc::new).collect();
        let snapshot =
            Snapshot { version: 0, taken: clock::now(), sources, notes: Arc::default(), failing_webhooks: Vec::new() };
        Self { current: watch::Sender::new(Arc::new(snapshot)), config }
    }

    pub fn snapshot(&self) -> Arc<Snapshot> {
        self.current.borrow().clone()
    }

    /// Waits until each source's stored history has been loaded, or has failed to load.
    pub async fn wait_until_loaded(&self) {
        let is_done = |state: &Arc<SourceState>| state.activity.loaded || state.activity.trouble.is_some();
        let _ = self.subscribe().wait_for(|snapshot| snapshot.sources.iter().all(is_done)).await;
    }

    pub fn subscribe(&self) -> watch::Receiver<Arc<Snapshot>> {
        self.current.subscribe()
    }

    pub fn state(&self, source: SourceId) -> SourceState {
        self.snapshot().source(source).expect("every source is in the first snapshot").clone()
    }

    pub fn publish(&self, held: &SourceData, activity: Activity) {
        let mut state = self.state(held.source);
        if state.held.generation != held.generation || !state.activity.loaded {
            let tracks = &held.history.tracks;
            // Made here, so that the first viewer does not wait for them.
            for track in tracks {
                track.scorecard();
            }
            state.log_error = log_error(tracks);
            state.branches = held.history.built_branches().iter().map(ToString::to_string).collect();
            state.last_interruption = held.history.last_interruption();
            state.families =
                Arc::new(tracks.iter().map(|track| self.config.groups.family(&track.builder).to_owned()).collect());
        }
        self.replace(SourceState { held: held.clone(), activity: Activity { loaded: true, ..activity }, ..state });
    }

    pub fn publish_trouble(&self, source: SourceId, trouble: String) {
        let mut state = self.state(source);
        state.activity.trouble = Some(trouble);
        self.replace(state);
    }

    pub fn publish_notes(&self, notes: Notes) {
        self.change(|snapshot| {
            if notes.version >= snapshot.notes.version {
                snapshot.notes = Arc::new(notes);
            }
        });
    }

    pub fn publish_failing_webhooks(&self, names: Vec<String>) {
        if self.snapshot().failing_webhooks != names {
            self.change(|snapshot| snapshot.failing_webhooks = names);
        }
    }

    /// Publishes again if the passing of time alone has changed what pages should say.
    pub fn tick(&self) {
        let snapshot = self.snapshot();
        let now = clock::now();
        let gone_stale = snapshot.sources.iter().any(|state| state.problem(now) != state.problem(snapshot.taken));
        if gone_stale || (now - snapshot.taken).0.abs() >= HEARTBEAT.0 {
            self.change(|_| ());
        }
    }

    fn replace(&self, state: SourceState) {
        self.change(|snapshot| {
            if let Some(slot) = snapshot.sources.iter_mut().find(|old| old.held.source == state.held.source) {
                *slot = Arc::new(state);
            }
        });
    }

    fn change(&self, edit: impl FnOnce(&mut Snapshot)) {
        self.current.send_modify(|snapshot| {
            let snapshot = Arc::make_mut(snapshot);
            edit(snapshot);
            snapshot.version += 1;
            snapshot.taken = clock::now();
        });
    }
}

fn log_error(tracks: &[Track]) -> Option<String> {
    let failures = tracks.iter().flat_map(|track| track.results().take_while(|build| build.failed()));
    let reasons: Vec<_> = failures.filter_map(|build| build.symptoms.as_ref()?.unreadable.as_ref()).collect();
    Some(format!("the logs of {} are unreadable: {}", count(reasons.len(), "failed build"), reasons.first()?))
}
