//! The pieces that pages are made of.

mod atoms;
mod forms;
mod green;
mod grid;
mod health;
mod layout;
mod slowdowns;
mod tables;
mod verdict;

pub use atoms::*;
pub use forms::*;
pub use green::*;
pub use grid::*;
pub use health::*;
pub use layout::*;
pub use slowdowns::*;
pub use tables::*;
pub use verdict::*;
