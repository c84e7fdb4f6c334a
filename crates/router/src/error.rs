use std::io;
use std::path::PathBuf;

use toolcue_catalog::CatalogError;
use toolcue_cooccur::StoreError;

/// Why a router could not be built, or could not route.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message shows what its fields hold")]
pub enum Error {
    /// A catalog could not be read.
    #[error(transparent)]
    Catalog(#[from] CatalogError),

    /// The store could not be read or written.
    #[error(transparent)]
    Store(#[from] StoreError),

    /// The weight is neither `auto` nor a number from 0 to 1.
    #[error("{given:?} is not a weight; use auto, or a number from 0 to 1")]
    #[non_exhaustive]
    Weight { given: String },

    /// A setting or pattern has a value that cannot be used.
    #[error("{key}: {reason}")]
    #[non_exhaustive]
    Setting { key: String, reason: String },

    /// A pin matches no tool that the filters allow.
    #[error(
        "the pin {pin:?} matches no allowed tool; {}",
        suggestion(nearest, "check it against the catalog and the filters")
    )]
    #[non_exhaustive]
    UnknownPin { pin: String, nearest: Option<String> },

    /// The pinned tools alone cost more than the budget.
    #[error(
        "the pinned tools take {tokens} tokens, and the budget is {budget}; pin fewer, or raise the budget"
    )]
    #[non_exhaustive]
    PinsOverBudget { tokens: usize, budget: usize },

    /// A settings file could not be opened or read.
    #[error("{}: cannot read the settings: {source}; check the path and its permissions", path.display())]
    #[non_exhaustive]
    SettingsIo { path: PathBuf, source: io::Error },

    /// A settings file is malformed, or has a key or value that cannot be used.
    #[error("{origin}: {reason}")]
    #[non_exhaustive]
    Settings { origin: String, reason: String },

    /// The settings have no profile of this name.
    #[error(
        "there is no profile {name:?}; {}",
        suggestion(nearest, "add it to the settings file")
    )]
    #[non_exhaustive]
    UnknownProfile { name: String, nearest: Option<String> },

    /// One of the user's own signals failed.
    #[error("the signal {name:?} failed: {source}")]
    #[non_exhaustive]
    Signal {
        name: String,
        source: Box<dyn std::error::Error + Send + Sync>,
    },

    /// The [`Embedder`](crate::Embedder) failed, or gave something that cannot be used.
    #[error("the embedding model failed: {source}")]
    #[non_exhaustive]
    Embeddings {
        source: Box<dyn std::error::Error + Send + Sync>,
    },
}

impl Error {
    pub(crate) fn embeddings(source: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::Embeddings {
            source: source.into(),
        }
    }

    pub(crate) fn setting(key: &str, reason: impl Into<String>) -> Self {
        Self::Setting {
            key: key.to_owned(),
            reason: reason.into(),
        }
    }
}

fn suggestion(nearest: &Option<String>, otherwise: &str) -> String {
    nearest
        .as_ref()
        .map_or_else(|| otherwise.to_owned(), |name| format!("did you mean {name:?}?"))
}
