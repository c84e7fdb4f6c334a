//! A set of tools.

use std::collections::BTreeMap;
use std::path::PathBuf;

use pyo3::prelude::*;
use toolcue::{Provider, Tool};
use toolcue_binding::routing::read_sources;
use toolcue_catalog::internal::original_names;

use crate::gate::inside;
use crate::values::{Text, parsed, plain};

#[pyclass(frozen, module = "toolcue._native")]
pub(crate) struct Catalog(pub(crate) toolcue::Catalog);

#[pymethods]
impl Catalog {
    #[staticmethod]
    fn from_json(py: Python<'_>, json: Text) -> PyResult<Self> {
        inside(py, || {
            Ok(Self(toolcue::Catalog::from_value(&json.json("CatalogError")?)?))
        })
    }

    #[staticmethod]
    fn from_sources(py: Python<'_>, sources: Vec<(Option<String>, PathBuf)>) -> PyResult<Self> {
        inside(py, || Ok(Self(read_sources(sources)?)))
    }

    fn on_server(&self, server: &str) -> Self {
        Self(
            self.0
                .tools()
                .iter()
                .map(|tool| tool.clone().on_server(server))
                .collect(),
        )
    }

    fn __len__(&self) -> usize {
        self.0.len()
    }

    fn names(&self) -> Vec<&str> {
        self.0.tools().iter().map(Tool::name).collect()
    }

    fn notices(&self) -> Vec<String> {
        self.0.notices().iter().map(ToString::to_string).collect()
    }

    fn resolve(&self, name: Text) -> Option<&str> {
        self.0.resolve(&name.0).map(Tool::name)
    }

    fn definition<'py>(&self, py: Python<'py>, name: Text) -> PyResult<Bound<'py, PyAny>> {
        plain(py, &self.0.get(&name.0).map(Tool::definition))
    }

    /// For each parameter that the provider knows by another name, that name and the tool's own.
    fn original_names(
        &self,
        py: Python<'_>,
        name: Text,
        provider: &str,
    ) -> PyResult<Option<BTreeMap<String, String>>> {
        let provider: Provider = parsed(provider)?;
        inside(py, || {
            Ok(self.0.resolve(&name.0).map(|tool| original_names(tool, provider)))
        })
    }

    fn definitions<'py>(&self, py: Python<'py>, provider: &str) -> PyResult<Bound<'py, PyAny>> {
        let provider: Provider = parsed(provider)?;
        let tools = self.0.tools().iter();
        plain(
            py,
            &inside(py, || {
                Ok(tools
                    .map(|tool| tool.definition_for(provider))
                    .collect::<Vec<_>>())
            })?,
        )
    }
}
