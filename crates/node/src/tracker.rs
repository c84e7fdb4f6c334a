//! The history. Times are POSIX timestamps, and lengths of time are seconds.

use std::path::PathBuf;

use napi::Result;
use napi_derive::napi;
use toolcue::{CoOccurrenceTracker, Forget};
use toolcue_binding::values::{duration, time};
use toolcue_binding::{Failure, history};
use toolcue_traces::Filter;

use crate::work::{Fallible, Reply, now, run, to_json};

#[napi]
pub struct Tracker {
    pub(crate) inner: CoOccurrenceTracker,
}

#[napi(object, object_to_js = false)]
pub struct TrackerOptions {
    pub requests: Option<String>,
    pub fsync: Option<bool>,
    pub lock_timeout: Option<f64>,
    pub window: Option<f64>,
    pub half_life: Option<f64>,
}

#[napi(object, object_to_js = false)]
pub struct FilterOptions {
    pub since: Option<f64>,
    pub until: Option<f64>,
    pub tools: Option<Vec<String>>,
    pub min_count: Option<i64>,
}

#[napi(object, object_to_js = false)]
pub struct ForgetOptions {
    pub session: Option<String>,
    pub tool: Option<String>,
    pub before: Option<f64>,
    pub older_than: Option<f64>,
    pub dry_run: Option<bool>,
}

#[napi]
pub fn open_tracker(
    background: bool,
    path: Option<String>,
    options: TrackerOptions,
) -> Result<Reply<Tracker>> {
    run(background, move || {
        let mut builder = CoOccurrenceTracker::builder().fsync(options.fsync.unwrap_or_default());
        if let Some(path) = path {
            builder = builder.path(path);
        }
        if let Some(requests) = options.requests {
            builder = builder.requests(requests.parse()?);
        }
        if let Some(timeout) = options.lock_timeout {
            builder = builder.lock_timeout(duration("lockTimeoutMs", timeout)?);
        }
        let span = |key, seconds: Option<f64>| seconds.map(|seconds| duration(key, seconds)).transpose();
        builder = builder.window(span("windowMs", options.window)?);
        builder = builder.half_life(span("halfLifeMs", options.half_life)?);
        Ok(Tracker {
            inner: builder.build()?,
        })
    })
}

impl FilterOptions {
    fn read(self) -> Fallible<Filter> {
        let filter = Filter::new()
            .since(self.since.map(|at| time("since", at)).transpose()?)
            .until(self.until.map(|at| time("until", at)).transpose()?)
            .min_count(self.min_count.map(|least| least as u64));
        let tools = self.tools.iter().flatten();
        Ok(tools.fold(filter, |filter, tool| filter.tool(tool)))
    }
}

impl Tracker {
    /// Runs `work` for a result that crosses as JSON.
    fn json<T: serde::Serialize>(
        &self,
        background: bool,
        work: impl FnOnce(&CoOccurrenceTracker) -> Fallible<T> + Send + 'static,
    ) -> Result<Reply<String>> {
        let tracker = self.inner.clone();
        run(background, move || to_json(&work(&tracker)?))
    }
}

#[napi]
impl Tracker {
    #[napi]
    pub fn path(&self) -> Option<String> {
        self.inner.path().map(|path| path.display().to_string())
    }

    #[napi]
    pub fn damage(&self) -> Result<Vec<String>> {
        now(|| Ok(self.inner.damage().iter().map(ToString::to_string).collect()))
    }

    #[napi]
    pub fn record(&self, background: bool, before: String, after: String) -> Result<Reply<()>> {
        let tracker = self.inner.clone();
        run(background, move || Ok(tracker.record(before, after)?))
    }

    #[napi]
    pub fn score(&self, before: String, after: String) -> Result<f64> {
        now(|| Ok(self.inner.score(before, after)))
    }

    #[napi]
    pub fn top_k(&self, before: String, k: i64) -> Result<String> {
        now(|| to_json(&self.inner.top_k(before, k as usize)))
    }

    #[napi]
    pub fn learn(&self, background: bool, items: Vec<(String, Option<String>)>) -> Result<Reply<String>> {
        self.json(background, |tracker| history::learn(tracker, items))
    }

    #[napi]
    pub fn learn_logs(&self, background: bool, paths: Vec<String>, strict: bool) -> Result<Reply<String>> {
        let paths: Vec<_> = paths.into_iter().map(PathBuf::from).collect();
        self.json(background, move |tracker| {
            history::learn_logs(tracker, &paths, strict)
        })
    }

    #[napi]
    pub fn export(&self, background: bool, format: String, filter: FilterOptions) -> Result<Reply<String>> {
        let tracker = self.inner.clone();
        run(background, move || {
            let mut text = Vec::new();
            toolcue_traces::export(&tracker, format.parse()?, &filter.read()?, &mut text)?;
            Ok(String::from_utf8_lossy(&text).into_owned())
        })
    }

    #[napi]
    pub fn chains(&self, background: bool, filter: FilterOptions, top: i64) -> Result<Reply<String>> {
        self.json(background, move |tracker| {
            Ok(toolcue_traces::mine_chains(
                tracker,
                &filter.read()?,
                top as usize,
            )?)
        })
    }

    #[napi]
    pub fn stats(&self, background: bool) -> Result<Reply<String>> {
        self.json(background, history::stats)
    }

    #[napi]
    pub fn verify(&self, background: bool) -> Result<Reply<String>> {
        self.json(background, |tracker| Ok(tracker.verify()?))
    }

    #[napi]
    pub fn rename(&self, background: bool, old: String, new: String) -> Result<Reply<String>> {
        self.json(background, |tracker| Ok(tracker.rename(old, new)?))
    }

    #[napi]
    pub fn forget(&self, background: bool, options: ForgetOptions) -> Result<Reply<String>> {
        self.json(background, move |tracker| {
            let what = match (options.session, options.tool, options.before, options.older_than) {
                (Some(session), None, None, None) => Forget::session(session),
                (None, Some(tool), None, None) => Forget::tool(tool),
                (None, None, Some(before), None) => Forget::before(time("before", before)?),
                (None, None, None, Some(age)) => Forget::older_than(duration("olderThanMs", age)?),
                _ => {
                    return Err(Failure::setting(
                        "name exactly one of session, tool, before and olderThanMs",
                    ));
                }
            };
            let what = what.dry_run(options.dry_run.unwrap_or_default());
            Ok(tracker.forget(&what)?)
        })
    }
}
