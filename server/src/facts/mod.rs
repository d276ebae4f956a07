//! What a Buildbot told us, in our own terms. Judgements about it are in `triage`.

mod build;
mod commit;
mod history;
mod ids;
mod report;
mod roster;
mod scrub;

pub use build::{Build, Ending, Head};
pub use commit::{Commit, Commits, Position};
pub use history::{History, Track};
pub use ids::{BuildId, BuilderId, CommitId, Epoch, Revision, SourceId, WorkerId};
pub use report::{Excerpt, Log, LogState, Report, Reproduction, Step};
pub use roster::{Builder, Queue, Worker};
pub use scrub::scrub;
