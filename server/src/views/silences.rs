//! Silences, in their list and beside their subjects.

use fleetwatch_app::model::{Link, SilenceView};

use super::Lens;
use crate::store::{Silence, Subject};

impl Lens<'_> {
    /// Those that are in force or still to come, of the subjects that `is_wanted` picks.
    pub fn silences(self, is_wanted: impl Fn(Subject) -> bool) -> Vec<SilenceView> {
        let current = self.snapshot.notes.silences.iter().filter(|silence| silence.until > self.snapshot.taken);
        current.filter(|silence| is_wanted(silence.subject)).filter_map(|silence| self.silence(silence)).collect()
    }

    /// Whether a subject has a builder in view. An incident's silence is listed for everyone.
    pub fn concerns(self, subject: Subject) -> bool {
        match subject {
            Subject::Incident(_) => true,
            Subject::Builder(source, builder) => self.has(source, builder),
            Subject::Worker(source, worker) => {
                let worker =
                    self.snapshot.source(source).and_then(|state| state.held.history.workers.get(worker.0 as usize));
                self.scope.is_none()
                    || worker.is_some_and(|worker| worker.builders.iter().any(|id| self.has(source, *id)))
            }
        }
    }

    fn silence(self, silence: &Silence) -> Option<SilenceView> {
        let Link { text, href } = match silence.subject {
            Subject::Incident(id) => Link::new(format!("incident:{id}"), self.links.incident(id)),
            Subject::Builder(source, builder) => {
                let state = self.snapshot.source(source)?;
                let link = self.builder_link(state, builder);
                Link::new(format!("builder:{}/{}", state.source.name, link.text), link.href)
            }
            Subject::Worker(source, worker) => {
                let state = self.snapshot.source(source)?;
                let link = self.worker_link(state, worker)?;
                Link::new(format!("worker:{}/{}", state.source.name, link.text), link.href)
            }
        };
        let Silence { id, reason, by, from, until, .. } = silence.clone();
        Some(SilenceView { id, target: text, link: href, reason, by, from, until })
    }
}
