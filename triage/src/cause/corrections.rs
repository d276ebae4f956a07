//! What people have said that a breakage's cause was.

use foldhash::HashMap;

use crate::{
    Cause, Time,
    facts::{BuildId, BuilderId, Revision},
    symptoms::Signature,
};

/// A person's word on one breakage in one build.
#[derive(Clone, Debug, PartialEq)]
pub struct Correction {
    pub cause: Cause,
    pub culprit: Option<Revision>,
    pub note: String,
    /// The breakage's signature as text. If the build has no such breakage, its main one is meant.
    pub signature: String,
}

#[derive(Debug, Default)]
pub struct Corrections {
    by_build: HashMap<BuildId, Vec<Correction>>,
    /// Each corrected build of a signature, with its builder and when it ended.
    by_signature: HashMap<String, Vec<(Time, BuilderId, BuildId)>>,
}

impl Corrections {
    pub fn add(&mut self, build: BuildId, builder: BuilderId, ended: Time, correction: Correction) {
        self.by_signature.entry(correction.signature.clone()).or_default().push((ended, builder, build));
        self.by_build.entry(build).or_default().push(correction);
    }

    pub fn of(&self, build: BuildId) -> &[Correction] {
        self.by_build.get(&build).map_or(&[], Vec::as_slice)
    }

    /// The last word on a signature from before `time`. One that names nothing says something only on its own builder.
    pub fn before(&self, signature: &Signature, builder: BuilderId, build: BuildId, time: Time) -> Option<&Correction> {
        if self.by_signature.is_empty() {
            return None;
        }
        let text = signature.to_string();
        let earlier = self.by_signature.get(&text)?.iter().filter(|(ended, other_builder, other)| {
            *ended < time
                && other.source() == build.source()
                && (signature.subject().is_some() || *other_builder == builder)
        });
        let (.., latest) = earlier.max()?;
        self.of(*latest).iter().find(|correction| correction.signature == text)
    }
}
