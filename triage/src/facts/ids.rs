//! Our own ids. Buildbot's are reused after it resets its database, so none is used bare.

use std::{borrow::Borrow, fmt, sync::Arc};

use serde::{Deserialize, Serialize};

macro_rules! id {
    ($(#[$doc:meta])* $name:ident($inner:ty)) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(pub $inner);
    };
}

/// An id that packs the source, its epoch and Buildbot's 32-bit id, and so sorts by age.
macro_rules! packed_id {
    ($name:ident) => {
        id!($name(i64));

        impl $name {
            pub fn new(source: SourceId, epoch: Epoch, remote: u32) -> Self {
                Self(i64::from(source.0) << 48 | i64::from(epoch.0) << 32 | i64::from(remote))
            }

            pub fn source(self) -> SourceId {
                SourceId((self.0 >> 48) as u16)
            }

            pub fn epoch(self) -> Epoch {
                Epoch((self.0 >> 32) as u16)
            }

            pub fn remote(self) -> u32 {
                self.0 as u32
            }
        }
    };
}

id!(SourceId(u16));
id!(
    /// How many times a source has been seen to reset its database.
    Epoch(u16)
);
id!(
    /// Counts a source's builders from 0, in the order that their names were first seen.
    BuilderId(u32)
);
id!(
    /// Counts a source's workers from 0, in the order that their names were first seen.
    WorkerId(u32)
);
packed_id!(BuildId);
packed_id!(CommitId);

/// A full commit hash.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Revision(Arc<str>);

impl Revision {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<&str> for Revision {
    fn from(hash: &str) -> Self {
        Self(hash.into())
    }
}

impl Borrow<str> for Revision {
    fn borrow(&self) -> &str {
        &self.0
    }
}

/// The short form, as used in sentences.
impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(crate::text::short_revision(&self.0))
    }
}

impl BuildId {
    /// Every id that a build of `source` can have.
    pub fn all_of(source: SourceId) -> std::ops::RangeInclusive<Self> {
        Self::new(source, Epoch(0), 0)..=Self::new(source, Epoch(u16::MAX), u32::MAX)
    }
}
