//! The words that pages, the API, alerts and the store all share.

use std::{fmt, str::FromStr};

use itertools::Itertools;
use serde::{Deserialize, Deserializer, Serialize, de};
use strum::{Display, EnumString, IntoStaticStr, VariantArray};
use utoipa::ToSchema;

/// An enum that has one kebab-case spelling in JSON, SQL, TOML and CSS.
macro_rules! word {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident),+ $(,)? }) => {
        $(#[$doc])*
        #[derive(
            Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
            Display, EnumString, IntoStaticStr, VariantArray, ToSchema,
        )]
        #[serde(rename_all = "kebab-case")]
        #[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
        pub enum $name { $($(#[$variant_doc])* $variant),+ }

        impl $name {
            pub const ALL: &'static [Self] = <Self as VariantArray>::VARIANTS;

            pub fn as_str(self) -> &'static str {
                self.into()
            }
        }
    };
}

/// One of an enum's names, as people type it in a settings file.
#[derive(Clone, Copy)]
pub struct Word<T>(pub T);

impl<'de, T: FromStr + VariantArray + fmt::Display> Deserialize<'de> for Word<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        let unknown = |_| de::Error::custom(format!("`{text}` is not one of {}", T::VARIANTS.iter().join(", ")));
        text.trim().replace(['_', ' '], "-").parse().map(Self).map_err(unknown)
    }
}

word! {
    /// Why a build failed. The order is the wall's: most pressing first.
    Cause { Infra, Unknown, Commit, Flaky }
}

word! {
    /// What went wrong.
    Kind {
        Disk, Memory, Network, Checkout, WorkerLost, Timeout, Device, Environment, StaleBuild,
        Permissions, Config, Offline, Stalled,
        Compile, Link, Configure, Test, Crash, Sanitizer, Docs,
        Other,
    }
}

word! {
    /// How far a verdict can be trusted.
    Confidence { Low, Medium, High }
}

word! {
    /// What a log leaves open about a line.
    Doubt {
        /// Only a test reported it.
        InTest,
        /// The build failed soon after it, but nothing shows that this is why.
        NotShownFatal,
    }
}

word! {
    /// A builder's state: the first that applies.
    State { Inactive, Offline, Stalled, Failing, Passing, Unknown }
}

word! {
    /// How Buildbot says a build or step ended, in the order of its result codes.
    Outcome {
        Success, Warnings, Failure, Skipped, Exception, Retry, Cancelled,
        /// The master stopped during the build. Buildbot has no code of its own for that.
        Interrupted,
    }
}

impl Cause {
    pub fn label(self) -> &'static str {
        match self {
            Self::Infra => "Infra",
            Self::Unknown => "Undecided",
            Self::Commit => "Commit",
            Self::Flaky => "Flaky",
        }
    }

    /// The label as it stands in a sentence.
    pub fn noun(self) -> &'static str {
        if self == Self::Unknown { "undecided" } else { self.as_str() }
    }

    /// Completes "It is ...".
    pub fn phrase(self) -> &'static str {
        match self {
            Self::Infra => "broken by infrastructure",
            Self::Unknown => "failing for a reason not yet known",
            Self::Commit => "broken by a commit",
            Self::Flaky => "hit by a flake",
        }
    }
}

impl Kind {
    pub fn label(self) -> &'static str {
        match self {
            Self::Disk => "Disk trouble",
            Self::Memory => "Out of memory",
            Self::Network => "Network failure",
            Self::Checkout => "Checkout failure",
            Self::WorkerLost => "Lost connection",
            Self::Timeout => "Timeout",
            Self::Device => "Device trouble",
            Self::Environment => "Host trouble",
            Self::StaleBuild => "Stale build directory",
            Self::Permissions => "Permission error",
            Self::Config => "CI configuration error",
            Self::Offline => "Offline",
            Self::Stalled => "Stalled",
            Self::Compile => "Compile error",
            Self::Link => "Link error",
            Self::Configure => "Configure error",
            Self::Test => "Test failure",
            Self::Crash => "Crash",
            Self::Sanitizer => "Sanitizer report",
            Self::Docs => "Documentation error",
            Self::Other => "Failure",
        }
    }

    /// Whether this is something that happens to a machine rather than to code.
    pub fn is_machine(self) -> bool {
        self <= Self::Stalled
    }

    /// Whether no change to the code brings it about.
    pub fn is_beyond_a_commit(self) -> bool {
        matches!(self, Self::Disk | Self::Network | Self::Checkout | Self::WorkerLost)
    }

    /// The kind that a verdict of `cause` gives it: an error in code that a machine caused is trouble with the host.
    pub fn under(self, cause: Cause) -> Self {
        if cause == Cause::Infra && !self.is_machine() { Self::Environment } else { self }
    }

    /// Whether this describes a worker that runs no builds, rather than a failed build.
    pub fn is_absence(self) -> bool {
        matches!(self, Self::Offline | Self::Stalled)
    }
}

impl Outcome {
    pub fn from_code(code: i64) -> Option<Self> {
        Self::ALL.get(usize::try_from(code).ok()?).copied()
    }

    pub fn code(self) -> i64 {
        self as i64
    }

    pub fn is_red(self) -> bool {
        matches!(self, Self::Failure | Self::Exception | Self::Retry)
    }

    pub fn is_green(self) -> bool {
        matches!(self, Self::Success | Self::Warnings)
    }
}

/// An incident's number. Links and chat messages refer to it, so it is never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
pub struct IncidentId(pub i64);

impl fmt::Display for IncidentId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A log line that matters.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Finding {
    pub rule: String,
    pub kind: Kind,
    /// Counted from 1.
    pub line: u64,
    pub text: String,
    pub file: Option<String>,
    pub symbol: Option<String>,
    /// The test that failed, or the one that printed this line.
    pub test: Option<String>,
    /// Why trouble with the machine may not be what ended the build.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub doubt: Option<Doubt>,
    /// Whether its words are like those of trouble with a machine, although no rule knows it as that.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub sounds_like_the_machine: bool,
    /// What the lines around it name, if anything.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trace: Option<Box<Trace>>,
}

/// The code that a failure went through, according to its stack trace, traceback or compiler notes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Trace {
    /// Compiler passes and functions, innermost first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub names: Vec<String>,
    /// In the order that they were printed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
    /// The file that the failed command was compiling.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub input: Option<String>,
}

impl Finding {
    /// One that names nothing.
    pub fn new(rule: &str, kind: Kind, line: u64, text: &str) -> Self {
        Self {
            rule: rule.to_owned(),
            kind,
            line,
            text: text.to_owned(),
            file: None,
            symbol: None,
            test: None,
            doubt: None,
            sounds_like_the_machine: false,
            trace: None,
        }
    }
}
