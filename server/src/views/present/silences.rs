//! Silences, in their list and beside their subjects.

use fleetwatch_app::model::{Link, SilenceView};
use fleetwatch_triage::{
    IncidentId, Time,
    incidents::{Affected, Incident},
};

use crate::{
    snapshot::SourceState,
    store::{Silence, Subject},
    views::base::Lens,
};

/// Those that are in force or still to come, of the subjects that `is_wanted` picks.
pub fn current(lens: Lens, is_wanted: impl Fn(&Subject) -> bool) -> Vec<SilenceView> {
    let current = lens.snapshot.notes.silences.iter().filter(|silence| silence.until > lens.snapshot.taken);
    current.filter(|silence| is_wanted(&silence.subject)).filter_map(|silence| view(lens, silence)).collect()
}

/// Whether a subject has a builder in view. An incident's or a test's silence is listed for everyone.
pub fn concerns(lens: Lens, subject: &Subject) -> bool {
    match *subject {
        Subject::Incident(_) | Subject::Test(_) => true,
        Subject::Builder(source, builder) => lens.has(source, builder),
        Subject::Worker(source, worker) => {
            let worker =
                lens.snapshot.source(source).and_then(|state| state.held.history.workers.get(worker.0 as usize));
            lens.scope.is_none() || worker.is_some_and(|worker| worker.builders.iter().any(|id| lens.has(source, *id)))
        }
    }
}

/// A silence that keeps an incident quiet: its own, or one of those that between them cover all of it.
pub fn covering<'a>(lens: Lens<'a>, state: &SourceState, incident: &Incident, now: Time) -> Option<&'a Silence> {
    let notes = &lens.snapshot.notes;
    let source = state.held.source;
    let of = |subject: Subject| notes.silence_of(&subject, now);
    let of_its_tests = |hit: &Affected| {
        let build = state.held.history.build(hit.builder, hit.last?.0)?;
        let symptoms = build.symptoms.as_ref()?.all.iter();
        all_of(symptoms.map(|symptom| of(Subject::Test(symptom.signature.test()?.to_owned()))))
    };
    let of_its_builder = |hit: &Affected| of(Subject::Builder(source, hit.builder)).or_else(|| of_its_tests(hit));
    let is_its_own = |silence: &&Silence| {
        let has_spread = silence.extent.as_ref().is_some_and(|extent| extent.is_outgrown_by(incident));
        incident.ids().any(|id| silence.subject == Subject::Incident(id)) && silence.covers(now) && !has_spread
    };
    let own = notes.silences.iter().filter(is_its_own).max_by_key(|silence| silence.until);
    let hits = incident.builders.iter().filter(|hit| hit.recovered.is_none() || !incident.is_open());
    let of_its_workers = || {
        let workers = if incident.is_open() {
            incident.workers_still_affected(&state.held.history)
        } else {
            incident.workers.clone()
        };
        // A commit that surely breaks a silenced worker's builders is still news.
        all_of(
            workers
                .into_iter()
                .filter(|_| !incident.verdict.suspect_is_sure)
                .map(|worker| of(Subject::Worker(source, worker))),
        )
    };
    own.or_else(|| all_of(hits.map(of_its_builder))).or_else(of_its_workers)
}

/// The incident that is the subject, or the open ones that it has a part in.
pub fn incidents_of(lens: Lens, subject: &Subject) -> Vec<IncidentId> {
    if let Subject::Incident(id) = subject {
        return vec![*id];
    }
    let mut found = Vec::new();
    for state in &lens.snapshot.sources {
        found.extend(
            state
                .held
                .incidents
                .open()
                .filter(|incident| bears_on(subject, state, incident))
                .map(|incident| incident.id),
        );
    }
    found
}

pub fn view(lens: Lens, silence: &Silence) -> Option<SilenceView> {
    let Link { text, href } = match silence.subject {
        Subject::Incident(id) => Link::new(format!("incident:{id}"), lens.links.incident(id)),
        Subject::Test(ref name) => Link::new(format!("test:{name}"), lens.links.test(name)),
        Subject::Builder(source, builder) => {
            let state = lens.snapshot.source(source)?;
            let link = lens.builder_link(state, builder);
            Link::new(format!("builder:{}/{}", state.source.name, link.text), link.href)
        }
        Subject::Worker(source, worker) => {
            let state = lens.snapshot.source(source)?;
            let link = lens.worker_link(state, worker)?;
            Link::new(format!("worker:{}/{}", state.source.name, link.text), link.href)
        }
    };
    let Silence { id, reason, by, from, until, .. } = silence.clone();
    Some(SilenceView { id, target: text, link: href, reason, by, from, until })
}

pub fn bears_on(subject: &Subject, state: &SourceState, incident: &Incident) -> bool {
    match subject {
        Subject::Incident(id) => incident.ids().any(|own| own == *id),
        Subject::Builder(source, builder) => *source == state.held.source && incident.affects(*builder),
        Subject::Worker(source, worker) => {
            *source == state.held.source && !incident.verdict.suspect_is_sure && incident.workers.contains(worker)
        }
        Subject::Test(name) => incident.signature == *name,
    }
}

/// The silence that ends first, if every part has one.
fn all_of<'s>(parts: impl Iterator<Item = Option<&'s Silence>>) -> Option<&'s Silence> {
    parts.collect::<Option<Vec<_>>>()?.into_iter().min_by_key(|silence| silence.until)
}
