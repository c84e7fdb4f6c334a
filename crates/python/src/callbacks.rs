//! Python functions that the router calls.

use std::panic::resume_unwind;
use std::sync::Arc;

use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use serde_json::Value;
use toolcue::{EmbedResult, Embedder, Entry, Signal, SignalResult, TokenCounter, Transcript};
use toolcue_traces::session_line;

use crate::catalog::Catalog;
use crate::failure::Failure;
use crate::gate::{call_back, inside};
use crate::values::{count, loads};

/// The user's signals by name, and the embedding model.
pub(crate) type Evidence<'py> = (Vec<(String, Py<PyAny>)>, Option<Bound<'py, Embeddings>>);

pub(crate) struct PythonSignal {
    pub(crate) name: String,
    pub(crate) function: Py<PyAny>,
}

impl Signal for PythonSignal {
    fn name(&self) -> &str {
        &self.name
    }

    fn scores(&self, transcript: &Transcript, catalog: &toolcue::Catalog) -> SignalResult {
        let (line, catalog) = (line_with_context(transcript)?, Catalog(catalog.clone()));
        let scores = call_user(|py| -> PyResult<Vec<(String, f32)>> {
            self.function
                .bind(py)
                .call1((loads(py, &line)?, catalog))?
                .extract()
        });
        Ok(scores?.unwrap_or_default())
    }
}

/// A session line, with the text around the calls where there is any. Exports never have that.
fn line_with_context(transcript: &Transcript) -> serde_json::Result<String> {
    let mut line: Value = serde_json::from_str(&session_line(&Entry::Session(transcript.clone())))?;
    if !transcript.system_prompt.is_empty() {
        line["system"] = transcript.system_prompt.as_str().into();
    }
    for (at, turn) in transcript.turns.iter().enumerate() {
        let fields = &mut line["turns"][at];
        if !turn.before.is_empty() {
            fields["before"] = turn.before.as_str().into();
        }
        if turn
            .calls
            .iter()
            .any(|call| !call.said.is_empty() || !call.result.is_empty())
        {
            fields["said"] = turn.calls.iter().map(|call| call.said.as_str()).collect();
            fields["results"] = turn.calls.iter().map(|call| call.result.as_str()).collect();
        }
    }
    Ok(line.to_string())
}

/// An embedding model, by its name or as a function of the user's.
#[pyclass(frozen, module = "toolcue._native")]
pub(crate) struct Embeddings(pub(crate) Arc<dyn Embedder>);

#[pymethods]
impl Embeddings {
    #[staticmethod]
    fn load(py: Python<'_>, name: String) -> PyResult<Self> {
        let model = inside(py, || {
            toolcue_embed::Model::load(&name)
                .map_err(|error| Failure::setting(format!("embeddings: {error}")))
        })?;
        Ok(Self(Arc::new(model)))
    }

    #[staticmethod]
    fn of_function(function: Py<PyAny>, cache_key: Option<String>) -> Self {
        Self(Arc::new(PythonEmbedder { function, cache_key }))
    }
}

struct PythonEmbedder {
    function: Py<PyAny>,
    cache_key: Option<String>,
}

impl Embedder for PythonEmbedder {
    fn embed(&self, texts: &[&str]) -> EmbedResult {
        let vectors = call_user(|py| -> PyResult<Vec<Vec<f32>>> {
            self.function.bind(py).call1((texts.to_vec(),))?.extract()
        })?;
        Ok(vectors.ok_or("Python is shutting down")?)
    }

    fn cache_key(&self) -> Option<&str> {
        self.cache_key.as_deref()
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
