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

impl<'i> Repeats<'i> {
    /// An incident with the earlier ones that it repeats, if there are any.
    pub fn up_to(incident: &'i Incident, all: &'i Incidents) -> Option<Self> {
        let key = key(incident)?;
        let earlier = all.ending_in(incident.opened - REMEMBERED_FOR..incident.opened + Span(1));
        let mut incidents =
            earlier.filter(|other| other.id != incident.id && self::key(other) == Some(key)).collect_vec();
        incidents.sort_by_key(|one| one.opened);
        incidents.push(incident);
        (incidents.len() > 1).then_some(Self { worker: key.0, incidents })
    }

    /// Each fault that was last seen from `since` on and before `until`, and had come before.
    pub fn between(since: Time, until: Time, all: &'i Incidents) -> Vec<Self> {
        let recent = all.lasting_until(since).filter(|incident| incident.opened < until && key(incident).is_some());
        let latest = recent.sorted_by_key(|incident| incident.opened).rev().unique_by(|incident| key(incident));
        latest.filter_map(|incident| Self::up_to(incident, all)).collect()
    }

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
