//! Replays of a dataset or a history.

use std::path::PathBuf;
use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use toolcue::{Limits, Weight};
use toolcue_eval::Dataset;

use crate::callbacks::{Evidence, PythonSignal};
use crate::catalog::Catalog;
use crate::failure::{Failure, warn};
use crate::gate::{inside, inside_on_all_cores};
use crate::limits::Settings;
use crate::router::transcript;
use crate::tracker::Tracker;
use crate::values::{Text, parsed, plain};

#[pyclass(frozen, module = "toolcue._native")]
pub(crate) struct Evaluation {
    inner: toolcue_eval::Evaluation,
    settings: Settings,
    limits: Limits,
}

impl Evaluation {
    /// The catalog with the settings' words. A filter that matches none of its tools gets a warning.
    fn prepared(&self, py: Python<'_>, catalog: toolcue::Catalog) -> PyResult<toolcue::Catalog> {
        let catalog = self.settings.annotate(catalog);
        warn(py, self.limits.warnings(&catalog).map_err(Failure::from)?)?;
        Ok(catalog)
    }
}

#[pymethods]
impl Evaluation {
    #[new]
    fn new(
        weights: Vec<String>,
        settings: &Settings,
        limits: &Bound<'_, PyDict>,
        evidence: Evidence<'_>,
    ) -> PyResult<Self> {
        let weights = weights
            .iter()
            .map(|weight| parsed(weight))
            .collect::<Result<Vec<Weight>, _>>()?;
        let limits = settings.limits(limits)?;
        let mut inner = toolcue_eval::Evaluation::new()
            .weights(weights)
            .limits(limits.clone());
        let (signals, embeddings) = evidence;
        for (name, function) in signals {
            inner = inner.signal(PythonSignal { name, function });
        }
        if let Some(embeddings) = embeddings {
            inner = inner.embeddings(Arc::clone(&embeddings.get().0));
        }
        Ok(Self {
            inner,
            settings: settings.clone(),
            limits,
        })
    }

    fn on_dataset<'py>(
        &self,
        py: Python<'py>,
        folder: PathBuf,
        verdicts: bool,
    ) -> PyResult<Bound<'py, PyAny>> {
        let mut dataset = inside(py, || Ok(Dataset::from_path(folder)?))?;
        dataset.catalog = self.prepared(py, dataset.catalog)?;
        let report = inside_on_all_cores(py, || {
            Ok(self.inner.clone().verdicts(verdicts).on_dataset(&dataset)?)
        })?;
        plain(py, &report)
    }

    fn on_history<'py>(
        &self,
        py: Python<'py>,
        catalog: &Catalog,
        sessions: Vec<Text>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let catalog = self.prepared(py, catalog.0.clone())?;
        let report = inside_on_all_cores(py, || {
            let sessions = sessions.iter().map(transcript).collect::<Result<_, _>>()?;
            Ok(self.inner.on_history(&catalog, sessions)?)
        })?;
        plain(py, &report)
    }

    fn on_store<'py>(
        &self,
        py: Python<'py>,
        catalog: &Catalog,
        store: &Tracker,
    ) -> PyResult<Bound<'py, PyAny>> {
        let catalog = self.prepared(py, catalog.0.clone())?;
        plain(
            py,
            &inside_on_all_cores(py, || Ok(self.inner.on_store(&catalog, &store.0)?))?,
        )
    }
}
