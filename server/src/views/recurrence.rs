//! The signatures that keep coming up.

use std::cmp::Reverse;

use fleetwatch_app::model::Recurrence;
use fleetwatch_triage::{Cause, Time, Window, facts::Build, symptoms::Signature};
use foldhash::HashMap;
use itertools::Itertools;

use super::{Lens, Member};

impl Lens<'_> {
    /// The signatures that flaked on `members`, most failures first.
    pub fn flakes(self, members: &[Member], window: Window) -> Vec<Recurrence> {
        self.recurrences(members, self.snapshot.clock() - window.span(), |cause| cause == Cause::Flaky)
    }

    pub(super) fn recurrences(
        self,
        members: &[Member],
        since: Time,
        counts: impl Fn(Cause) -> bool,
    ) -> Vec<Recurrence> {
        let mut seen: HashMap<&Signature, Vec<(usize, &Build)>> = HashMap::default();
        let mut builds = vec![0; members.len()];
        for (index, member) in members.iter().enumerate() {
            for build in member.track.results_since(since) {
                builds[index] += 1;
                for symptom in build
                    .symptoms
                    .iter()
                    .filter(|_| member.state.held.judgements.cause_of(build).is_some_and(&counts))
                    .flat_map(|symptoms| &symptoms.all)
                {
                    seen.entry(&symptom.signature).or_default().push((index, build));
                }
            }
        }
        let recurrences = seen.into_iter().filter_map(|(signature, seen)| {
            let (index, latest) = *seen.iter().max_by_key(|(_, build)| build.latest_event())?;
            let places = seen.iter().map(|(index, _)| *index).dedup().collect_vec();
            Some(Recurrence {
                name: signature.to_string(),
                failures: seen.len(),
                builds: places.iter().map(|index| builds[*index]).sum(),
                last_seen: latest.latest_event(),
                cause: members[index].state.held.judgements.cause_of(latest)?,
                builders: places
                    .iter()
                    .map(|index| self.builder_link(members[*index].state, members[*index].id()))
                    .collect(),
                latest: match signature.test() {
                    Some(name) => self.links.test(name),
                    None => self.build_label(members[index].state, latest).href,
                },
            })
        });
        recurrences.sorted_by_cached_key(|row| (Reverse((row.failures, row.last_seen)), row.name.clone())).collect()
    }
}
