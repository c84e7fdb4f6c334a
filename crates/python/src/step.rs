//! The report of one step.

use pyo3::prelude::*;
use serde_json::{Map, Value};

use crate::values::plain;

/// What an adapter chose for one model call, as `on_step` gets it. As text, it is the line that is logged.
#[pyclass(frozen, module = "toolcue")]
pub(crate) struct StepReport(pub(crate) toolcue::StepReport);

#[pymethods]
impl StepReport {
    /// The name that the conversation is recorded under, such as its thread id.
    #[getter]
    fn conversation(&self) -> Option<&str> {
        self.0.conversation.as_deref()
    }

    /// The model call's number in the conversation, from 1.
    #[getter]
    fn number(&self) -> u32 {
        self.0.number
    }

    /// The names on the list, in order. In shadow mode, those that would have been shown.
    #[getter]
    fn tools(&self) -> Vec<String> {
        self.0.tools.clone()
    }

    /// The tools that the previous list lacked.
    #[getter]
    fn added(&self) -> Vec<String> {
        self.0.added.clone()
    }

    /// The tools of the previous list that this one lacks.
    #[getter]
    fn removed(&self) -> Vec<String> {
        self.0.removed.clone()
    }

    /// "first" or "kept", or what changed the list: "tools", "search", "request" or "calls".
    #[getter]
    fn reason(&self) -> &str {
        self.0.reason.as_str()
    }

    /// The tokens of the list.
    #[getter]
    fn tokens(&self) -> usize {
        self.0.tokens
    }

    /// The tokens of all the tools that the run may use.
    #[getter]
    fn catalog_tokens(&self) -> usize {
        self.0.catalog_tokens
    }

    /// The words of each search since the previous model call.
    #[getter]
    fn searches(&self) -> Vec<String> {
        self.0.searches.clone()
    }

    /// The tools called since then that the model had to search for, or named without seeing them.
    #[getter]
    fn missed(&self) -> Vec<String> {
        self.0.missed.clone()
    }

    /// Whether the model was shown every allowed tool instead.
    #[getter]
    fn shadow(&self) -> bool {
        self.0.shadow
    }

    /// All of these as plain data.
    fn to_dict<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        plain(py, &self.0)
    }

    fn _attributes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let attributes = self.0.attributes().into_iter();
        let attributes: Map<String, Value> = attributes.map(|(key, value)| (key.to_owned(), value)).collect();
        plain(py, &attributes)
    }

    fn __str__(&self) -> String {
        self.0.to_string()
    }

    fn __repr__(&self) -> String {
        format!("<StepReport: {}>", self.0)
    }
}
