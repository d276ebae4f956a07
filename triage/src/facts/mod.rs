//! What a Buildbot told us, in our own terms. Judgements about it are in `incidents`.

mod branches;
mod build;
mod commit;
mod counting;
mod history;
mod ids;
mod report;
mod roster;
mod scorecard;
mod scrub;
mod track;

pub use branches::{BranchName, BranchSettings, Branches, has_a_main_name, pull_request_of};
pub use build::{Build, Ending, Head, Purpose};
pub use commit::{Commit, Commits, Position};
pub use history::{History, StillToCome};
pub use ids::{BuildId, BuilderId, CommitId, Epoch, Revision, SourceId, WorkerId};
pub use report::{ChildBuild, Excerpt, Inspection, Log, LogState, Report, Reproduction, Step};
pub use roster::{Builder, Queue, Worker};
pub use scorecard::Scorecard;
pub use scrub::{mask, scrub, without_addresses};
pub use track::Track;
