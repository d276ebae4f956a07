//! Every builder's timelines, kept between rounds of judging, and where they have changed since the last.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use itertools::{EitherOrBoth, Itertools};
use self_cell::self_cell;

use super::{Entry, Occurrence, Spot, Timeline, TimelineId};
use crate::{
    facts::{BuildId, BuilderId, Commits, History, Track},
    symptoms::Signature,
};

type OfTrack<'h> = Vec<Timeline<'h>>;

self_cell!(
    struct Kept {
        owner: Track,
        #[covariant]
        dependent: OfTrack,
    }
);

#[derive(Default)]
pub struct Timelines {
    /// Indexed by [`BuilderId`].
    kept: Vec<Kept>,
    commits: Arc<Commits>,
}

/// What new facts can have a bearing on.
#[derive(Default)]
pub struct Touched {
    /// For each timeline that changed, the first such entry.
    from: HashMap<TimelineId, usize>,
    /// The signatures in the entries from there on, before the change or after it.
    pub signatures: HashSet<Signature>,
}

impl Timelines {
    /// Whether every commit still has the position that the timelines give it.
    pub fn fit(&self, commits: &Commits) -> bool {
        commits.extends(&self.commits)
    }

    pub fn update(&mut self, history: &History) -> Touched {
        let mut changes = Touched::default();
        let commits = &history.commits;
        let has_new_commits = !Arc::ptr_eq(&self.commits, commits);
        for (index, track) in history.tracks.iter().enumerate() {
            let old = self.kept.get(index);
            let is_current = old.is_some_and(|old| {
                let is_misplaced = || old.borrow_dependent().iter().any(|timeline| timeline.is_misplaced(commits));
                old.borrow_owner().is_same(track) && !(has_new_commits && is_misplaced())
            });
            if is_current {
                continue;
            }
            let new = Kept::new(track.clone(), |track| Timeline::all(track, commits));
            let before = old.map_or(&[][..], |old| old.borrow_dependent());
            for pair in before.iter().zip_longest(new.borrow_dependent()) {
                changes.note(pair);
            }
            match self.kept.get_mut(index) {
                Some(old) => *old = new,
                None => self.kept.push(new),
            }
        }
        self.commits = commits.clone();
        changes
    }

    pub fn get(&self, id: TimelineId) -> Option<&Timeline<'_>> {
        self.of(id.builder).get(id.place as usize)
    }

    pub fn occurrence(&self, spot: Spot) -> Occurrence<'_> {
        self.of(spot.timeline.builder)[spot.timeline.place as usize].occurrence(spot)
    }

    /// One occurrence for each symptom of a build.
    pub fn occurrences_in(&self, builder: BuilderId, build: BuildId) -> impl Iterator<Item = Occurrence<'_>> {
        self.of(builder).iter().flat_map(move |timeline| {
            let index = timeline.entries.iter().rposition(|entry| entry.build.id == build);
            index.into_iter().flat_map(|index| timeline.occurrences_at(index))
        })
    }

    /// The builds that failed only because a build that they triggered did.
    pub fn parents(&self) -> impl Iterator<Item = Occurrence<'_>> {
        self.kept.iter().flat_map(|kept| kept.borrow_dependent()).flat_map(Timeline::parents)
    }

    fn of(&self, builder: BuilderId) -> &[Timeline<'_>] {
        self.kept[builder.0 as usize].borrow_dependent()
    }
}

impl Touched {
    pub fn timelines(&self) -> impl Iterator<Item = TimelineId> {
        self.from.keys().copied()
    }

    pub fn reach(&self, spot: Spot) -> bool {
        self.from.get(&spot.timeline).is_some_and(|from| spot.entry as usize >= *from)
    }

    /// Compares a timeline with its earlier self.
    fn note(&mut self, pair: EitherOrBoth<&Timeline, &Timeline>) {
        let shared = pair.both().filter(|(old, new)| old.has_setting_of(new)).map_or(0, |(old, new)| {
            old.entries.iter().zip(&new.entries).take_while(|(old, new)| old.says_the_same_as(new)).count()
        });
        let (old, new) = pair.left_and_right();
        let both = || old.into_iter().chain(new);
        let changed = both().flat_map(|timeline| &timeline.entries[shared..]).collect_vec();
        if changed.is_empty() {
            return;
        }
        let Some(timeline) = old.or(new) else { return };
        let from = first_affected(&timeline.entries[..shared], &changed);
        let symptoms = both().flat_map(|timeline| &timeline.entries[from..]).flat_map(|entry| entry.symptoms.iter());
        self.signatures.extend(symptoms.map(|symptom| symptom.signature.clone()));
        self.from.insert(timeline.id, from);
    }
}

/// The first entry whose verdict the `changed` ones can alter. A pass on the same worker shields all that came before it.
fn first_affected(earlier: &[Entry], changed: &[&Entry]) -> usize {
    let lowest = changed.iter().map(|entry| entry.position).min();
    let after_last_pass = |worker| {
        let shields =
            |entry: &Entry| entry.build.passed() && entry.build.worker == worker && Some(entry.position) < lowest;
        earlier.iter().rposition(shields).map_or(0, |index| index + 1)
    };
    changed.iter().map(|entry| entry.build.worker).sorted().dedup().map(after_last_pass).min().unwrap_or(0)
}
