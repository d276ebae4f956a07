//! What the failing builders are for, by their names, tags and teams, and which commits concern that.

use std::collections::BTreeSet;

use super::{
    Feature, Layout,
    change::{Change, ChangedFile},
    features::Sign,
    words::{add_shared_words, words},
};
use crate::{Patterns, facts::Builder};

/// What the failing builders all test. Builders of several targets have none in common.
#[derive(Default)]
pub struct BuilderSubject<'l> {
    targets: BTreeSet<&'l str>,
    projects: BTreeSet<String>,
    words: BTreeSet<String>,
    team_paths: Vec<&'l Patterns>,
}

impl<'l> BuilderSubject<'l> {
    pub fn of<'b>(builders: impl Iterator<Item = &'b Builder>, layout: &'l Layout) -> Self {
        builders.map(|builder| Self::of_one(builder, layout)).reduce(Self::in_common).unwrap_or_default()
    }

    fn of_one(builder: &Builder, layout: &'l Layout) -> Self {
        let mut subject = Self::default();
        let labels = builder.tags.iter().chain([&builder.name]).map(|label| label.to_lowercase());
        for label in labels {
            for word in label.split(|letter: char| !letter.is_ascii_alphanumeric()) {
                let target = layout.target_of_word(word);
                subject.targets.extend(target);
                for topic in layout.topics_of_word(word).map(String::as_str).chain([word]) {
                    if layout.is_project(topic) {
                        subject.projects.insert(topic.to_owned());
                    } else if target.is_none() {
                        subject.words.extend(words(topic));
                    }
                }
            }
        }
        let teams = layout.teams.iter().filter(|team| team.builders.matches(&builder.name));
        subject.team_paths = teams.map(|team| &team.paths).collect();
        subject
    }

    fn in_common(mut self, other: Self) -> Self {
        self.team_paths.retain(|paths| other.team_paths.contains(paths));
        Self {
            targets: &self.targets & &other.targets,
            projects: &self.projects & &other.projects,
            words: &self.words & &other.words,
            team_paths: self.team_paths,
        }
    }

    pub(super) fn signs(&self, range: &[Change], layout: &Layout) -> Vec<Vec<Sign>> {
        let mut signs: Vec<_> = range.iter().map(|change| self.own_signs(change, layout)).collect();
        add_shared_words(&mut signs, Feature::BuilderWords, &self.words, range.iter().map(|one| &one.all_words));
        signs
    }

    fn own_signs(&self, change: &Change, layout: &Layout) -> Vec<Sign> {
        let is_for_its_target = |file: &&ChangedFile| {
            file.target.is_some_and(|target| self.targets.contains(target) && !layout.is_usual_host(target))
        };
        let is_in_its_project =
            |file: &&ChangedFile| file.location.project.as_ref().is_some_and(|project| self.projects.contains(project));
        let is_in_a_base = |file: &&ChangedFile| {
            let folder = file.location.project.as_deref().unwrap_or_default();
            self.projects.iter().any(|project| layout.is_built_on(project, folder))
        };
        let is_a_teams = |file: &&ChangedFile| self.team_paths.iter().any(|paths| paths.matches(file.path));
        let found = [
            (Feature::BuilderTarget, change.code().find(is_for_its_target)),
            (Feature::BuilderProject, change.code().find(is_in_its_project)),
            (Feature::TeamPaths, change.files.iter().find(is_a_teams)),
        ];
        let mut signs: Vec<_> =
            found.into_iter().filter_map(|(feature, file)| Some(Sign::new(feature, file?.path))).collect();
        if change.is_only_for_other_targets(&self.targets) {
            signs.push(Sign::new(Feature::NotBuilderTarget, ""));
        }
        let is_used = change.files.iter().any(|file| is_in_its_project(&file) || is_in_a_base(&file));
        if !self.projects.is_empty() && !change.files.is_empty() && !is_used {
            signs.push(Sign::new(Feature::NotBuilderProject, ""));
        }
        signs
    }
}
