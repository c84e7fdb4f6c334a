//! The libraries' errors, sorted into the classes that both packages define.

use std::fmt::Display;
use std::io::{self, ErrorKind};

use toolcue::{CatalogError, Error, StoreError};
use toolcue_traces::{ExportError, LogError};

/// An error on its way to becoming an exception.
#[derive(Debug)]
pub struct Failure {
    /// The name of the exception's class.
    pub class: &'static str,
    /// For the user.
    pub message: String,
    /// The system's number for it, where the store met an error of the system.
    pub errno: Option<i32>,
    /// What one of the user's own functions failed with.
    pub cause: Option<Box<dyn std::error::Error + Send + Sync>>,
}

impl Failure {
    /// One with no number and no cause.
    pub fn new(class: &'static str, message: impl Display) -> Self {
        Self {
            class,
            message: message.to_string(),
            errno: None,
            cause: None,
        }
    }

    /// A `SettingError`.
    pub fn setting(message: impl Display) -> Self {
        Self::new("SettingError", message)
    }
}

fn is_full(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge
    )
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let message = error.to_string();
        match error {
            Error::Catalog(error) => error.into(),
            Error::Store(error) => error.into(),
            Error::Signal { source, .. } | Error::Embeddings { source, .. } => Self {
                cause: Some(source),
                ..Self::new("SignalError", message)
            },
            _ => Self::setting(message),
        }
    }
}

impl From<CatalogError> for Failure {
    fn from(error: CatalogError) -> Self {
        match error {
            CatalogError::UnknownProvider { .. } => Self::setting(error),
            _ => Self::new("CatalogError", error),
        }
    }
}

impl From<&StoreError> for Failure {
    fn from(error: &StoreError) -> Self {
        match error {
            StoreError::Io { cause, .. } => {
                let class = if is_full(cause) {
                    "StoreFullError"
                } else {
                    "StoreError"
                };
                Self {
                    errno: cause.raw_os_error(),
                    ..Self::new(class, error)
                }
            }
            StoreError::LockTimeout { .. } => Self::new("StoreBusyError", error),
            StoreError::Invalid { .. } => Self::setting(error),
            _ => Self::new("StoreError", error),
        }
    }
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        Self::from(&error)
    }
}

impl From<LogError> for Failure {
    fn from(error: LogError) -> Self {
        Self::new("LogError", error)
    }
}

impl From<ExportError> for Failure {
    fn from(error: ExportError) -> Self {
        match error {
            ExportError::Store(error) => error.into(),
            ExportError::UnknownFormat { .. } => Self::setting(error),
            _ => Self::new("ToolcueError", error),
        }
    }
}
