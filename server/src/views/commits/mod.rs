//! What one commit, or a range of them, has broken.

pub mod answer;
pub mod commit_trail;
pub mod range;
pub mod reply;
pub mod side_commit;
pub mod was_it_me;
