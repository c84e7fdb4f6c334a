//! One conversation.

use std::sync::Arc;

use napi::Result;
use napi::bindgen_prelude::ToNapiValue;
use napi_derive::napi;
use parking_lot::Mutex;
use toolcue::{Call, Entry, Outcome};
use toolcue_binding::routing::transcript;
use toolcue_traces::session_line;

use crate::router::Shared;
use crate::shortlist::Shortlist;
use crate::work::{Fallible, Reply, now, run};

#[napi]
pub struct Session {
    inner: Arc<Mutex<toolcue::Session>>,
    shared: Arc<Shared>,
}

impl Session {
    pub(crate) fn new(session: toolcue::Session, shared: Arc<Shared>) -> Self {
        Self {
            inner: Arc::new(Mutex::new(session)),
            shared,
        }
    }

    fn with<T: ToNapiValue + Send + 'static>(
        &self,
        background: bool,
        work: impl FnOnce(&mut toolcue::Session, &Shared) -> Fallible<T> + Send + 'static,
    ) -> Result<Reply<T>> {
        let (session, shared) = (Arc::clone(&self.inner), Arc::clone(&self.shared));
        run(background, move || work(&mut session.lock(), &shared))
    }
}

#[napi]
impl Session {
    #[napi]
    pub fn ask(&self, background: bool, request: String) -> Result<Reply<()>> {
        self.with(background, move |session, _| {
            session.ask(&request);
            Ok(())
        })
    }

    #[napi]
    pub fn resume(&self, background: bool, so_far: String, shown: Vec<String>) -> Result<Reply<()>> {
        self.with(background, move |session, _| {
            session.resume(&transcript(&so_far)?, &shown);
            Ok(())
        })
    }

    #[napi]
    pub fn route(&self, background: bool, limits: String) -> Result<Reply<Shortlist>> {
        self.with(background, move |session, shared| {
            Ok(session.route(&shared.limits(&limits)?)?.into())
        })
    }

    #[napi]
    pub fn search(&self, background: bool, query: String, limits: String) -> Result<Reply<Shortlist>> {
        self.with(background, move |session, shared| {
            Ok(session.search(&query, &shared.limits(&limits)?)?.into())
        })
    }

    #[napi]
    pub fn record(
        &self,
        background: bool,
        tool: String,
        failed: bool,
        together: bool,
        said: Option<String>,
        result: Option<String>,
    ) -> Result<Reply<()>> {
        let mut call = Call::new(tool, if failed { Outcome::Failed } else { Outcome::Ok });
        call.said = said.unwrap_or_default();
        call.result = result.unwrap_or_default();
        self.with(background, move |session, _| {
            Ok(session.record_call(if together { call.together() } else { call })?)
        })
    }

    #[napi]
    pub fn transcript(&self) -> Result<String> {
        now(|| {
            Ok(session_line(&Entry::Session(
                self.inner.lock().transcript().clone(),
            )))
        })
    }
}
