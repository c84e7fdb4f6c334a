use toolcue_traces::LogError;

/// Why an evaluation could not be run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum EvalError {
    /// The catalog, the limits or the store were at fault.
    #[error(transparent)]
    Router(#[from] toolcue::Error),

    /// A file of sessions could not be read.
    #[error(transparent)]
    Log(#[from] LogError),
}

impl From<toolcue::StoreError> for EvalError {
    fn from(error: toolcue::StoreError) -> Self {
        Self::Router(error.into())
    }
}
