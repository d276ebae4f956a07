//! The one build that would tell most about an incident whose cause or culprit is not sure, and when it may be started.

mod bisection;
mod permission;
mod proposal;
mod results;

pub use bisection::{SETTLED_FROM, best_split};
pub use permission::{Attempt, Hindrance, Mode, Progress, Situation, hindrance};
pub use proposal::{Bounds, Experiment, Question, bounds, proposals, propose};
pub use results::{Rebuild, Shown, rebuilds};
