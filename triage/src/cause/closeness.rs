//! How near a changed file is to the file or test that a failure names.

use crate::{
    Finding, Kind,
    symptoms::{source_name, unqualified},
    text::base_name,
};

/// Directories that every project has, and that therefore relate nothing.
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

/// lit suites whose names do not begin with their project's.
const SUITES: [(&str, &str); 9] = [
    ("sanitizer", "compiler-rt"),
    ("libfuzzer", "compiler-rt"),
    ("builtins", "compiler-rt"),
    ("libc++", "libcxx"),
    ("libomptarget", "offload"),
    ("libomp", "openmp"),
    ("libarcher", "openmp"),
    ("clangd", "clang-tools-extra"),
    ("clang tools", "clang-tools-extra"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Closeness {
    Unrelated,
    /// In a project that the failing one is built on.
    Underlying,
    Project,
    /// Under a directory of the same name, as `lib/Target/X86` is to `test/CodeGen/X86`.
    Area,
    /// The header or the source that goes with the file.
    Twin,
    Same,
}

/// The place in the repository that a finding names.
#[derive(Debug, PartialEq)]
pub struct Locus {
    name: String,
    /// Lower case, outermost first.
    directories: Vec<String>,
    project: Option<String>,
}

impl Locus {
    /// The test and the file that `finding` names.
    pub fn all(finding: &Finding) -> impl Iterator<Item = Self> {
        let test = finding.test.as_deref().map(|test| match (test.split_once(" :: "), test.rsplit_once(" :: ")) {
            (Some((suite, _)), Some((_, path))) => Self::new(path, Some(project_of(suite))),
            _ => Self::new(test, None),
        });
        let file = finding.file.as_deref().map(|file| Self::new(file, None));
        // A function that is missing at link time often lives in a file of its name.
        let symbol = finding.symbol.as_deref().filter(|_| finding.kind == Kind::Link);
        test.into_iter().chain(file).chain(symbol.map(|symbol| Self::new(unqualified(symbol), None)))
    }

    fn new(path: &str, project: Option<String>) -> Self {
        let path = path.rsplit_once("llvm-project/").map_or(path, |(_, inside)| inside);
        let directories = directories(path).filter(|name| !name.ends_with(".dir")).collect();
        Self { name: source_name(path).to_owned(), directories, project }
    }

    pub fn closeness(&self, changed: &str) -> Closeness {
        let changed = changed.replace('\\', "/");
        let theirs: Vec<String> = directories(&changed).collect();
        let in_project = theirs.first().is_some_and(|project| match &self.project {
            Some(own) => own == project,
            None => self.directories.contains(project),
        });
        let innermost = self.directories.last();
        // `CMakeLists.txt` and `Utils.cpp` are everywhere, so a name needs its directory, where the log gives one.
        let placed = match innermost {
            Some(innermost) => theirs.last() == Some(innermost) || theirs.is_empty(),
            None => self.project.is_none() || in_project || theirs.is_empty(),
        };
        let name = base_name(&changed);
        if placed && name == self.name {
            Closeness::Same
        } else if placed && stem(name) == stem(&self.name) && !stem(name).is_empty() {
            Closeness::Twin
        } else if in_project && innermost.is_some_and(|innermost| theirs[1..].contains(innermost)) {
            Closeness::Area
        } else if in_project {
            Closeness::Project
        } else if theirs.first().is_some_and(|project| project == "llvm" || project == "cmake") {
            Closeness::Underlying
        } else {
            Closeness::Unrelated
        }
    }

    /// Whether the log says where the file is, and not only what it is called.
    pub fn is_placed(&self) -> bool {
        self.project.is_some() || !self.directories.is_empty()
    }
}

fn directories(path: &str) -> impl Iterator<Item = String> {
    let parents = path.rsplit_once('/').map_or("", |(parents, _)| parents);
    parents.split('/').map(str::to_lowercase).filter(|name| !name.is_empty() && !COMMON.contains(&name.as_str()))
}

fn stem(name: &str) -> &str {
    name.split('.').next().unwrap_or(name)
}

fn project_of(suite: &str) -> String {
    let suite = suite.to_lowercase();
    let listed = SUITES.iter().find(|(part, _)| suite.contains(part)).map(|(_, project)| *project);
    listed.or(suite.split(['-', ' ']).next()).unwrap_or_default().to_owned()
}

#[cfg(test)]
mod tests {
    use super::{Closeness::*, *};

    #[test]
    fn closeness_falls_with_distance() {
        let test = Locus::new("CodeGen/X86/add.ll", Some(project_of("LLVM")));
        let file = Locus::new("/b/llvm-project/mlir/lib/IR/Types.cpp", None);
        for (locus, changed, expected) in [
            (&test, "llvm/test/CodeGen/X86/add.ll", Same),
            (&test, "llvm/test/CodeGen/ARM/add.ll", Project),
            (&test, "llvm/lib/Target/X86/X86ISel.cpp", Area),
            (&test, "lldb/source/Target/Thread.cpp", Unrelated),
            (&file, "mlir/include/mlir/IR/Types.h", Twin),
            (&file, "llvm/lib/IR/Value.cpp", Underlying),
            (&file, "clang/lib/AST/Types.cpp", Unrelated),
        ] {
            assert_eq!(locus.closeness(changed), expected, "{changed}");
        }
    }
}
