//! The weights and thresholds that decide a verdict, each with its reason.

use super::{Factor, Feature, PerCause};
use crate::Span;

pub struct Parameters {
    pub weights: fn(Factor) -> PerCause,
    /// The probabilities from which a cause is given at all, with medium confidence and with high.
    pub decided_from: f64,
    pub medium_from: f64,
    pub high_from: f64,
    /// The odds that no commit in range is the culprit, beside those of an average innocent commit.
    /// They are divided by the square of the number of workers that fail.
    pub none_of_these: ByPlace,
    /// The share of a commit's odds that goes to something stale it left behind, if its revert does not end the failure.
    pub left_behind: f64,
    /// As `none_of_these`, for another repository that moved.
    pub other_repository: ByPlace,
    /// The share of the odds from which a commit is named, and the probability from which it is called sure.
    pub named_from: f64,
    pub sure_from: f64,
    /// The share of the odds that a commit must have had before, for its revert to prove it guilty of a single failure.
    pub revert_proves_from: f64,
}

/// For a failure outside the repository's projects, of which features say little, and for one inside them.
#[derive(Clone, Copy)]
pub struct ByPlace {
    pub outside: f64,
    pub inside: f64,
}

/// So many workers, each failing within `gap` of another, make an outage.
#[derive(Clone, Copy, PartialEq)]
pub struct OutageRule {
    pub workers: usize,
    pub gap: Span,
    /// Slow builders meet an outage later, so the gap may be this long while the others are still red.
    pub slow_gap: Span,
}

pub const PARAMETERS: Parameters = Parameters {
    weights: factor_weights,
    // "Not known yet" is better than a coin's toss.
    decided_from: 0.6,
    medium_from: 0.75,
    high_from: 0.95,
    // The real breakages that the weights come from all have their culprit in range. A fleet's do not.
    none_of_these: ByPlace { outside: 0.05, inside: 0.06 },
    // Incremental builds keep generated files that a revert does not make again.
    left_behind: 0.05,
    // What fails outside the repository, such as a test suite, is nearly always that suite's doing when it has moved.
    other_repository: ByPlace { outside: 20.0, inside: 0.1 },
    // Likelier than all the others together. When cross-validated, about one commit in seventeen that it names is innocent.
    named_from: 0.5,
    sure_from: 0.9,
    // Half of all culprits are reverted, and about three in a hundred other commits.
    revert_proves_from: 0.25,
};

/// The logs of likelihood ratios, set by judgement and checked on simulated fleets: 2.3 is ten to one.
fn factor_weights(factor: Factor) -> PerCause {
    let (infra, commit, flaky) = match factor {
        // A commit can ask for a tool that hosts lack, but on one worker that is the rare case.
        Factor::LogShowsMachine => (4.5, 0.0, -4.0),
        Factor::LogHintsAtMachine => (3.5, 0.0, -3.0),
        // A guess from its words, which any firmer signal outweighs.
        Factor::LogSoundsLikeMachine => (1.2, 0.0, -1.5),
        Factor::LogShowsDevice => (3.5, 0.0, -3.0),
        // A weak machine and a costly commit both cause it, and the machine is the commoner.
        Factor::LogShowsExhaustion => (2.0, 0.0, -3.0),
        // Compilers and linkers are deterministic.
        Factor::LogShowsBuildError => (-1.5, 1.5, -1.5),
        // A test that has never flaked is more often broken than flaking for the first time.
        Factor::LogShowsFailedTest => (-2.0, 1.5, 0.0),
        Factor::LogShowsManyTests => (-1.0, 1.0, -1.5),
        // It favours no cause, so other signals decide.
        Factor::LogIsVague => (0.0, 0.0, 0.0),
        // The machine's compiler and its headers change without a commit.
        Factor::InHostToolchain => (2.5, 0.0, 0.0),
        Factor::NoCommitCould => (3.0, -6.0, 0.0),

        // Machines do not fall ill together by chance, and nor do tests flake together.
        Factor::Outage => (4.0, 0.0, -3.0),
        Factor::SeveralWorkers => (0.0, 4.5, 0.0),
        // Not enough on its own: hosts that share an image are also updated together.
        Factor::SameTroubleAtOneCommit => (0.0, 2.5, 0.0),
        Factor::DevicesAtOneCommit => (0.0, 5.0, 0.0),
        // A flake strikes a few builds in a hundred.
        Factor::FailsAgain => (0.0, 0.0, -3.0),
        Factor::KeepsFailing => (0.0, 0.0, -6.0),
        Factor::HasCompany => (0.0, 0.0, -1.5),
        Factor::StartUnknown => (0.0, -2.0, 0.0),
        // It would take a new bad commit for each start.
        Factor::StartsScattered => (0.0, -5.0, 0.0),
        Factor::KeepsToOneWorker => (3.0, 0.0, 0.0),
        // Grows with the log of the number of failures, since a bad commit is soon reverted or shows elsewhere.
        Factor::StaysOnOneMachine => (1.5, 0.0, 0.0),
        Factor::SiblingsPass => (3.5, 0.0, 0.0),
        Factor::SameRevisionPassed => (0.0, -7.0, 2.0),
        // The same machine gives two results for two commits, or for one commit at two times.
        Factor::OlderCommitPasses => (-4.0, 1.5, 0.0),
        Factor::LastGoodCommitFails => (5.0, 0.0, 0.0),
        // A log alone cannot rule out what a history would show.
        Factor::MayFailElsewhere => (0.0, 2.0, 0.0),
        Factor::MayBeKnownFlake => (0.0, 0.0, 1.5),

        // Grows with the root of the number of times, up to four.
        Factor::KnownFlake => (0.0, 0.0, 3.2),
        // Where other tests flake, this one is likelier to. It grows in the same way.
        Factor::FlakyBuilder => (0.0, 0.0, 1.8),
        // Enough for "probably": tests also begin to flake when their machines change.
        Factor::FlakySinceAChange => (0.0, 1.5, 0.0),
        Factor::BeyondChance => (0.0, 0.0, -1.0),
        // A flake that happens to strike one worker twice is not that worker's fault.
        Factor::SeenElsewhere => (-3.0, 0.0, 0.0),
        // A person's word on the last time counts for much, but this time may differ.
        Factor::CorrectedToInfra => (4.0, 0.0, 0.0),
        Factor::CorrectedToCommit => (0.0, 2.0, 0.0),
        Factor::CorrectedToFlaky => (0.0, 0.0, 3.0),

        // For each unit of fit, which is discounted because it was learnt only from failures that had a culprit.
        Factor::CommitsFit => (0.0, 0.8, 0.0),
        Factor::CommitsDoNotFit => (0.0, -0.5, 0.0),
        Factor::OtherRepositoryMoved => (0.0, 1.0, 0.0),
        Factor::EndedAtRevert => (0.0, 4.0, 0.0),
        Factor::EndedAtChange => (0.0, 0.5, 0.0),
        Factor::EndedUnexplained => (0.0, -2.0, 0.0),
        // The code is as it was when the builder passed, so what is left is in its build directory.
        Factor::OutlivedTheRevert => (5.0, 0.0, 0.0),
        Factor::PassedNextTime => (0.0, 0.0, 1.0),
    };
    PerCause { infra, commit, flaky }
}

/// A feature's weight before any fitting, set by judgement. It stands where real breakages have few cases or none.
pub fn prior_weight(feature: Feature) -> f64 {
    use Feature::*;
    match feature {
        SameFile => 2.0,
        TwinFile | SameFolder | SameArea | FailingTarget => 0.5,
        SameProject | ProjectCode | ProjectHeader | ProjectBuildFiles => 1.0,
        UnderlyingCode | UnderlyingHeader => 1.0,
        UnderlyingBuildFiles => 1.0,
        // As much as a project's own, which also count as in the same project.
        SharedBuildFiles => 2.0,
        NameInTitle | NameInPaths | FolderWords | TraceWords => 1.0,
        MessageWords => 0.5,
        // Nearly as telling as the failing file itself.
        SymbolInTitle | SymbolsFile | TraceFile => 3.0,
        BuildFiles => 3.5,
        CompiledFile => 1.0,
        OtherTarget | OnlyOtherSources => -1.0,

        Size | SizeInProject | ChangesHeader | ChangesTheBase | ChangesBehaviour | OnlyTests => 0.0,
        OnlyDocs => -3.0,
        NoFunctionalChange | RepairsTheBuild => -0.5,
        Revert => -1.0,
        // What was reverted once was broken once.
        Reland => 0.7,

        BuilderTarget | BuilderProject | BuilderWords | TeamPaths => 1.0,
        NotBuilderTarget | NotBuilderProject => -1.0,
        BrokeThisBuilder => 0.5,
        BrokeThisBefore => 1.5,
        RelandsACulprit => 4.0,

        Unwatched => -4.0,
        // Its value is the log of a probability already.
        PassedAfterIt => -1.0,
        // For one commit at the end. Each is divided among the commits that the failure may have ended at.
        Reverted | Fixed => 7.0,
        Amended => 2.7,
        EndedOtherwise => -1.0,
        RevertedInVain => -10.0,
    }
}

/// How much a builder's subject still counts when the failure says where in the repository it is.
pub const BUILDER_BESIDE_A_LOCATION: f64 = 0.3;
/// In a long range, a commit is listed only if its odds are so many times those of the middle one.
pub const STANDS_OUT_FROM: f64 = 1.2;
/// Counts in signals stop here. No factor tells more from more.
pub const MANY: usize = 12;
/// The fit stops here, since beyond it the model is surer than its few hundred cases allow.
pub const STRONGEST_FIT: f64 = 6.0;
/// A longer range is shown but not searched.
pub const LONGEST_RANGE: usize = 1000;
/// Among more commits than this, some are reverted or share a file by chance.
pub const FEW_COMMITS: usize = 10;
/// A breakage on so many builders is widespread.
pub const MANY_BUILDERS: usize = 5;
pub const MOST_CANDIDATES: usize = 5;
/// Runners-up are listed among the suspects from this share.
pub const LISTED_FROM: f64 = 0.1;
/// A commit with this probability is never told that it was not the one.
pub const IN_DOUBT_FROM: f64 = 0.05;
/// In a long range the least likely commits are cleared, as long as they have no more than this probability together.
pub const CLEARED_UP_TO: f64 = 0.02;
/// The odds that breakages which begin in one build have two culprits, before looking at the commits.
pub const TWO_CULPRITS: f64 = 0.15;

/// More tests than this that begin to fail together are one symptom.
pub const MANY_TESTS: usize = 20;
/// Occurrences further apart than this say nothing about each other.
pub const MEMORY: Span = Span::days(7);
/// An episode of more failures than this does not count towards a reputation for flaking.
pub const BRIEF: usize = 2;
/// Below this chance, a burst of a known flake is taken for a real breakage.
pub const NO_COINCIDENCE: f64 = 0.006;
/// A flake's rate starts from 0.5 in 25 builds, which a builder with few builds cannot disprove.
pub const PRIOR_FLAKES: f64 = 0.5;
pub const PRIOR_BUILDS: f64 = 25.0;
/// How many builds on another builder could have coincided with a flake.
pub const COINCIDING_BUILDS: f64 = 4.0;
/// A test has begun to flake once it has so many episodes, if its earlier passes would be this unlikely at their rate.
pub const NEW_FLAKE_EPISODES: usize = 3;
pub const TOO_MANY_PASSES: f64 = 0.02;
/// A builder that fails so many builds after the revert which fixed the others has trouble of its own.
pub const FAILURES_AFTER_A_REVERT: usize = 2;
/// A flake that stays away this long starts a new incident when it returns.
pub const FLAKE_GAP: Span = Span::DAY;
/// Trouble that stays off a worker this long is new when it returns. Connections drop more casually.
pub const WORKER_GAP: Span = Span::hours(12);
pub const LOST_WORKER_GAP: Span = Span::HOUR;
/// A failure that its builder has not shown for this long is over, even if it is only hidden.
pub const FORGOTTEN_AFTER: Span = Span::DAY;

pub const OUTAGE: OutageRule = OutageRule { workers: 3, gap: Span::minutes(20), slow_gap: Span::hours(3) };
/// Trouble such as a full disk is each machine's own, unless several get it at the very same time.
pub const LOCAL_OUTAGE: OutageRule = OutageRule { slow_gap: OUTAGE.gap, ..OUTAGE };
/// Workers drop their connections all day, so that takes more of them, closer together.
pub const LOST_WORKERS_OUTAGE: OutageRule =
    OutageRule { workers: 6, gap: Span::minutes(2), slow_gap: Span::minutes(2) };
