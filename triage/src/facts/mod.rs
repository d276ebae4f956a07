//! What a Buildbot told us, in our own terms. Judgements about it are in `incidents`.

mod build;
mod commit;
mod history;
mod ids;
mod report;
mod roster;
mod scorecard;
mod scrub;
mod track;

pub use build::{Build, Ending, Head};
pub use commit::{Commit, Commits, Position};
pub use history::{History, StillToCome};
pub use ids::{BuildId, BuilderId, CommitId, Epoch, Revision, SourceId, WorkerId};
pub use report::{Excerpt, Inspection, Log, LogState, Report, Reproduction, Step};
pub use roster::{Builder, Queue, Worker};
pub use scorecard::Scorecard;
pub use scrub::{mask, scrub};
pub use track::Track;
