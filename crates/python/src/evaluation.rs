//! Replays of a dataset or a history.

use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use toolcue::Weight;
use toolcue_eval::Dataset;

use crate::catalog::Catalog;
use crate::gate::inside_on_all_cores;
use crate::limits::Settings;
use crate::router::transcript;
use crate::tracker::Tracker;
use crate::values::{Text, parsed, plain};

#[pyclass(frozen, module = "toolcue._native")]
pub(crate) struct Evaluation {
    inner: toolcue_eval::Evaluation,
    settings: Settings,
}

#[pymethods]
impl Evaluation {
    #[new]
    fn new(weights: Vec<String>, settings: &Settings, limits: &Bound<'_, PyDict>) -> PyResult<Self> {
        let weights = weights.iter().map(|weight| parsed(weight)).collect::<Result<Vec<Weight>, _>>()?;
        let inner = toolcue_eval::Evaluation::new().weights(weights).limits(settings.limits(limits)?);
        Ok(Self { inner, settings: settings.clone() })
    }

    fn on_dataset<'py>(
        &self,
        py: Python<'py>,
        folder: PathBuf,
        verdicts: bool,
    ) -> PyResult<Bound<'py, PyAny>> {
        let report = inside_on_all_cores(py, || {
            let mut dataset = Dataset::from_path(folder)?;
            dataset.catalog = self.settings.annotate(dataset.catalog);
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
        let report = inside_on_all_cores(py, || {
            let sessions = sessions.iter().map(transcript).collect::<Result<_, _>>()?;
            Ok(self.inner.on_history(&self.settings.annotate(catalog.0.clone()), sessions)?)
        })?;
        plain(py, &report)
    }

    fn on_store<'py>(
        &self,
        py: Python<'py>,
        catalog: &Catalog,
        store: &Tracker,
    ) -> PyResult<Bound<'py, PyAny>> {
        let catalog = self.settings.annotate(catalog.0.clone());
        plain(py, &inside_on_all_cores(py, || Ok(self.inner.on_store(&catalog, &store.0)?))?)
    }
}
