//! What a failure names, and which features that gives each commit in its range.

use std::collections::BTreeSet;

use itertools::Itertools;
use strum::VariantArray;

use super::{
    Closeness, Feature, Layout, Location,
    features::Sign,
    files::{FileSort, sort_of},
    words::{identifiers, shared_words, words},
};
use crate::{Finding, Kind, facts::Commit, symptoms::unqualified};

/// What a failure names.
pub struct Named<'l> {
    layout: &'l Layout,
    locations: Vec<Location>,
    symbols: BTreeSet<String>,
    /// Whether something would not compile or link, as against failing when it ran.
    is_build_error: bool,
    is_setup_error: bool,
}

struct Changed<'c> {
    path: &'c str,
    location: Location,
    sort: FileSort,
    closeness: Closeness,
}

impl<'l> Named<'l> {
    pub fn new(findings: &[&Finding], layout: &'l Layout) -> Self {
        let locations = findings.iter().flat_map(|finding| Location::all(finding, layout)).collect();
        let is_build_error = findings.first().is_some_and(|first| matches!(first.kind, Kind::Compile | Kind::Link));
        let errors = findings.iter().filter(|finding| matches!(finding.kind, Kind::Compile | Kind::Link));
        let setup_kinds = [Kind::Configure, Kind::Environment, Kind::Config, Kind::StaleBuild];
        let is_setup_error = findings.first().is_some_and(|first| setup_kinds.contains(&first.kind));
        Self {
            layout,
            locations,
            symbols: errors.flat_map(|error| symbols(error)).collect(),
            is_build_error,
            is_setup_error,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.locations.is_empty() && self.symbols.is_empty()
    }

    /// Whether the failure is in one of the repository's known projects.
    pub fn is_in_repository(&self) -> bool {
        self.locations.iter().any(|location| location.project.is_some())
    }

    pub fn closeness(&self, path: &str) -> Closeness {
        self.closeness_of(&Location::changed(path))
    }

    fn closeness_of(&self, changed: &Location) -> Closeness {
        let each = self.locations.iter().map(|location| location.closeness(changed, self.layout));
        each.max().unwrap_or(Closeness::Unrelated)
    }

    /// The signs of each commit in a range. A word counts for less, the more of them have it.
    pub fn signs(&self, range: &[&Commit]) -> Vec<Vec<Sign>> {
        let changes = range.iter().map(|commit| self.changes(commit)).collect_vec();
        let mut signs = range.iter().zip(&changes).map(|(commit, files)| self.own_signs(commit, files)).collect_vec();

        let in_titles = range.iter().map(|commit| words(&commit.title).collect()).collect_vec();
        let in_paths = changes.iter().map(|files| files.iter().flat_map(Changed::words).collect()).collect_vec();
        let in_either =
            in_titles.iter().zip(&in_paths).map(|(title, paths): (&BTreeSet<_>, _)| title | paths).collect_vec();
        let name_words = self.locations.iter().flat_map(|location| words(location.stem())).collect();
        let folder_words =
            self.locations.iter().flat_map(|location| &location.folders).flat_map(|name| words(name)).collect();
        for (feature, wanted, found) in [
            (Feature::NameInTitle, &name_words, &in_titles),
            (Feature::NameInPaths, &name_words, &in_paths),
            (Feature::FolderWords, &folder_words, &in_either),
        ] {
            for (signs, sign) in signs.iter_mut().zip(shared_words(feature, wanted, found)) {
                signs.extend(sign);
            }
        }
        signs
    }

    fn changes<'c>(&self, commit: &'c Commit) -> Vec<Changed<'c>> {
        let changed = |path: &'c String| {
            let location = Location::changed(path);
            Changed { path, sort: sort_of(path, &location.name), closeness: self.closeness_of(&location), location }
        };
        commit.files.iter().map(changed).collect()
    }

    fn own_signs(&self, commit: &Commit, files: &[Changed]) -> Vec<Sign> {
        let mut signs = Vec::new();
        for &feature in Feature::VARIANTS {
            if let Some(file) = files.iter().find(|file| self.file_has(feature, file)) {
                signs.push(Sign::new(feature, file.path));
            }
        }
        let only =
            |sort| !files.is_empty() && files.iter().all(|file| file.sort == sort && file.closeness < Closeness::Same);
        for (feature, holds) in [
            (Feature::OnlyTests, only(FileSort::Test)),
            (Feature::OnlyDocs, only(FileSort::Docs)),
            (Feature::Revert, commit.is_revert()),
            (Feature::Reland, commit.is_reland()),
        ] {
            if holds {
                signs.push(Sign::new(feature, ""));
            }
        }
        if let Some(symbol) = identifiers(&commit.title).find(|word| self.symbols.contains(*word)) {
            signs.push(Sign::new(Feature::SymbolInTitle, symbol));
        }
        // Past some dozens of files, a commit is a mechanical change.
        let size = (files.len().clamp(1, 50) as f64).ln();
        if self.is_in_repository() {
            signs.push(Sign { feature: Feature::Size, value: size, subject: files.len().to_string() });
        }
        signs
    }

    fn file_has(&self, feature: Feature, file: &Changed) -> bool {
        let is_code = matches!(file.sort, FileSort::Source | FileSort::Header);
        let in_project = file.closeness >= Closeness::Project;
        let is_underlying = file.closeness == Closeness::Underlying;
        let runs = is_code && !self.is_build_error;
        let is_included = file.sort == FileSort::Header && self.is_build_error;
        match feature {
            Feature::SameFile => file.closeness == Closeness::Same,
            Feature::TwinFile => file.closeness == Closeness::Twin,
            Feature::SameFolder => {
                let is_beside =
                    |location: &Location| !location.folders.is_empty() && location.folders == file.location.folders;
                in_project
                    && (file.sort == FileSort::Test) != self.is_build_error
                    && self.locations.iter().any(is_beside)
            }
            Feature::SameArea => file.closeness >= Closeness::Area && is_code,
            Feature::SameProject => in_project,
            Feature::ProjectCode => in_project && runs,
            Feature::ProjectHeader => in_project && is_included,
            Feature::ProjectBuildFiles => in_project && file.sort == FileSort::Build,
            Feature::UnderlyingCode => is_underlying && runs,
            Feature::UnderlyingHeader => is_underlying && is_included,
            Feature::UnderlyingBuildFiles => is_underlying && file.sort == FileSort::Build,
            Feature::BuildFiles => self.is_setup_error && file.sort == FileSort::Build,
            Feature::SymbolsFile => {
                is_code && self.symbols.iter().any(|symbol| symbol.eq_ignore_ascii_case(file.location.stem()))
            }
            _ => false,
        }
    }
}

impl Changed<'_> {
    fn words(&self) -> impl Iterator<Item = String> {
        let parts = self.location.folders.iter().map(String::as_str).chain([self.location.stem()]);
        parts.flat_map(words)
    }
}

/// The function that is missing, and the names that a compiler quotes, such as a member and its class.
fn symbols(error: &Finding) -> Vec<String> {
    if error.kind == Kind::Link {
        let symbol = error.symbol.as_deref().unwrap_or_default();
        let scopes = symbol.split('(').next().unwrap_or_default().split("::").skip(1);
        return scopes.chain([unqualified(symbol)]).flat_map(identifiers).map(str::to_owned).collect();
    }
    let quoted = error.text.split(['\'', '‘', '’']).skip(1).step_by(2);
    // The outermost scope is a namespace, which half of all titles have.
    let names = quoted.flat_map(|name| identifiers(name.split_once("::").map_or(name, |(_, inner)| inner)));
    names
        .filter(|name| name.contains(|letter: char| letter.is_uppercase() || letter == '_'))
        .map(str::to_owned)
        .collect()
}
