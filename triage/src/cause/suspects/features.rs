//! The named features that tie a commit to a failure.

use serde::{Deserialize, Serialize};
use strum::VariantArray;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, VariantArray)]
#[serde(rename_all = "kebab-case")]
pub enum Feature {
    SameFile,
    TwinFile,
    SameFolder,
    SameArea,
    SameProject,
    /// In the failing project: code that a test runs, a header that a source may include, or how either is built.
    ProjectCode,
    ProjectHeader,
    ProjectBuildFiles,
    /// A header in a project that the failing one is built on.
    UnderlyingHeader,
    /// How much of the failing file's name, and of its folders', is in the title or the changed paths.
    NameInTitle,
    NameInPaths,
    FolderWords,
    Size,
    OnlyTests,
    Revert,
    Reland,
    OnlyDocs,
    UnderlyingCode,
    UnderlyingBuildFiles,
    /// The symbol that the error names is in the title, or is what a changed file is named after.
    SymbolInTitle,
    SymbolsFile,
    /// It changes how things are built, and the failure is in configuring or in what the build asks of its host.
    BuildFiles,
    /// No builder that fails is started by such a commit.
    Unwatched,
    /// The failure ended at its revert, at a commit that mentions it, or at one that changes its files again.
    Reverted,
    Fixed,
    Amended,
    /// It ended at a commit that has nothing to do with this one.
    EndedOtherwise,
    RevertedInVain,
}

/// One feature of one commit.
#[derive(Clone, Debug)]
pub struct Sign {
    pub feature: Feature,
    /// 1 for a feature that is simply there.
    pub value: f64,
    /// The file, word or commit that it is about.
    pub subject: String,
}

impl Sign {
    pub fn new(feature: Feature, subject: &str) -> Self {
        Self { feature, value: 1.0, subject: subject.to_owned() }
    }
}
