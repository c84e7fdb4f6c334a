//! The libraries' errors as the exceptions of `toolcue._errors`.

use std::fmt::Display;
use std::io::{self, ErrorKind};

use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use toolcue::{CatalogError, Error, StoreError};
use toolcue_eval::EvalError;
use toolcue_postgres::SyncError;
use toolcue_traces::{ExportError, LogError};

/// An exception that can be made without the GIL.
pub(crate) struct Failure {
    class: &'static str,
    message: String,
    errno: Option<i32>,
    cause: Option<Box<PyErr>>,
}

impl Failure {
    pub(crate) fn new(class: &'static str, message: impl Display) -> Self {
        Self {
            class,
            message: message.to_string(),
            errno: None,
            cause: None,
        }
    }

    pub(crate) fn setting(message: impl Display) -> Self {
        Self::new("SettingError", message)
    }

    pub(crate) fn into_exception(self, py: Python<'_>) -> PyErr {
        let cause = match self.cause {
            // Ctrl-C in a callback is still Ctrl-C.
            Some(cause) if !cause.is_instance_of::<PyException>(py) => return *cause,
            cause => cause.map(|cause| *cause),
        };
        let class = py
            .import("toolcue._errors")
            .and_then(|errors| errors.getattr(self.class));
        let exception = class.and_then(|class| match self.errno {
            Some(errno) => class.call1((errno, self.message)),
            None => class.call1((self.message,)),
        });
        let exception = exception.map_or_else(|error| error, PyErr::from_value);
        if cause.is_some() {
            exception.set_cause(py, cause);
        }
        exception
    }

    fn of_store(error: &StoreError) -> Self {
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

/// Gives a `ToolcueWarning` for each message, blamed on the caller of the package's own function.
pub(crate) fn warn(py: Python<'_>, messages: Vec<String>) -> PyResult<()> {
    for message in messages {
        let category = py.import("toolcue._errors")?.getattr("ToolcueWarning")?;
        py.import("warnings")?
            .call_method1("warn", (message, category, 2))?;
    }
    Ok(())
}

fn is_full(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge
    )
}

impl From<Failure> for PyErr {
    fn from(failure: Failure) -> Self {
        Python::attach(|py| failure.into_exception(py))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let message = error.to_string();
        match error {
            Error::Catalog(error) => error.into(),
            Error::Store(error) => error.into(),
            Error::Signal { source, .. } => Self {
                cause: source.downcast().ok(),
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

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        Self::of_store(&error)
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

impl From<EvalError> for Failure {
    fn from(error: EvalError) -> Self {
        match error {
            EvalError::Router(error) => error.into(),
            EvalError::Log(error) => error.into(),
            _ => Self::new("ToolcueError", error),
        }
    }
}

impl From<SyncError> for Failure {
    fn from(error: SyncError) -> Self {
        match error {
            SyncError::Store(error) => Self::of_store(&error),
            SyncError::Url { .. } => Self::setting(error),
            _ => Self::new("SyncError", error),
        }
    }
}
