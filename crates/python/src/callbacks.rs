//! Python functions that the router calls.

use std::panic::resume_unwind;

use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use toolcue::{Entry, Signal, SignalResult, TokenCounter, Transcript};
use toolcue_traces::session_line;

use crate::catalog::Catalog;
use crate::gate::call_back;
use crate::values::{count, loads};

pub(crate) struct PythonSignal {
    pub(crate) name: String,
    pub(crate) function: Py<PyAny>,
}

impl Signal for PythonSignal {
    fn name(&self) -> &str {
        &self.name
    }

    fn scores(&self, transcript: &Transcript, catalog: &toolcue::Catalog) -> SignalResult {
        let (line, catalog) = (
            session_line(&Entry::Session(transcript.clone())),
            Catalog(catalog.clone()),
        );
        let scores = call_user(|py| -> PyResult<Vec<(String, f32)>> {
            self.function
                .bind(py)
                .call1((loads(py, &line)?, catalog))?
                .extract()
        });
        Ok(scores?.unwrap_or_default())
    }
}

/// For a function whose failure the library may pass over. Ctrl-C is no such failure, so it unwinds to the gate.
fn call_user<T>(call: impl FnOnce(Python<'_>) -> PyResult<T>) -> PyResult<Option<T>> {
    let is_interrupt = |py: Python<'_>, error: &PyErr| !error.is_instance_of::<PyException>(py);
    let outcome = call_back(|py| call(py).map_err(|error| (is_interrupt(py, &error), error)));
    match outcome.transpose() {
        Err((true, interrupt)) => resume_unwind(Box::new(interrupt)),
        outcome => outcome.map_err(|(_, error)| error),
    }
}

pub(crate) struct PythonCounter(pub(crate) Py<PyAny>);

impl TokenCounter for PythonCounter {
    fn count(&self, text: &str) -> usize {
        let tokens = call_back(|py| count("the result of token_counter", &self.0.bind(py).call1((text,))?));
        // Any number returned here would be cached as the tool's cost. The gate catches this and raises it.
        tokens
            .transpose()
            .unwrap_or_else(|error| resume_unwind(Box::new(error)))
            .unwrap_or_default()
    }
}
