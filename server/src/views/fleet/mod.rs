//! The pages of a whole fleet, family or team.

pub mod overview;
pub mod team;
pub mod troubles;
pub mod wall;
