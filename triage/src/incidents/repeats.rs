//! The same fault on the same machine, again.

use itertools::Itertools;

use super::{Incident, Incidents};
use crate::{Span, Time, facts::WorkerId};

/// A fault that stays away for this long has been mended.
const REMEMBERED_FOR: Span = Span::days(30);

/// One machine's incidents of one fault, oldest first.
pub struct Repeats<'i> {
    pub worker: WorkerId,
    pub incidents: Vec<&'i Incident>,
}

impl Incidents {
    /// With the earlier ones that it repeats, if there are any.
    pub fn repeats_up_to<'i>(&'i self, incident: &'i Incident) -> Option<Repeats<'i>> {
        let key = key(incident)?;
        let earlier = self.ending_in(incident.opened - REMEMBERED_FOR..incident.opened + Span(1));
        let mut incidents =
            earlier.filter(|other| other.id != incident.id && self::key(other) == Some(key)).collect_vec();
        incidents.sort_by_key(|one| one.opened);
        incidents.push(incident);
        (incidents.len() > 1).then_some(Repeats { worker: key.0, incidents })
    }

    /// Each fault that was last seen from `since` on and before `until`, and had come before.
    pub fn repeat_offenders(&self, since: Time, until: Time) -> Vec<Repeats<'_>> {
        let recent = self.lasting_until(since).filter(|incident| incident.opened < until && key(incident).is_some());
        let latest = recent.sorted_by_key(|incident| incident.opened).rev().unique_by(|incident| key(incident));
        latest.filter_map(|incident| self.repeats_up_to(incident)).collect()
    }
}

impl Repeats<'_> {
    pub fn latest(&self) -> &Incident {
        self.incidents[self.incidents.len() - 1]
    }

    /// From the start of the first to the start of the latest, rounded up.
    pub fn days(&self) -> usize {
        ((self.latest().opened - self.incidents[0].opened).0 / Span::DAY.0) as usize + 1
    }
}

fn key(incident: &Incident) -> Option<(WorkerId, &str)> {
    incident.sick_worker().zip(incident.fault()).filter(|_| incident.stands())
}
