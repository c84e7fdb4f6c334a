//! The tally of an import.

/// What learning added to a store.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Learned {
    /// Sessions that were read, new or not.
    pub sessions: u64,
    /// Calls that were new.
    pub calls: u64,
    /// Calls that the store had already, or has been told to forget.
    pub known: u64,
    /// Known calls that turned out to have failed.
    pub amended: u64,
    /// Bare pairs that were new.
    pub pairs: u64,
}
