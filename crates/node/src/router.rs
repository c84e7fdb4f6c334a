//! The router.

use std::sync::{Arc, LazyLock};

use napi::Result;
use napi::bindgen_prelude::ToNapiValue;
use napi_derive::napi;
use parking_lot::Mutex;
use toolcue::internal::{filter_warnings, has_filters, take_embeddings_warning};
use toolcue::{CoOccurrenceTracker, Embedder, Limits, Settings};
use toolcue_binding::{Failure, routing};

use crate::catalog::Catalog;
use crate::limits::read_limits;
use crate::session::Session;
use crate::shortlist::Shortlist;
use crate::tracker::Tracker;
use crate::work::{Fallible, Lazy, Reply, lazy, now, run, to_json};

#[napi]
pub struct Router {
    pub(crate) shared: Arc<Shared>,
}

/// What a router's sessions and its work in the background hold on to.
pub(crate) struct Shared {
    pub(crate) router: Lazy<toolcue::Router>,
    pub(crate) settings: Option<Settings>,
    /// For the JavaScript side to take after each call.
    warnings: Mutex<Vec<String>>,
}

impl Shared {
    /// The limits for one call. A filter that matches none of the router's tools gets a warning.
    pub(crate) fn limits(&self, json: &str) -> Fallible<Limits> {
        self.limits_over(None, json)
    }

    pub(crate) fn limits_over(&self, base: Option<Limits>, json: &str) -> Fallible<Limits> {
        let limits = read_limits(json, base, self.settings.as_ref())?;
        if has_filters(&limits) {
            let warnings = filter_warnings(&self.router, &limits);
            self.warnings.lock().extend(warnings);
        }
        Ok(limits)
    }

    pub(crate) fn annotate(&self, catalog: toolcue::Catalog) -> toolcue::Catalog {
        annotate(self.settings.as_ref(), catalog)
    }
}

fn annotate(settings: Option<&Settings>, catalog: toolcue::Catalog) -> toolcue::Catalog {
    match settings {
        Some(settings) => settings.annotate(catalog),
        None => catalog,
    }
}

#[cfg(feature = "embeddings")]
fn load_model(name: &str) -> Fallible<Arc<dyn Embedder>> {
    match toolcue_embed::Model::load(name) {
        Ok(model) => Ok(Arc::new(model)),
        Err(error) => Err(Failure::setting(format!("embeddings: {error}"))),
    }
}

#[cfg(not(feature = "embeddings"))]
fn load_model(_: &str) -> Fallible<Arc<dyn Embedder>> {
    Err(Failure::setting(
        "this build lacks the cargo feature `embeddings`",
    ))
}

#[napi]
pub fn open_router(
    background: bool,
    catalog: &Catalog,
    tracker: &Tracker,
    weight: String,
    settings: Option<String>,
    embeddings: Option<String>,
) -> Result<Reply<Router>> {
    let (catalog, tracker) = (catalog.inner.clone(), tracker.inner.clone());
    run(background, move || {
        let settings = settings.map(Settings::from_path).transpose()?;
        let (catalog, weight) = (annotate(settings.as_ref(), catalog), weight.parse()?);
        let model = embeddings.as_deref().map(load_model).transpose()?;
        let would_block = model.is_some() && !background;
        let build = move |tracker| {
            let mut builder = toolcue::Router::builder(catalog.clone())
                .tracker(tracker)
                .co_occurrence_weight(weight);
            if let Some(model) = &model {
                builder = builder.embeddings(Arc::clone(model));
            }
            builder.build()
        };
        let router = if would_block {
            // Embedding a history can take minutes. A router without one meets the same errors, and at once.
            let without_history = build(CoOccurrenceTracker::new())?;
            lazy(move || build(tracker).unwrap_or(without_history))
        } else {
            let built = build(tracker)?;
            let router = lazy(|| built);
            LazyLock::force(&router);
            router
        };
        let shared = Shared {
            router,
            settings,
            warnings: Mutex::default(),
        };
        Ok(Router {
            shared: Arc::new(shared),
        })
    })
}

impl Router {
    fn with<T: ToNapiValue + Send + 'static>(
        &self,
        background: bool,
        work: impl FnOnce(&toolcue::Router, &Shared) -> Fallible<T> + Send + 'static,
    ) -> Result<Reply<T>> {
        let shared = Arc::clone(&self.shared);
        run(background, move || work(&shared.router, &shared))
    }
}

#[napi]
impl Router {
    /// `request` is the words of a request, or with `is_json` a whole session so far.
    #[napi]
    pub fn route(
        &self,
        background: bool,
        request: String,
        is_json: bool,
        limits: String,
        after: Option<Vec<String>>,
        shown: Option<Vec<String>>,
        found: Option<Vec<String>>,
    ) -> Result<Reply<Shortlist>> {
        self.with(background, move |router, shared| {
            let so_far = routing::so_far(request, is_json, after.unwrap_or_default())?;
            let (shown, found) = (shown.unwrap_or_default(), found.unwrap_or_default());
            Ok(router
                .route_from(&so_far, &shared.limits(&limits)?, &shown, &found)?
                .into())
        })
    }

    #[napi]
    pub fn route_batch(
        &self,
        background: bool,
        requests: Vec<(String, bool)>,
        limits: String,
    ) -> Result<Reply<Vec<Shortlist>>> {
        self.with(background, move |router, shared| {
            let read = |(request, is_json)| routing::so_far(request, is_json, Vec::new());
            let transcripts: Fallible<Vec<_>> = requests.into_iter().map(read).collect();
            let replies = router.route_batch(&transcripts?, &shared.limits(&limits)?);
            replies.into_iter().map(|reply| Ok(reply?.into())).collect()
        })
    }

    #[napi]
    pub fn take_warnings(&self) -> Option<Vec<String>> {
        let mut warnings = std::mem::take(&mut *self.shared.warnings.lock());
        warnings.extend(LazyLock::get(&self.shared.router).and_then(take_embeddings_warning));
        Some(warnings).filter(|warnings| !warnings.is_empty())
    }

    #[napi]
    pub fn session(&self, name: Option<String>) -> Session {
        let router = Arc::clone(&self.shared.router);
        let open = move || match name {
            Some(name) => router.session_named(&name),
            None => router.session(),
        };
        Session::new(open, Arc::clone(&self.shared), false)
    }

    #[napi]
    pub fn catalog(&self) -> Catalog {
        self.shared.router.catalog().into()
    }

    #[napi]
    pub fn set_catalog(&self, background: bool, catalog: &Catalog) -> Result<Reply<()>> {
        let catalog = catalog.inner.clone();
        self.with(background, |router, shared| {
            router.set_catalog(shared.annotate(catalog));
            Ok(())
        })
    }

    #[napi]
    pub fn insert(&self, background: bool, definition: String) -> Result<Reply<bool>> {
        self.with(background, move |router, shared| {
            routing::insert(router, &definition, |catalog| shared.annotate(catalog))
        })
    }

    #[napi]
    pub fn remove(&self, background: bool, name: String) -> Result<Reply<bool>> {
        self.with(background, move |router, _| Ok(router.remove(&name).is_some()))
    }

    #[napi]
    pub fn allows(&self, name: String, limits: String) -> Result<bool> {
        now(|| Ok(self.shared.router.allows(&name, &self.shared.limits(&limits)?)?))
    }

    #[napi]
    pub fn suggest(&self, name: String, limits: String) -> Result<Vec<String>> {
        now(|| Ok(self.shared.router.suggest(&name, &self.shared.limits(&limits)?)?))
    }

    #[napi]
    pub fn refit(&self, background: bool) -> Result<Reply<()>> {
        self.with(background, |router, _| {
            router.refit();
            Ok(())
        })
    }

    #[napi]
    pub fn digest(&self, background: bool, max_chars: i64, limits: String) -> Result<Reply<String>> {
        self.with(background, move |router, shared| {
            Ok(router.digest(max_chars as usize, &shared.limits(&limits)?)?)
        })
    }

    #[napi]
    pub fn audit(&self, background: bool, limits: String) -> Result<Reply<String>> {
        self.with(background, move |router, shared| {
            to_json(&router.audit(&shared.limits(&limits)?)?)
        })
    }

    #[napi]
    pub fn deferred_tools(&self, limits: String) -> Result<String> {
        now(|| to_json(&self.shared.router.deferred_tools(&self.shared.limits(&limits)?)?))
    }

    #[napi]
    pub fn seconds_per_route(&self, requests: Vec<String>, limits: String) -> Result<f64> {
        now(|| routing::seconds_per_route(&self.shared.router, &requests, &self.shared.limits(&limits)?))
    }
}
