//! What do messages look like on either side of the gateway?

pub(crate) mod content;
pub(crate) mod http_client;
pub(crate) mod lines;
pub(crate) mod version;

pub(crate) use toolcue::internal::integers;
