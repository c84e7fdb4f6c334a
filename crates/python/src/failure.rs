//! The libraries' errors as the exceptions of `toolcue._errors`.

use std::fmt::Display;

use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use toolcue::{CatalogError, Error, StoreError};
use toolcue_eval::EvalError;
use toolcue_postgres::SyncError;
use toolcue_traces::{ExportError, LogError};

/// An exception that can be made without the GIL.
pub(crate) struct Failure(toolcue_binding::Failure);

impl Failure {
    pub(crate) fn new(class: &'static str, message: impl Display) -> Self {
        Self(toolcue_binding::Failure::new(class, message))
    }

    pub(crate) fn setting(message: impl Display) -> Self {
        Self::new("SettingError", message)
    }

    pub(crate) fn into_exception(self, py: Python<'_>) -> PyErr {
        let Self(failure) = self;
        let cause = match failure.cause.and_then(|cause| cause.downcast::<PyErr>().ok()) {
            // Ctrl-C in a callback is still Ctrl-C.
            Some(cause) if !cause.is_instance_of::<PyException>(py) => return *cause,
            cause => cause.map(|cause| *cause),
        };
        let class = py
            .import("toolcue._errors")
            .and_then(|errors| errors.getattr(failure.class));
        let exception = class.and_then(|class| match failure.errno {
            Some(errno) => class.call1((errno, failure.message)),
            None => class.call1((failure.message,)),
        });
        let exception = exception.map_or_else(|error| error, PyErr::from_value);
        if cause.is_some() {
            exception.set_cause(py, cause);
        }
        exception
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

impl From<Failure> for PyErr {
    fn from(failure: Failure) -> Self {
        Python::attach(|py| failure.into_exception(py))
    }
}

macro_rules! from_shared {
    ($($error:ty),*) => {$(
        impl From<$error> for Failure {
            fn from(error: $error) -> Self {
                Self(error.into())
            }
        }
    )*};
}

from_shared!(Error, CatalogError, StoreError, LogError, ExportError);

impl From<toolcue_binding::Failure> for Failure {
    fn from(failure: toolcue_binding::Failure) -> Self {
        Self(failure)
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
            SyncError::Store(error) => Self((&*error).into()),
            SyncError::Url { .. } => Self::setting(error),
            _ => Self::new("SyncError", error),
        }
    }
}
