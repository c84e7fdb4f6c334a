use std::path::PathBuf;

/// Why a server could not start.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message shows what its fields hold")]
pub enum Error {
    /// The tokens file cannot be read, or is malformed.
    #[error("{}: {reason}", path.display())]
    Tokens { path: PathBuf, reason: String },

    /// The address cannot be listened on, or must not be.
    #[error("cannot listen on {address}: {reason}")]
    Listen { address: String, reason: String },
}
