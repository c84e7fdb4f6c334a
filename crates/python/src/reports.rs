//! History on its way out: exports, chains and the HTML page.

use pyo3::prelude::*;
use toolcue_report::Report;

use crate::gate::inside;
use crate::tracker::Tracker;
use crate::values::{Names, count, parsed, plain, time};

#[pyclass(frozen, module = "toolcue._native")]
pub(crate) struct Filter(toolcue_traces::Filter);

#[pymethods]
impl Filter {
    #[new]
    fn new(
        since: Option<f64>,
        until: Option<f64>,
        tools: Names,
        min_count: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<Self> {
        let min_count = min_count.map(|least| count("min_count", least)).transpose()?;
        let filter = toolcue_traces::Filter::new()
            .since(since.map(|at| time("since", at)).transpose()?)
            .until(until.map(|at| time("until", at)).transpose()?)
            .min_count(min_count.map(|least| least as u64));
        Ok(Self(
            tools.0.iter().fold(filter, |filter, tool| filter.tool(tool)),
        ))
    }
}

#[pyfunction]
pub(crate) fn export(py: Python<'_>, tracker: &Tracker, format: &str, filter: &Filter) -> PyResult<String> {
    inside(py, || {
        let mut text = Vec::new();
        toolcue_traces::export(&tracker.0, parsed(format)?, &filter.0, &mut text)?;
        Ok(String::from_utf8_lossy(&text).into_owned())
    })
}

#[pyfunction]
pub(crate) fn chains<'py>(
    py: Python<'py>,
    tracker: &Tracker,
    filter: &Filter,
    top: &Bound<'_, PyAny>,
) -> PyResult<Bound<'py, PyAny>> {
    let top = count("top", top)?;
    plain(
        py,
        &inside(py, || {
            Ok(toolcue_traces::mine_chains(&tracker.0, &filter.0, top)?)
        })?,
    )
}

#[pyfunction]
pub(crate) fn report(
    py: Python<'_>,
    tracker: &Tracker,
    title: Option<String>,
    requests: bool,
    costs: Vec<(String, usize, f64)>,
) -> PyResult<String> {
    let mut page = Report::new().requests(requests);
    if let Some(title) = title {
        page = page.title(title);
    }
    for (tool, tokens, share) in costs {
        page = page.cost(tool, tokens, share);
    }
    inside(py, || Ok(page.render(&tracker.0)?))
}
