//! A commit taken apart for comparison, and the features of its own risk.

use std::collections::BTreeSet;

use super::{
    Feature, Layout, Location,
    features::Sign,
    files::{FileSort, sort_of},
    words::words,
};
use crate::facts::Commit;

/// Past some dozens of files, a commit is a mechanical change.
const LARGEST_SIZE: usize = 50;

pub struct Change<'c> {
    pub commit: &'c Commit,
    pub files: Vec<ChangedFile<'c>>,
    pub title_words: BTreeSet<String>,
    pub path_words: BTreeSet<String>,
    pub all_words: BTreeSet<String>,
}

pub struct ChangedFile<'c> {
    pub path: &'c str,
    pub location: Location,
    pub sort: FileSort,
    pub target: Option<&'c str>,
}

impl<'c> Change<'c> {
    pub fn new(commit: &'c Commit, layout: &'c Layout) -> Self {
        let files: Vec<_> = commit.files.iter().map(|path| ChangedFile::new(path, layout)).collect();
        let title_words = words(&commit.title).collect();
        let path_words = files.iter().flat_map(ChangedFile::words).collect();
        Self { commit, files, all_words: &title_words | &path_words, title_words, path_words }
    }

    pub fn code(&self) -> impl Iterator<Item = &ChangedFile<'c>> {
        self.files.iter().filter(|file| file.is_code())
    }

    /// Whether it changes code, and all of that belongs to targets other than `targets`.
    pub fn is_only_for_other_targets(&self, targets: &BTreeSet<&str>) -> bool {
        let is_for_another = |file: &ChangedFile| file.target.is_some_and(|target| !targets.contains(target));
        !targets.is_empty() && self.code().next().is_some() && self.code().all(is_for_another)
    }

    /// `changes_the_failing_file` says that it is more than a change to some other test or document.
    pub fn risk_signs(&self, changes_the_failing_file: bool, layout: &Layout) -> Vec<Sign> {
        let only = |sort| {
            !changes_the_failing_file && !self.files.is_empty() && self.files.iter().all(|file| file.sort == sort)
        };
        let has = |sort| self.files.iter().any(|file| file.sort == sort);
        let features = [
            (Feature::ChangesTheBase, self.code().any(|file| layout.is_the_base(file.location.project.as_deref()))),
            (Feature::ChangesBehaviour, has(FileSort::Source) && has(FileSort::Test)),
            (Feature::ChangesHeader, has(FileSort::Header)),
            (Feature::OnlyTests, only(FileSort::Test)),
            (Feature::OnlyDocs, only(FileSort::Docs)),
            (Feature::NoFunctionalChange, self.title_has(&["nfc", "nfci", "typo", "typos", "comment", "comments"])),
            (Feature::RepairsTheBuild, self.repairs_the_build()),
            (Feature::Revert, self.commit.is_revert()),
            (Feature::Reland, self.commit.is_reland()),
        ];
        let held = features.into_iter().filter(|(_, holds)| *holds).map(|(feature, _)| Sign::new(feature, ""));
        held.chain([size_sign(Feature::Size, self.files.len())]).collect()
    }

    fn title_has(&self, wanted: &[&str]) -> bool {
        wanted.iter().any(|word| self.title_words.contains(*word))
    }

    fn repairs_the_build(&self) -> bool {
        let title = self.commit.title.to_lowercase();
        let says_fix = ["fix", "unbreak", "appease", "silence"].iter().any(|verb| title.contains(verb));
        says_fix && self.title_has(&["build", "builds", "bot", "bots", "buildbot", "buildbots", "warning", "warnings"])
    }
}

pub fn size_sign(feature: Feature, files: usize) -> Sign {
    Sign { feature, value: (files.clamp(1, LARGEST_SIZE) as f64).ln(), subject: files.to_string() }
}

impl<'c> ChangedFile<'c> {
    fn new(path: &'c str, layout: &'c Layout) -> Self {
        let location = Location::changed(path);
        Self { path, sort: sort_of(path, &location.name), target: layout.target_of_path(path), location }
    }

    pub fn is_code(&self) -> bool {
        matches!(self.sort, FileSort::Source | FileSort::Header)
    }

    fn words(&self) -> impl Iterator<Item = String> {
        let parts = self.location.folders.iter().map(String::as_str).chain([self.location.stem()]);
        parts.flat_map(words)
    }
}
