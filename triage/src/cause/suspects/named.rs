//! What a failure names, and which features that gives each commit in its range.

use std::collections::BTreeSet;

use itertools::Itertools;
use strum::VariantArray;

use super::{
    Closeness, FailureSort, Feature, Layout, Location,
    change::{Change, ChangedFile, size_sign},
    features::Sign,
    files::FileSort,
    location::{is_a_crash, traced_files},
    words::{add_shared_words, identifiers, words},
};
use crate::{
    Finding, Kind,
    symptoms::{source_name, unqualified},
};

/// Frames further out than this are those of the program's driver.
const INNERMOST_NAMES: usize = 4;

/// What a failure names.
pub struct Named<'l> {
    layout: &'l Layout,
    /// Where it failed, and the other files that it went through.
    locations: Vec<Location>,
    traced: Vec<Location>,
    /// Passes and functions.
    traced_names: Vec<String>,
    /// The files that a compiler crashed or was killed on.
    inputs: Vec<String>,
    symbols: BTreeSet<String>,
    message_words: BTreeSet<String>,
    /// Whether something would not compile or link, as against failing when it ran.
    is_build_error: bool,
    is_compile_error: bool,
    is_setup_error: bool,
}

impl<'l> Named<'l> {
    pub fn new(findings: &[&Finding], layout: &'l Layout) -> Self {
        let is_build_error = |finding: &&&Finding| matches!(finding.kind, Kind::Compile | Kind::Link);
        let setup_kinds = [Kind::Configure, Kind::Environment, Kind::Config, Kind::StaleBuild];
        let traced = findings.iter().flat_map(|finding| traced_files(finding, layout));
        let names = findings.iter().flat_map(|finding| &finding.trace).flat_map(|trace| &trace.names);
        let crashes = findings.iter().filter(|finding| is_a_crash(finding));
        let dead_compilers = findings.iter().filter(|finding| is_a_crash(finding) || finding.kind == Kind::Memory);
        let inputs = dead_compilers.filter_map(|finding| finding.trace.as_ref()?.input.as_deref());
        Self {
            layout,
            locations: findings.iter().flat_map(|finding| Location::all(finding, layout)).collect(),
            traced: traced.unique().map(|file| Location::in_log(file, layout)).collect(),
            traced_names: names.filter(|name| !layout.is_generic(name)).take(INNERMOST_NAMES).cloned().collect(),
            inputs: inputs.map(|input| source_name(input).to_owned()).collect(),
            symbols: findings.iter().filter(is_build_error).flat_map(|error| symbols(error)).collect(),
            message_words: crashes.flat_map(|crash| message_words(crash)).collect(),
            is_build_error: findings.first().is_some_and(|first| is_build_error(&first)),
            is_compile_error: findings.first().is_some_and(|first| first.kind == Kind::Compile),
            is_setup_error: findings.first().is_some_and(|first| setup_kinds.contains(&first.kind)),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.locations.is_empty() && self.symbols.is_empty() && self.traced_names.is_empty()
    }

    /// Whether the failure is in one of the repository's known projects.
    pub fn is_in_repository(&self) -> bool {
        self.locations.iter().any(|location| location.project.is_some())
    }

    pub fn sort(&self) -> FailureSort {
        match (self.is_in_repository(), self.is_build_error) {
            (true, true) => FailureSort::Build,
            (true, false) => FailureSort::Run,
            (false, _) => FailureSort::Elsewhere,
        }
    }

    pub fn closeness(&self, path: &str) -> Closeness {
        self.closeness_of(&Location::changed(path))
    }

    fn closeness_of(&self, changed: &Location) -> Closeness {
        let each = self.locations.iter().map(|location| location.closeness(changed, self.layout));
        each.max().unwrap_or(Closeness::Unrelated)
    }

    /// The signs of each commit in a range. A word counts for less, the more of them have it.
    pub(super) fn signs(&self, range: &[Change]) -> Vec<Vec<Sign>> {
        let mut signs = range.iter().map(|change| self.own_signs(change)).collect_vec();
        let name_words = self.locations.iter().flat_map(|location| words(location.stem())).collect();
        let folders = self.locations.iter().flat_map(|location| &location.folders);
        let folder_words = folders.flat_map(|name| words(name)).collect();
        let traced = self.traced_names.iter().map(String::as_str).chain(self.traced.iter().map(Location::stem));
        let trace_words: BTreeSet<_> = traced.flat_map(words).filter(|word| !self.layout.is_project(word)).collect();
        let trace_words = &trace_words - &name_words;
        let message_words = &self.message_words - &name_words;

        let in_either = || range.iter().map(|change| &change.all_words);
        add_shared_words(&mut signs, Feature::NameInTitle, &name_words, range.iter().map(|one| &one.title_words));
        add_shared_words(&mut signs, Feature::NameInPaths, &name_words, range.iter().map(|one| &one.path_words));
        add_shared_words(&mut signs, Feature::FolderWords, &folder_words, in_either());
        add_shared_words(&mut signs, Feature::TraceWords, &trace_words, in_either());
        add_shared_words(&mut signs, Feature::MessageWords, &message_words, in_either());
        signs
    }

    fn own_signs(&self, change: &Change) -> Vec<Sign> {
        let files = change.files.iter().map(|file| (file, self.closeness_of(&file.location))).collect_vec();
        let changes_the_failing_file = files.iter().any(|(_, closeness)| *closeness == Closeness::Same);
        let mut signs = change.risk_signs(changes_the_failing_file, self.layout);
        for &feature in Feature::VARIANTS {
            if let Some((file, _)) = files.iter().find(|(file, closeness)| self.file_has(feature, file, *closeness)) {
                signs.push(Sign::new(feature, file.path));
            }
        }
        if let Some(symbol) = identifiers(&change.commit.title).find(|word| self.symbols.contains(*word)) {
            signs.push(Sign::new(Feature::SymbolInTitle, symbol));
        }
        if change.is_only_for_other_targets(&self.targets().collect()) {
            signs.push(Sign::new(Feature::OtherTarget, ""));
        }
        let can_be_included = files.iter().any(|(file, _)| matches!(file.sort, FileSort::Header | FileSort::Build));
        let is_traced = signs.iter().any(|sign| sign.feature == Feature::TraceFile);
        if self.is_compile_error
            && self.is_in_repository()
            && !(changes_the_failing_file || can_be_included || is_traced)
        {
            signs.push(Sign::new(Feature::OnlyOtherSources, ""));
        }
        let in_project = files.iter().filter(|(_, closeness)| *closeness >= Closeness::Project).count();
        signs.push(size_sign(Feature::SizeInProject, in_project));
        signs
    }

    fn targets(&self) -> impl Iterator<Item = &'l str> {
        let folders = self.locations.iter().flat_map(|location| &location.folders);
        folders.filter_map(|folder| self.layout.target_of_path(folder))
    }

    fn file_has(&self, feature: Feature, file: &ChangedFile, closeness: Closeness) -> bool {
        let is_code = file.is_code();
        let in_project = closeness >= Closeness::Project;
        let is_underlying = closeness == Closeness::Underlying;
        let runs = is_code && !self.is_build_error;
        let is_included = file.sort == FileSort::Header && self.is_build_error;
        match feature {
            Feature::SameFile => closeness == Closeness::Same,
            Feature::TwinFile => closeness == Closeness::Twin,
            Feature::SameFolder => {
                let is_beside =
                    |location: &Location| !location.folders.is_empty() && location.folders == file.location.folders;
                in_project
                    && (file.sort == FileSort::Test) != self.is_build_error
                    && self.locations.iter().any(is_beside)
            }
            Feature::SameArea => closeness >= Closeness::Area && is_code,
            Feature::SameProject => in_project,
            Feature::ProjectCode => in_project && runs,
            Feature::ProjectHeader => in_project && is_included,
            Feature::ProjectBuildFiles => in_project && file.sort == FileSort::Build,
            Feature::UnderlyingCode => is_underlying && runs,
            Feature::UnderlyingHeader => is_underlying && is_included,
            Feature::UnderlyingBuildFiles => is_underlying && file.sort == FileSort::Build,
            Feature::SharedBuildFiles => {
                let is_shared = file.location.project.as_ref().is_some_and(|folder| self.layout.is_shared(folder));
                is_shared && file.sort == FileSort::Build
            }
            // A script that the build runs is one of its build files.
            Feature::BuildFiles => {
                self.is_setup_error && (file.sort == FileSort::Build || closeness == Closeness::Same)
            }
            Feature::SymbolsFile => {
                is_code && self.symbols.iter().any(|symbol| symbol.eq_ignore_ascii_case(file.location.stem()))
            }
            Feature::TraceFile => is_code && closeness < Closeness::Twin && self.is_in_the_trace(&file.location),
            Feature::CompiledFile => self.inputs.contains(&file.location.name),
            Feature::FailingTarget => is_code && self.targets().any(|target| Some(target) == file.target),
            _ => false,
        }
    }

    /// A class or a pass is usually in a file of its name: `loop-unroll` is in `LoopUnrollPass.cpp`.
    fn is_in_the_trace(&self, changed: &Location) -> bool {
        let stem = changed.stem().trim_end_matches("Pass");
        let is_its_name = |name: &str| name.trim_end_matches("Pass").replace(['-', ' '], "").eq_ignore_ascii_case(stem);
        let mut scopes = self.traced_names.iter().flat_map(|name| name.split("::"));
        self.traced.iter().any(|traced| traced.closeness(changed, self.layout) >= Closeness::Twin)
            || !stem.is_empty() && scopes.any(is_its_name)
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

/// The words of an assertion or a fatal error.
fn message_words(crash: &Finding) -> impl Iterator<Item = String> {
    let message = ["Assertion ", "ERROR: ", "backend: "].iter().find_map(|label| crash.text.split_once(label));
    message.into_iter().flat_map(|(_, text)| words(text)).filter(|word| word != "failed")
}
