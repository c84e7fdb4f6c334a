//! Plain data: sessions, episodes, ids and times, and how they become bytes.

pub(crate) mod codec;
#[doc(hidden)]
pub(crate) mod context;
#[doc(hidden)]
pub(crate) mod episode;
pub(crate) mod ids;
pub(crate) mod time;
pub(crate) mod transcript;
