use std::io;
use std::path::PathBuf;

/// Why a gateway could not start, or a command failed. A single server's trouble stops no gateway.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message shows what its fields hold")]
pub enum Error {
    /// The configuration could not be opened or read.
    #[error("{}: cannot read the configuration: {source}; check the path and its permissions", path.display())]
    ConfigIo { path: PathBuf, source: io::Error },

    /// The configuration is malformed, or lists no servers.
    #[error("{}: {reason}", path.display())]
    Config { path: PathBuf, reason: String },

    /// A filter, a pin or the store cannot be used.
    #[error(transparent)]
    Router(#[from] toolcue::Error),

    /// A rule of [`Options::ask`](crate::Options::ask) is no pattern.
    #[error("ask: {reason}")]
    Ask { reason: String },

    /// The limits have a budget that fits the task.
    #[error(
        "budget: the gateway sees no task to fit; give a number of tokens, in the profile or as --budget"
    )]
    TaskBudget,

    /// The client did not open the conversation as MCP prescribes.
    #[error("the client's handshake failed: {reason}; stdin must carry MCP messages, one to a line")]
    Handshake { reason: String },

    /// A file of the gateway's own, or one that `init` changes, cannot be used.
    #[error("{}: {source}", path.display())]
    File { path: PathBuf, source: io::Error },

    /// The address cannot be listened on, or must not be.
    #[error(transparent)]
    Listen(#[from] toolcue_http::Error),

    /// A login or a logout failed.
    #[error("server {server}: {reason}")]
    Login { server: String, reason: String },

    /// The system refused a thread or a signal handler.
    #[error("cannot start the gateway: {0}")]
    System(io::Error),

    /// A signal came before every server had answered.
    #[error("interrupted")]
    Interrupted,
}
