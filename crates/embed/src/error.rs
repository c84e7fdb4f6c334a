use std::fmt::Display;
use std::path::{Path, PathBuf};

/// Why a model could not be loaded.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message shows what its fields hold")]
pub enum ModelError {
    /// The name is none of the things that a model can be named by.
    #[error(
        "{name:?} is no embedding model; use english, multilingual, a Hugging Face id such as OWNER/NAME, or a \
         folder that exists"
    )]
    #[non_exhaustive]
    Name { name: String },

    /// A file is not in the cache, and could not be downloaded.
    #[error("cannot get {file} of the embedding model {id}: {reason}")]
    #[non_exhaustive]
    Download {
        id: String,
        file: String,
        reason: String,
    },

    /// A file is missing, damaged, or of a kind of model that cannot be run.
    #[error("{}: {reason}; toolcue runs sentence-transformers models of the BERT kind", path.display())]
    #[non_exhaustive]
    File { path: PathBuf, reason: String },
}

impl ModelError {
    pub(crate) fn file(path: &Path, reason: impl Display) -> Self {
        Self::File {
            path: path.to_owned(),
            reason: reason.to_string(),
        }
    }
}
