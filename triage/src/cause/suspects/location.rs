//! Where in the repository a failure is, and how near a changed file is to that.

use super::Layout;
use crate::{Finding, Kind, symptoms::source_name, text::base_name};

/// Folders that every project has, and that therefore relate nothing.
const COMMON: [&str; 14] = [
    "lib",
    "include",
    "src",
    "source",
    "test",
    "tests",
    "unittests",
    "tools",
    "utils",
    "testcases",
    "cmakefiles",
    "inputs",
    ".",
    "..",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Closeness {
    Unrelated,
    /// In a project that the failing one is built on.
    Underlying,
    Project,
    /// Under a folder of the same name, as `lib/Target/X86` is to `test/CodeGen/X86`.
    Area,
    /// The header, source or test that goes with the file.
    Twin,
    Same,
}

/// A path, taken apart.
#[derive(Debug, PartialEq)]
pub struct Location {
    pub name: String,
    /// The telling ones below the project, as they are spelled, outermost first.
    pub folders: Vec<String>,
    /// The top-level folder, if it is known.
    pub project: Option<String>,
}

impl Location {
    /// The test and the file that `finding` names.
    pub fn all(finding: &Finding, layout: &Layout) -> impl Iterator<Item = Self> {
        let test = finding.test.as_deref().map(|test| match (test.split_once(" :: "), test.rsplit_once(" :: ")) {
            (Some((suite, _)), Some((_, path))) => {
                Self::in_log(&format!("{}/{path}", layout.folder_of_suite(suite)), layout)
            }
            _ => Self::in_log(test.split("::").next().unwrap_or(test), layout),
        });
        test.into_iter().chain(failing_file(finding, layout).map(|file| Self::in_log(file, layout)))
    }

    /// A path as a commit gives it, from the top of the repository.
    pub fn changed(path: &str) -> Self {
        let (project, rest) = path.split_once('/').map_or((None, path), |(project, rest)| (Some(project), rest));
        Self { name: base_name(path).to_owned(), folders: folders(rest), project: project.map(str::to_owned) }
    }

    /// A path in a log may begin anywhere: above the checkout, or in a build folder.
    pub fn in_log(path: &str, layout: &Layout) -> Self {
        let path = layout.inside(path);
        let mut folders = folders(path);
        folders.retain(|name| !name.ends_with(".dir"));
        // In `llvm/../mlir/lib` the project is the last one named before the first of its own folders.
        let above_project = path.split('/').take_while(|name| *name == ".." || *name == "tools" || !is_common(name));
        let project = above_project.filter(|name| layout.is_project(name)).last();
        if let Some(place) = folders.iter().position(|name| Some(name.as_str()) == project) {
            folders.drain(..=place);
        }
        Self { name: source_name(path).to_owned(), folders, project: project.map(str::to_owned) }
    }

    pub fn closeness(&self, changed: &Self, layout: &Layout) -> Closeness {
        let in_project = self.shares_project_with(changed);
        let innermost = self.folders.last();
        let is_innermost = |name: &String| innermost.is_some_and(|innermost| innermost.eq_ignore_ascii_case(name));
        // `CMakeLists.txt` and `Utils.cpp` are everywhere, so a name needs its folder, where both have one.
        let is_same_place = match changed.folders.last() {
            _ if self.project.is_some() && !in_project => false,
            Some(theirs) => is_innermost(theirs) || innermost.is_none(),
            None => self.project.is_none() || innermost.is_none(),
        };
        if is_same_place && changed.name == self.name {
            Closeness::Same
        } else if is_same_place && !self.stem().is_empty() && changed.stem().eq_ignore_ascii_case(self.stem()) {
            Closeness::Twin
        } else if (in_project || self.project.is_none()) && changed.folders.iter().any(is_innermost) {
            Closeness::Area
        } else if in_project {
            Closeness::Project
        } else if changed
            .project
            .as_ref()
            .is_none_or(|theirs| layout.is_built_on(self.project.as_deref().unwrap_or_default(), theirs))
        {
            Closeness::Underlying
        } else {
            Closeness::Unrelated
        }
    }

    fn shares_project_with(&self, changed: &Self) -> bool {
        match &self.project {
            Some(_) => self.project == changed.project,
            None => changed.project.as_ref().is_some_and(|project| self.folders.contains(project)),
        }
    }

    pub fn stem(&self) -> &str {
        self.name.split('.').next().unwrap_or_default()
    }
}

/// The finding's own file, unless it has none or that says little. The nearest in its trace then stands in.
fn failing_file<'f>(finding: &'f Finding, layout: &Layout) -> Option<&'f str> {
    let own = finding.file.as_deref().filter(|file| is_telling(file, finding, layout));
    own.or_else(|| traced_files(finding, layout).next().filter(|_| finding.test.is_none()))
}

/// The files in a finding's trace that may have to do with its cause.
pub fn traced_files<'f>(finding: &'f Finding, layout: &Layout) -> impl Iterator<Item = &'f str> {
    let files = finding.trace.iter().flat_map(|trace| trace.files.iter().chain(&trace.input));
    files.map(String::as_str).filter(move |file| is_telling(file, finding, layout))
}

/// When a compiler crashes or is killed, the file that it was given says little, and so does a container that noticed.
fn is_telling(file: &str, finding: &Finding, layout: &Layout) -> bool {
    let input = finding.trace.as_ref().and_then(|trace| trace.input.as_deref());
    let is_the_input = input.is_some_and(|input| source_name(input) == source_name(file));
    let is_incidental = match finding.kind {
        Kind::Compile | Kind::Link => false,
        Kind::Crash | Kind::Sanitizer => is_the_input || layout.is_generic(file),
        _ => is_the_input && finding.file.as_deref() != Some(file),
    };
    !is_incidental && !is_system_file(file)
}

pub fn is_a_crash(finding: &Finding) -> bool {
    matches!(finding.kind, Kind::Crash | Kind::Sanitizer)
}

/// Whether a file comes with the machine's compiler, SDK or interpreter.
pub fn is_system_file(path: &str) -> bool {
    let starts = ["/usr/include/", "/usr/lib", "/usr/local/include/", "/usr/local/lib/", "/usr/bin/../"];
    let parts = ["/lib/gcc/", "/lib/python", "/MSVC/", "Kits/", ".sdk/", "sysdeps/", "nptl/"];
    starts.iter().any(|start| path.starts_with(start)) || parts.iter().any(|part| path.contains(part))
}

fn folders(path: &str) -> Vec<String> {
    let parents = path.rsplit_once('/').map_or("", |(parents, _)| parents);
    parents.split('/').filter(|name| !name.is_empty() && !is_common(name)).map(str::to_owned).collect()
}

pub fn is_common(word: &str) -> bool {
    COMMON.iter().any(|common| common.eq_ignore_ascii_case(word))
}

#[cfg(test)]
mod tests {
    use super::{Closeness::*, *};

    #[test]
    fn closeness_falls_with_distance() {
        let layout = Layout::default();
        let test = |name: &str| Finding { test: Some(name.to_owned()), ..Finding::new("", Kind::Test, 1, "") };
        let file = |name: &str| Finding { file: Some(name.to_owned()), ..Finding::new("", Kind::Compile, 1, "") };
        let add = test("LLVM :: CodeGen/X86/add.ll");
        let types = file("/b/llvm-project/llvm/../mlir/lib/IR/Types.cpp");
        for (finding, changed, expected) in [
            (&add, "llvm/test/CodeGen/X86/add.ll", Same),
            (&add, "llvm/test/CodeGen/ARM/add.ll", Project),
            (&add, "llvm/lib/Target/X86/X86ISel.cpp", Area),
            (&add, "lldb/source/Target/Thread.cpp", Unrelated),
            (&types, "mlir/include/mlir/IR/Types.h", Twin),
            (&types, "llvm/lib/IR/Value.cpp", Underlying),
            (&types, "cmake/Modules/Policy.cmake", Underlying),
            (&types, "clang/lib/AST/Types.cpp", Unrelated),
            (&test("ThreadSanitizer-x86_64 :: race.c"), "compiler-rt/lib/tsan/rtl/tsan_rtl.cpp", Area),
            (&test("Tally :: sum.test"), "src/sum.cpp", Twin),
            (&file("/work/source/src/sum.cpp"), "src/sum.cpp", Same),
        ] {
            let location = Location::all(finding, &layout).next().unwrap();
            assert_eq!(location.closeness(&Location::changed(changed), &layout), expected, "{changed}");
        }
    }
}
