//! What triage remembers between rounds, so that each takes up only what new facts bear on.
//!
//! It is only a cache: an empty judge reaches the same changes, by taking up everything.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    panic::{AssertUnwindSafe, catch_unwind},
};

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::{Affected, Changes, Incident, Inputs, draft::Draft, grouping, parents};
use crate::{
    Time,
    cause::{Breakage, Context, breakages},
    facts::BranchName,
    streaks::{Occurrence, Timelines, Touched},
};

/// Start a new one when anything but its own rounds has changed the verdicts, incidents or corrections.
#[derive(Default)]
pub struct Judge {
    period: Range<Time>,
    main: BranchName,
    timelines: Timelines,
    /// Every breakage in the history, sorted by signature.
    known: Vec<Known>,
    has_set_aside: bool,
}

struct Known {
    breakage: Breakage,
    /// The draft that the last round had it in, unless it has changed since.
    last_draft: Option<usize>,
}

impl Judge {
    /// The period of its last round.
    pub fn period(&self) -> &Range<Time> {
        &self.period
    }

    /// Whether some failures were left as they stood, because triage panics on them.
    pub fn has_set_aside(&self) -> bool {
        self.has_set_aside
    }

    /// The caller must apply each round's changes before it asks for the next.
    pub fn judge(&mut self, inputs: &Inputs) -> Changes {
        let history = inputs.context.history;
        let is_fresh = self.period != inputs.period
            || self.main != history.branches().main
            || !self.timelines.fit(&history.commits);
        if is_fresh {
            *self = Self { period: inputs.period.clone(), main: history.branches().main.clone(), ..Self::default() };
        }
        let touched = self.timelines.update(history);
        self.update_breakages(&touched, inputs.context);
        let draft_of = grouping::draft_of_each(&self.known.iter().map(|known| &known.breakage).collect_vec());
        let mut drafts = self.drafts_due(&draft_of, inputs);
        let attempt = |drafts: &[Draft]| catch_unwind(AssertUnwindSafe(|| Changes::on(drafts, inputs))).ok();
        let first_attempt = attempt(&drafts);
        let has_panicked = first_attempt.is_none();
        let (mut changes, going_on) = first_attempt.unwrap_or_else(|| {
            drafts.retain(|draft| attempt(std::slice::from_ref(draft)).is_some());
            Changes::on(&drafts, inputs)
        });
        self.has_set_aside |= has_panicked;
        // An incident that was set aside has not been shown to be wrong.
        if is_fresh && !has_panicked {
            changes.withdraw_the_rest(inputs, &going_on);
        }
        parents::follow_children(&mut changes, &self.timelines, inputs);
        for (known, draft) in self.known.iter_mut().zip(draft_of) {
            known.last_draft = Some(draft);
        }
        changes
    }

    /// Works out afresh the breakages of each signature that has changed.
    fn update_breakages(&mut self, touched: &Touched, context: Context) {
        let stale = self.known.extract_if(.., |known| touched.signatures.contains(known.breakage.signature()));
        let mut stale: HashMap<_, _> = stale.map(|known| (known.breakage.spots[0], known)).collect();
        let shown_in = stale.values().flat_map(|known| &known.breakage.spots).map(|spot| spot.timeline).dedup();
        let mut streaks = BTreeMap::new();
        for id in shown_in.chain(touched.timelines()).collect::<BTreeSet<_>>() {
            if let Some(timeline) = self.timelines.get(id) {
                timeline.collect_streaks(&touched.signatures, &mut streaks);
            }
        }
        for breakage in streaks.into_values().flat_map(|streaks| breakages(streaks, context)) {
            let first = breakage.spots[0];
            let is_unchanged = stale.get(&first).is_some_and(|old| old.breakage == breakage)
                && !breakage.spots.iter().any(|spot| touched.reach(*spot));
            let old = if is_unchanged { stale.remove(&first) } else { None };
            self.known.push(old.unwrap_or(Known { breakage, last_draft: None }));
        }
        self.known.sort_by(|a, b| a.breakage.signature().cmp(b.breakage.signature()));
        // What is left of a draft that has lost a breakage has changed too.
        let reduced: HashSet<_> = stale.into_values().map(|old| old.last_draft).collect();
        for known in self.known.iter_mut().filter(|known| reduced.contains(&known.last_draft)) {
            known.last_draft = None;
        }
    }

    /// The drafts that have changed or that time alone can end, with all that share a build or an incident with them.
    fn drafts_due(&self, draft_of: &[usize], inputs: &Inputs) -> Vec<Draft<'_>> {
        let still_broken = inputs.incidents.open().flat_map(Incident::still_broken);
        let open = still_broken.flat_map(|hit| self.in_last_failure(hit));
        let changed = self.known.iter().positions(|known| known.last_draft.is_none());
        let mut due = changed.chain(open.filter_map(|seen| self.place_of(seen))).collect_vec();

        let mut members = vec![Vec::new(); self.known.len()];
        for (known, draft) in self.known.iter().zip(draft_of) {
            members[*draft].push(&known.breakage);
        }
        let mut drafts = Vec::new();
        let mut contested = HashSet::default();
        while let Some(number) = due.pop().map(|place| draft_of[place]) {
            let Some(draft) = Draft::new(std::mem::take(&mut members[number]), &self.timelines) else { continue };
            due.extend(draft.occurrences().flat_map(Occurrence::companions).filter_map(|seen| self.place_of(seen)));
            // A build that is too old to revise still names an incident, which another draft may have more right to.
            let judgements = draft.occurrences().filter_map(|seen| inputs.judgements.of(seen.build()));
            let named = judgements.flat_map(|judgement| &judgement.incidents).filter(|id| contested.insert(**id));
            let affected = named.filter_map(|id| inputs.incidents.get(*id)).flat_map(|old| &old.builders);
            due.extend(affected.flat_map(|hit| self.in_last_failure(hit)).filter_map(|seen| self.place_of(seen)));
            drafts.push((number, draft));
        }
        drafts.sort_by_cached_key(|(number, draft)| (draft.occurrences().map(|seen| seen.order()).min(), *number));
        drafts.into_iter().map(|(_, draft)| draft).collect()
    }

    fn in_last_failure(&self, hit: &Affected) -> impl Iterator<Item = Occurrence<'_>> {
        hit.last.into_iter().flat_map(|(build, _)| self.timelines.occurrences_in(hit.builder, build))
    }

    /// Where the breakage that an occurrence belongs to is in the list.
    fn place_of(&self, seen: Occurrence) -> Option<usize> {
        let signature = &seen.symptom.signature;
        let first = self.known.partition_point(|known| known.breakage.signature() < signature);
        let alike =
            self.known[first..].iter().map(|known| &known.breakage).take_while(|one| *one.signature() == *signature);
        let includes = |one: &Breakage| {
            (one.began..=one.last_seen).contains(&seen.time())
                && one
                    .spots
                    .binary_search_by_key(&seen.order(), |spot| self.timelines.occurrence(*spot).order())
                    .is_ok()
        };
        Some(first + alike.into_iter().position(includes)?)
    }
}
