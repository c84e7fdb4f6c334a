//! The router.

use std::sync::Arc;

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};
use toolcue::Transcript;
use toolcue_binding::routing;

use crate::callbacks::{Evidence, PythonCounter, PythonSignal};
use crate::catalog::Catalog;
use crate::failure::Failure;
use crate::gate::{inside, inside_on_all_cores};
use crate::limits::{Settings, typed};
use crate::session::Session;
use crate::shortlist::Shortlist;
use crate::tracker::Tracker;
use crate::values::{Names, Text, count, parsed, plain};

type Keywords<'py> = Bound<'py, PyDict>;

#[pyclass(frozen, module = "toolcue._native")]
pub(crate) struct Router {
    pub(crate) inner: toolcue::Router,
    pub(crate) settings: Arc<Settings>,
}

/// Reads a session so far: a JSON object is a session line, and an array is a list of messages.
pub(crate) fn transcript(json: &Text) -> Result<Transcript, Failure> {
    Ok(routing::transcript(&json.0)?)
}

/// Removes a keyword that is no limit, and returns its names.
fn take_names(keywords: &Keywords<'_>, key: &Bound<'_, PyString>) -> PyResult<Vec<String>> {
    let Some(names) = keywords.get_item(key)? else {
        return Ok(Vec::new());
    };
    keywords.del_item(key)?;
    Ok(typed::<Option<Names>>(key.to_str()?, "a list of names", &names)?
        .map_or_else(Vec::new, |names| names.0))
}

#[pymethods]
impl Router {
    #[new]
    fn new(
        py: Python<'_>,
        catalog: &Catalog,
        tracker: &Tracker,
        weight: &str,
        settings: &Settings,
        evidence: Evidence<'_>,
        counter: Option<Py<PyAny>>,
    ) -> PyResult<Self> {
        let (signals, embeddings) = evidence;
        let embedder = embeddings.map(|embeddings| Arc::clone(&embeddings.get().0));
        inside(py, || {
            let mut builder = toolcue::Router::builder(settings.annotate(catalog.0.clone()))
                .tracker(tracker.0.clone())
                .co_occurrence_weight(parsed(weight)?);
            for (name, function) in signals {
                builder = builder.signal(PythonSignal { name, function });
            }
            if let Some(embedder) = embedder {
                builder = builder.embeddings(embedder);
            }
            if let Some(counter) = counter {
                builder = builder.token_counter(PythonCounter(counter));
            }
            Ok(Self {
                inner: builder.build()?,
                settings: Arc::new(settings.clone()),
            })
        })
    }

    /// `request` is the words of a request, or with `is_json` a whole session so far.
    fn route(
        &self,
        py: Python<'_>,
        request: Text,
        is_json: bool,
        after: Names,
        limits: &Keywords<'_>,
    ) -> PyResult<Shortlist> {
        let shown = take_names(limits, intern!(py, "shown"))?;
        let found = take_names(limits, intern!(py, "found"))?;
        let limits = self.settings.limits_for(&self.inner, None, limits)?;
        inside(py, || {
            let so_far = routing::so_far(request.0, is_json, after.0)?;
            Ok(self.inner.route_from(&so_far, &limits, &shown, &found)?.into())
        })
    }

    fn route_batch(
        &self,
        py: Python<'_>,
        requests: Vec<(Text, bool)>,
        limits: &Keywords<'_>,
    ) -> PyResult<Vec<Shortlist>> {
        let limits = self.settings.limits_for(&self.inner, None, limits)?;
        let read = |(request, is_json): (Text, bool)| routing::so_far(request.0, is_json, Vec::new());
        inside_on_all_cores(py, || {
            let transcripts = requests.into_iter().map(read).collect::<Result<Vec<_>, _>>()?;
            self.inner
                .route_batch(&transcripts, &limits)
                .into_iter()
                .map(|reply| Ok(reply?.into()))
                .collect()
        })
    }

    fn session(&self, py: Python<'_>, name: Option<Text>) -> PyResult<Session> {
        inside(py, || {
            let inner = match name {
                Some(name) => self.inner.session_named(&name.0),
                None => self.inner.session(),
            };
            Ok(Session {
                inner,
                adapter: None,
                router: self.inner.clone(),
                settings: Arc::clone(&self.settings),
            })
        })
    }

    fn catalog(&self, py: Python<'_>) -> PyResult<Catalog> {
        inside(py, || Ok(Catalog(self.inner.catalog())))
    }

    fn set_catalog(&self, py: Python<'_>, catalog: &Catalog) -> PyResult<()> {
        inside(py, || {
            self.inner.set_catalog(self.settings.annotate(catalog.0.clone()));
            Ok(())
        })
    }

    fn insert(&self, py: Python<'_>, definition: Text) -> PyResult<bool> {
        let annotate = |catalog| self.settings.annotate(catalog);
        inside(py, || Ok(routing::insert(&self.inner, &definition.0, annotate)?))
    }

    fn remove(&self, py: Python<'_>, name: Text) -> PyResult<bool> {
        inside(py, || Ok(self.inner.remove(&name.0).is_some()))
    }

    fn allows(&self, py: Python<'_>, name: Text, limits: &Keywords<'_>) -> PyResult<bool> {
        let limits = self.settings.limits_for(&self.inner, None, limits)?;
        inside(py, || Ok(self.inner.allows(&name.0, &limits)?))
    }

    fn suggest(&self, py: Python<'_>, name: Text, limits: &Keywords<'_>) -> PyResult<Vec<String>> {
        let limits = self.settings.limits_for(&self.inner, None, limits)?;
        inside(py, || Ok(self.inner.suggest(&name.0, &limits)?))
    }

    fn refit(&self, py: Python<'_>) -> PyResult<()> {
        inside(py, || {
            self.inner.refit();
            Ok(())
        })
    }

    fn take_embeddings_warning(&self, py: Python<'_>) -> PyResult<Option<String>> {
        inside(py, || Ok(toolcue::internal::take_embeddings_warning(&self.inner)))
    }

    fn fit_warning(&self, py: Python<'_>) -> PyResult<Option<String>> {
        inside(py, || Ok(self.inner.fit_warning()))
    }

    fn digest(
        &self,
        py: Python<'_>,
        max_chars: &Bound<'_, PyAny>,
        limits: &Keywords<'_>,
    ) -> PyResult<String> {
        let (max_chars, limits) = (
            count("max_chars", max_chars)?,
            self.settings.limits_for(&self.inner, None, limits)?,
        );
        inside(py, || Ok(self.inner.digest(max_chars, &limits)?))
    }

    fn audit<'py>(&self, py: Python<'py>, limits: &Keywords<'_>) -> PyResult<Bound<'py, PyAny>> {
        let limits = self.settings.limits_for(&self.inner, None, limits)?;
        plain(py, &inside(py, || Ok(self.inner.audit(&limits)?))?)
    }

    fn deferred_tools<'py>(&self, py: Python<'py>, limits: &Keywords<'_>) -> PyResult<Bound<'py, PyAny>> {
        let limits = self.settings.limits_for(&self.inner, None, limits)?;
        plain(py, &inside(py, || Ok(self.inner.deferred_tools(&limits)?))?)
    }

    /// The mean seconds of a route in Rust alone, which `benches/binding.py` takes from those in Python.
    fn seconds_per_route(&self, py: Python<'_>, requests: Names, limits: &Keywords<'_>) -> PyResult<f64> {
        let limits = self.settings.limits_for(&self.inner, None, limits)?;
        inside(py, || {
            Ok(routing::seconds_per_route(&self.inner, &requests.0, &limits)?)
        })
    }
}
