//! The named features that tie a commit to a failure.

use serde::{Deserialize, Serialize};
use strum::VariantArray;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, VariantArray)]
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
    /// It changes a file that the stack trace or a compiler's note names, or one named after a pass or class in the trace.
    TraceFile,
    /// How much of the trace's names, and of the error's text, is in the title or the changed paths.
    TraceWords,
    MessageWords,
    /// It changes the file that a compiler crashed or was killed on.
    CompiledFile,
    /// It changes code for the target that the failure is in, or only for other targets.
    FailingTarget,
    OtherTarget,
    /// A file does not compile, and it changes no header, no build file and not that file.
    OnlyOtherSources,
    UnderlyingCode,
    UnderlyingBuildFiles,
    /// It changes how things are built, in a folder that every build uses.
    SharedBuildFiles,
    /// The symbol that the error names is in the title, or is what a changed file is named after.
    SymbolInTitle,
    SymbolsFile,
    /// It changes how things are built, and the failure is in configuring or in what the build asks of its host.
    BuildFiles,

    /// The commit's own risk. The size is that of the whole commit, and of its part in the failing project.
    Size,
    SizeInProject,
    ChangesHeader,
    /// It changes the code that most projects are built on, or it changes what code does, as its new tests show.
    ChangesTheBase,
    ChangesBehaviour,
    OnlyTests,
    OnlyDocs,
    NoFunctionalChange,
    RepairsTheBuild,
    Revert,
    Reland,

    /// It concerns the failing builder's target, project or subject.
    BuilderTarget,
    BuilderProject,
    BuilderWords,
    /// It changes only targets, or only projects, that the builder is not for.
    NotBuilderTarget,
    NotBuilderProject,
    /// It changes the `paths` of a team that has the builder.
    TeamPaths,
    /// It changes a file of an earlier culprit on this builder or of this very failure, or it relands the latter.
    BrokeThisBuilder,
    BrokeThisBefore,
    RelandsACulprit,

    /// No builder that fails is started by such a commit.
    Unwatched,
    /// For a test that began to flake: how unlikely it is to have passed as often as it did after this commit.
    PassedAfterIt,
    /// The failure ended at its revert, at a commit that mentions it, or at one that changes its files again.
    Reverted,
    Fixed,
    Amended,
    /// It ended at a commit that has nothing to do with this one.
    EndedOtherwise,
    RevertedInVain,
}

impl Feature {
    /// Whether it makes a commit more suspect, rather than less.
    pub fn counts_against(self) -> bool {
        use Feature::*;
        let is_harmless = matches!(self, OnlyTests | OnlyDocs | NoFunctionalChange | RepairsTheBuild | Revert);
        let is_elsewhere =
            matches!(self, OtherTarget | OnlyOtherSources | NotBuilderTarget | NotBuilderProject | Unwatched);
        !is_harmless && !is_elsewhere && !matches!(self, PassedAfterIt | EndedOtherwise | RevertedInVain)
    }

    /// Whether it says something about any commit being the cause, and not only about which one.
    pub fn bears_on_the_cause(self) -> bool {
        use Feature::*;
        self <= BuildFiles || matches!(self, OnlyDocs | BrokeThisBefore | RelandsACulprit | Unwatched)
    }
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
