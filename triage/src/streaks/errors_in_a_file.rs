//! Tells a second breakage in a file from one that goes on there.

use itertools::Itertools;

use super::Entry;
use crate::{
    Finding,
    facts::{Commits, Position},
    symptoms::{Signature, Stage, Symptom, is_the_same_error},
    text::base_name,
};

/// One broken file, as the last build that compiled it showed it.
struct BrokenFile {
    position: Position,
    /// The errors of each breakage, under its signature.
    breakages: Vec<(Signature, Vec<Finding>)>,
    shows_all_errors: bool,
}

/// Gives each entry one symptom for each breakage in a file.
pub fn separate(entries: &mut [Entry], commits: &Commits) {
    let mut files: Vec<BrokenFile> = Vec::new();
    for entry in entries {
        let has_compiled = entry.build.symptoms.as_ref().is_some_and(|shown| shown.reached.stage == Stage::Test);
        if entry.build.passed() || entry.build.compiled || has_compiled {
            files.clear();
            continue;
        }
        let mut separated = Vec::new();
        for symptom in entry.symptoms.iter() {
            let is_its_file = |file: &&mut BrokenFile| file.breakages[0].0.is_in_the_file_of(&symptom.signature);
            if !matches!(symptom.signature, Signature::File(..)) || symptom.finding.is_none() {
                separated.push(symptom.clone());
            } else if let Some(file) = files.iter_mut().find(is_its_file) {
                separated.extend(file.follow(symptom, entry.position, commits));
            } else {
                files.push(BrokenFile::new(symptom, entry.position));
                separated.push(symptom.clone());
            }
        }
        if *entry.symptoms != separated {
            entry.symptoms = separated.into();
        }
    }
}

impl BrokenFile {
    fn new(symptom: &Symptom, position: Position) -> Self {
        let breakages = vec![(symptom.signature.clone(), symptom.errors().cloned().collect_vec())];
        Self { position, breakages, shows_all_errors: symptom.other_errors.is_some() }
    }

    fn follow(&mut self, symptom: &Symptom, position: Position, commits: &Commits) -> Vec<Symptom> {
        let mut new = symptom.errors().cloned().collect_vec();
        let mut all_remain = true;
        let mut breakages = Vec::new();
        for (signature, old) in &self.breakages {
            let is_old = |error: &mut Finding| old.iter().any(|known| is_the_same_error(known, error));
            let remaining = new.extract_if(.., is_old).collect_vec();
            all_remain &= remaining.len() >= old.len();
            if !remaining.is_empty() {
                breakages.push((signature.clone(), remaining));
            }
        }
        if !new.is_empty() {
            // A partial fix brings out errors that were there all along.
            let has_a_cause = position > self.position && (all_remain || self.was_reverted(position, commits));
            if self.shows_all_errors && has_a_cause {
                breakages.push((self.unused_signature(), new));
            } else if let Some((_, errors)) = breakages.last_mut() {
                errors.extend(new);
            } else {
                breakages.push((self.breakages[0].0.clone(), new));
            }
        }
        *self = Self { position, breakages, shows_all_errors: symptom.other_errors.is_some() };
        let separate = |(signature, errors): &(Signature, Vec<Finding>)| Symptom {
            signature: signature.clone(),
            finding: errors.first().cloned(),
            other_errors: symptom.other_errors.as_ref().map(|_| errors[1..].into()),
            ..symptom.clone()
        };
        self.breakages.iter().map(separate).collect()
    }

    /// Whether the file was both reverted and changed by another commit since the last build.
    fn was_reverted(&self, position: Position, commits: &Commits) -> bool {
        let name = self.breakages[0].0.subject();
        let since = commits.between(self.position, position).map(|(_, commit)| commit);
        let changes = since.filter(|commit| commit.files.iter().any(|file| Some(base_name(file)) == name));
        !changes.map(|commit| commit.is_revert()).all_equal()
    }

    fn unused_signature(&self) -> Signature {
        let mut signature = self.breakages[self.breakages.len() - 1].0.clone();
        if let Signature::File(.., number) = &mut signature {
            *number = number.wrapping_add(1);
        }
        signature
    }
}
