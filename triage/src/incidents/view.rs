//! An incident as some of its builders see it.

use itertools::Itertools;

use super::{Affected, Closure, Incident, Judgements};
use crate::facts::{BuilderId, History};

impl Incident {
    /// It begins, counts and ends with the builders in view. `None` if it has none of them.
    pub fn seen_from(
        &self,
        is_in_view: impl Fn(BuilderId) -> bool,
        history: &History,
        judgements: &Judgements,
    ) -> Option<Self> {
        let builders = self.builders.iter().filter(|hit| is_in_view(hit.builder)).cloned().collect_vec();
        let earliest = builders.first()?;
        if builders.len() == self.builders.len() {
            return Some(self.clone());
        }
        let mut seen = self.clone();
        let first_build = earliest.first.and_then(|(id, _)| history.track(earliest.builder).build(id));
        if let Some(build) = first_build {
            seen.opened = build.latest_event();
            let own = judgements.of(build).filter(|judgement| judgement.incidents.first() == Some(&self.id));
            seen.verdict.error = own.and_then(|own| own.verdict.error.clone()).or(seen.verdict.error);
        }
        seen.workers
            .retain(|worker| builders.iter().any(|hit| history.worker(*worker).builders.contains(&hit.builder)));
        seen.builders = builders;
        if self.closure != Some(Closure::Withdrawn) && !self.verdict.kind.is_absence() {
            seen.end_with_its_builders();
        }
        Some(seen)
    }

    /// It is over once it is for each builder, and resolved if any of them was seen to recover.
    pub(super) fn end_with_its_builders(&mut self) {
        let ends = self.builders.iter().map(|hit| hit.recovered);
        self.resolved = ends.reduce(|a, b| Some(a?.max(b?))).flatten();
        let closures: Option<Vec<_>> = self.builders.iter().map(|hit| hit.closure).collect();
        self.closure = closures.and_then(|closures| closures.first().copied());
    }

    pub fn still_broken(&self) -> impl Iterator<Item = &Affected> {
        self.builders.iter().filter(|hit| hit.recovered.is_none())
    }
}
