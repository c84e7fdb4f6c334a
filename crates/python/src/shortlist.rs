//! What a route returns. A Python object for a hit is made only when it is asked for.

use std::collections::HashSet;
use std::sync::Arc;

use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyIterator, PyList, PySlice, PyString};

use crate::gate::inside;
use crate::values::plain;

/// The tools for one step: `Hit`s to index or iterate over, pins first and then the best first.
///
/// A working set is in the order to send it in. `"name" in shortlist` looks for a tool.
#[pyclass(frozen, sequence, module = "toolcue")]
pub(crate) struct Shortlist(Arc<toolcue::Shortlist>);

/// One tool on a `Shortlist`.
#[pyclass(frozen, module = "toolcue")]
pub(crate) struct Hit {
    shortlist: Arc<toolcue::Shortlist>,
    place: usize,
}

impl From<toolcue::Shortlist> for Shortlist {
    fn from(shortlist: toolcue::Shortlist) -> Self {
        Self(Arc::new(shortlist))
    }
}

impl Shortlist {
    fn hit(&self, place: usize) -> Hit {
        Hit {
            shortlist: Arc::clone(&self.0),
            place,
        }
    }

    fn list<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        PyList::new(py, (0..self.__len__()).map(|place| self.hit(place)))
    }
}

#[pymethods]
impl Shortlist {
    fn __len__(&self) -> usize {
        self.0.hits().len()
    }

    fn __iter__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyIterator>> {
        self.list(py)?.try_iter()
    }

    fn __getitem__<'py>(&self, index: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        if index.is_instance_of::<PySlice>() {
            return self.list(index.py())?.as_any().get_item(index);
        }
        let (place, length) = (index.extract::<isize>()?, self.__len__() as isize);
        if !(-length..length).contains(&place) {
            return Err(PyIndexError::new_err("shortlist index out of range"));
        }
        Ok(Bound::new(index.py(), self.hit(place.rem_euclid(length) as usize))?.into_any())
    }

    fn __contains__(&self, tool: &Bound<'_, PyAny>) -> bool {
        let has = |name: &str| self.0.hits().iter().any(|hit| hit.name() == name);
        match tool.cast::<Hit>() {
            Ok(hit) => has(hit.get().name()),
            Err(_) => tool.extract::<&str>().is_ok_and(has),
        }
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        Ok(format!(
            "Shortlist({}, verdict='{}')",
            PyList::new(py, self.names())?.repr()?,
            self.verdict(py)?
        ))
    }

    /// The names of the hits.
    #[getter]
    fn names(&self) -> Vec<&str> {
        self.0.names()
    }

    /// What to send the model: each hit's definition in the shape of the route's `provider`.
    #[getter]
    fn definitions<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        plain(py, &self.0.definitions())
    }

    /// "good", "weak" if the catalog may well lack the right tool, or "none" if only pins are listed.
    #[getter]
    fn verdict(&self, py: Python<'_>) -> PyResult<&'static str> {
        inside(py, || Ok(self.0.verdict().as_str()))
    }

    /// Whether the request was too long, and its middle was cut.
    #[getter]
    fn truncated(&self) -> bool {
        self.0.truncated()
    }

    /// The token budget, if there is one.
    #[getter]
    fn budget(&self) -> Option<usize> {
        self.0.budget()
    }

    /// How a budget that fits the task came to that figure.
    #[getter]
    fn budget_arithmetic(&self) -> Option<String> {
        self.0.budget_arithmetic()
    }

    /// Under a budget, the tokens that the hits take.
    #[getter]
    fn tokens(&self) -> Option<usize> {
        self.0.tokens()
    }

    /// Under a budget, the tokens that all allowed tools would take.
    #[getter]
    fn catalog_tokens(&self) -> Option<usize> {
        self.0.catalog_tokens()
    }

    /// Under a budget, a floor or `distinct`, the best few tools that were left out, each with the reason.
    #[getter]
    fn near_misses<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let reasons = PyDict::new(py);
        self.0
            .near_misses()
            .into_iter()
            .try_for_each(|miss| reasons.set_item(miss.name, miss.reason))?;
        Ok(reasons)
    }

    /// Why the tool of this name is not listed: the filter or limit that cut it, or its score and the one that it
    /// needed. `None` if it is listed.
    fn why_not(&self, name: &str) -> Option<String> {
        self.0.why_not(name)
    }

    /// The hits that the previous working set lacked. For any other list, all of them.
    #[getter]
    fn added(&self) -> Vec<Hit> {
        let added: HashSet<_> = self.0.added().iter().map(toolcue::Hit::name).collect();
        (0..self.__len__())
            .map(|place| self.hit(place))
            .filter(|hit| added.contains(hit.name()))
            .collect()
    }

    /// Whether a tool of the previous working set has gone or moved.
    #[getter]
    fn evicted(&self) -> bool {
        self.0.evicted()
    }

    /// Whether a working set holds every allowed tool, since the catalog is too small to be worth routing.
    #[getter]
    fn sends_everything(&self) -> bool {
        self.0.sends_everything()
    }

    /// The request's `tools` for a conversation that starts with this list, and `reveal`s more later.
    ///
    /// The hits come as they are, then every other allowed tool with `defer_loading`. The route's
    /// `provider` must be "anthropic" or "openai-responses".
    fn deferred_tools<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        plain(py, &inside(py, || Ok(self.0.deferred_tools()?))?)
    }

    /// The item that reveals the added tools after `deferred_tools` hid them.
    ///
    /// `call_id` is that of the model's call to your search tool. Without one, OpenAI Responses gets
    /// an `additional_tools` item, and Anthropic a `system` message.
    #[pyo3(signature = (call_id = None))]
    fn reveal<'py>(&self, py: Python<'py>, call_id: Option<&str>) -> PyResult<Bound<'py, PyAny>> {
        plain(py, &inside(py, || Ok(self.0.reveal(call_id)?))?)
    }

    /// The reply that `toolcue route --json` prints. With `explain`, each tool has the parts of its score.
    #[pyo3(signature = (*, explain = false))]
    fn to_dict<'py>(&self, py: Python<'py>, explain: bool) -> PyResult<Bound<'py, PyAny>> {
        plain(py, &inside(py, || Ok(self.0.to_json(explain)))?)
    }
}

impl Hit {
    fn inner(&self) -> &toolcue::Hit {
        &self.shortlist.hits()[self.place]
    }
}

#[pymethods]
impl Hit {
    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        Ok(format!(
            "Hit({}, score={:.3})",
            PyString::new(py, self.name()).repr()?,
            self.score()
        ))
    }

    /// The tool's name in the catalog.
    #[getter]
    fn name(&self) -> &str {
        self.inner().name()
    }

    /// The tool's description.
    #[getter]
    fn description(&self) -> &str {
        self.inner().tool().description()
    }

    /// From 0 to 1. With the weight "auto", the probability that this tool is called next. In a working
    /// set, that the rest of the conversation uses it, or 0 on a step that kept the list without weighing it.
    #[getter]
    fn score(&self) -> f64 {
        // By way of text, since widening would give 0.7 as 0.699999988079071.
        format!("{:e}", self.inner().score()).parse().unwrap_or_default()
    }

    /// Whether a pin put it on the list.
    #[getter]
    fn pinned(&self) -> bool {
        self.inner().pinned()
    }

    /// Under a budget, the tokens that it takes.
    #[getter]
    fn tokens(&self) -> Option<usize> {
        self.inner().tokens()
    }

    /// Set if history is used and the tool keeps failing.
    #[getter]
    fn warning(&self) -> Option<String> {
        self.inner().warning()
    }

    /// Its definition in the shape of the route's `provider`.
    #[getter]
    fn definition<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        plain(py, &self.inner().definition())
    }

    /// Why it is on the list, in plain words.
    #[getter]
    fn explanation(&self, py: Python<'_>) -> PyResult<String> {
        inside(py, || Ok(self.inner().explanation().to_string()))
    }
}
