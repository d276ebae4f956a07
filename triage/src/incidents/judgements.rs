//! What has been concluded about each failed build, kept apart from the builds. Cloning it is cheap.

use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::Onset;
use crate::{
    Cause, IncidentId,
    cause::Verdict,
    facts::{Build, BuildId, History},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Judgement {
    #[serde(flatten)]
    pub verdict: Verdict,
    /// One for each breakage in the build. The first is the one that `verdict` describes.
    pub incidents: Vec<IncidentId>,
    /// The breakages that begin in it and leave a commit in doubt. `None` if that is not known.
    #[serde(default)]
    pub onsets: Option<Vec<Onset>>,
    /// Whether the build's logs were still to be fetched.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub provisional: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Judgements {
    by_builder: Vec<Arc<HashMap<BuildId, Arc<Judgement>>>>,
}

impl Judgements {
    pub fn of(&self, build: &Build) -> Option<&Judgement> {
        self.by_builder.get(build.builder.0 as usize)?.get(&build.id).map(Arc::as_ref)
    }

    pub fn verdict_of(&self, build: &Build) -> Option<&Verdict> {
        self.of(build).map(|judgement| &judgement.verdict)
    }

    /// `None` unless it failed.
    pub fn cause_of(&self, build: &Build) -> Option<Cause> {
        build.failed().then(|| self.verdict_of(build).map_or(Cause::Unknown, |verdict| verdict.cause))
    }

    /// `None` withdraws the build's judgement.
    pub fn put(&mut self, build: &Build, judgement: Option<Arc<Judgement>>) {
        let place = build.builder.0 as usize;
        self.by_builder.resize_with(self.by_builder.len().max(place + 1), Arc::default);
        let of_builder = Arc::make_mut(&mut self.by_builder[place]);
        match judgement {
            Some(judgement) => of_builder.insert(build.id, judgement),
            None => of_builder.remove(&build.id),
        };
    }

    /// Lets go of those whose builds are no longer held.
    pub fn keep_to(&mut self, history: &History) {
        for (of_builder, track) in self.by_builder.iter_mut().zip(&history.tracks) {
            Arc::make_mut(of_builder).retain(|id, _| track.build(*id).is_some());
        }
    }
}
