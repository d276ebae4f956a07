//! The answer to each question about the present. Good news always rests on something that was observed.

mod absence;
mod answer;
mod branch;
mod builder;
mod coverage;
mod freshness;
mod green;
mod latent;
mod problems;
mod range;
mod readiness;
mod result;
mod side_commit;
mod test;
mod worker;

pub use absence::absences;
pub use answer::{Answer, Basis, Conclusion, Evidence, conclude};
pub use branch::Branch;
pub use builder::{Absence, Status, statuses};
pub use coverage::{Bearing, Coverage, Exemption, PlacedCommit, Wait};
pub use freshness::{Gap, Polling, gap, standstill};
pub use green::{CommitState, Obstacle, Record, Requirement, newest_green, obstacle_at};
pub use latent::Latency;
pub use problems::{Actor, BuilderCounts, Fleet, Outlook, Problem, ProblemSort, ProblemSubject, outlook};
pub use range::{BreakageSpan, RangeResult, range_result};
pub use readiness::{CheckResult, Limits, ReadinessCheck, Trial};
pub use side_commit::{SideBasis, SideResult, side_answer, side_result};
pub use test::{TestRecord, TestState, test_state};
pub use worker::{HealthReason, WorkerHealth, worker_healths};
