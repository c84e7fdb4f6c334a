//! Plain values on their way in and out.

use std::str::FromStr;
use std::time::{Duration, SystemTime};

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyString;
use serde::Serialize;
use serde_json::Value;
use toolcue_binding::values;

use crate::failure::Failure;

/// A `str` whose lone surrogates are replaced, since text from a model or a user may hold some.
pub(crate) struct Text(pub(crate) String);

impl<'a, 'py> FromPyObject<'a, 'py> for Text {
    type Error = PyErr;

    fn extract(object: Borrowed<'a, 'py, PyAny>) -> PyResult<Self> {
        Ok(Self(object.cast::<PyString>()?.to_string_lossy().into_owned()))
    }
}

impl std::ops::Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Text {
    /// `class` is the exception for JSON that Python wrote and that cannot be read, such as too deep a tree.
    pub(crate) fn json(&self, class: &'static str) -> Result<Value, Failure> {
        Ok(values::json(&self.0, class)?)
    }
}

/// Any iterable of names. A bare `str` is one name, and not its letters.
pub(crate) struct Names(pub(crate) Vec<String>);

impl<'a, 'py> FromPyObject<'a, 'py> for Names {
    type Error = PyErr;

    fn extract(object: Borrowed<'a, 'py, PyAny>) -> PyResult<Self> {
        if object.is_instance_of::<PyString>() {
            return Ok(Self(vec![object.extract::<Text>()?.0]));
        }
        object
            .try_iter()?
            .map(|name| Ok(name?.extract::<Text>()?.0))
            .collect::<PyResult<_>>()
            .map(Self)
    }
}

/// A whole number from 0 up. `key` names it in messages.
pub(crate) fn count(key: &str, value: &Bound<'_, PyAny>) -> PyResult<usize> {
    value.extract().map_err(|error: PyErr| {
        if error.is_instance_of::<PyTypeError>(value.py()) {
            PyTypeError::new_err(format!("{key} must be a whole number, not {value:?}"))
        } else {
            Failure::setting(format!("{key}: {value} is out of range; use a number from 0 up")).into()
        }
    })
}

pub(crate) fn parsed<T: FromStr<Err: Into<Failure>>>(text: &str) -> Result<T, Failure> {
    text.parse().map_err(Into::into)
}

pub(crate) fn duration(key: &str, seconds: f64) -> Result<Duration, Failure> {
    Ok(values::duration(key, seconds)?)
}

pub(crate) fn time(key: &str, timestamp: f64) -> Result<SystemTime, Failure> {
    Ok(values::time(key, timestamp)?)
}

/// As the dicts and lists that `json.loads` would give.
pub(crate) fn plain<'py>(py: Python<'py>, value: &impl Serialize) -> PyResult<Bound<'py, PyAny>> {
    let json = serde_json::to_string(value).map_err(|error| Failure::new("ToolcueError", error))?;
    loads(py, &json)
}

pub(crate) fn loads<'py>(py: Python<'py>, json: &str) -> PyResult<Bound<'py, PyAny>> {
    static LOADS: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    LOADS.import(py, "json", "loads")?.call1((json,))
}
