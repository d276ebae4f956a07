//! What every view is made from.

pub mod builder_ref;
pub mod lens;
pub mod markdown;
pub mod scope;
pub mod selection;

pub use builder_ref::BuilderRef;
pub use lens::{Lens, repository_url};
pub use scope::Scope;
