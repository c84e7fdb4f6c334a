//! One conversation.

use std::sync::Arc;

use napi::Result;
use napi::bindgen_prelude::ToNapiValue;
use napi_derive::napi;
use toolcue::{Call, Entry, Limits, Outcome};
use toolcue_binding::provider;
use toolcue_binding::routing::{Input, transcript};
use toolcue_traces::session_line;

use crate::adapter::{OfferedTool, ToolList};
use crate::router::Shared;
use crate::shortlist::Shortlist;
use crate::work::{Fallible, Lazy, Reply, lazy, now, run};

#[napi]
pub struct Session {
    inner: Lazy<toolcue::Session>,
    shared: Arc<Shared>,
    is_of_adapter: bool,
}

impl Session {
    pub(crate) fn new(
        open: impl FnOnce() -> toolcue::Session + Send + 'static,
        shared: Arc<Shared>,
        is_of_adapter: bool,
    ) -> Self {
        Self {
            inner: lazy(open),
            shared,
            is_of_adapter,
        }
    }

    /// `limits` is JSON, which is laid over the session's own.
    fn with<T: ToNapiValue + Send + 'static>(
        &self,
        background: bool,
        limits: Option<String>,
        work: impl FnOnce(&toolcue::Session, &Limits) -> Fallible<T> + Send + 'static,
    ) -> Result<Reply<T>> {
        let (session, shared, is_of_adapter) = (
            Arc::clone(&self.inner),
            Arc::clone(&self.shared),
            self.is_of_adapter,
        );
        run(background, move || {
            let own = is_of_adapter.then(|| session.limits());
            work(
                &session,
                &shared.limits_over(own, limits.as_deref().unwrap_or("{}"))?,
            )
        })
    }
}

#[napi]
impl Session {
    #[napi]
    pub fn ask(&self, background: bool, request: String) -> Result<Reply<()>> {
        self.with(background, None, move |session, _| {
            session.ask(&request);
            Ok(())
        })
    }

    #[napi]
    pub fn route(&self, background: bool, limits: String) -> Result<Reply<Shortlist>> {
        self.with(background, Some(limits), |session, limits| {
            Ok(session.route(limits)?.into())
        })
    }

    #[napi]
    pub fn step(
        &self,
        background: bool,
        input: String,
        tools: Option<&ToolList>,
        limits: Option<String>,
    ) -> Result<Reply<String>> {
        let tools = tools.map(|tools| Arc::clone(&tools.inner));
        self.with(background, limits, move |session, limits| {
            Input::read(&input)?.step(session, tools.as_ref().map(|tools| &***tools), limits)
        })
    }

    #[napi]
    pub fn request(
        &self,
        background: bool,
        api: String,
        body: String,
        saved: Option<String>,
    ) -> Result<Reply<String>> {
        self.with(background, None, move |session, limits| {
            provider::request(session, &api, &body, saved.as_deref(), limits)
        })
    }

    #[napi]
    pub fn reply(&self, background: bool, reply: String) -> Result<Reply<String>> {
        self.with(background, None, move |session, limits| {
            provider::reply(session, &reply, limits)
        })
    }

    #[napi]
    pub fn record_usage(&self, background: bool, usage: String) -> Result<Reply<()>> {
        self.with(background, None, move |session, _| {
            provider::record_usage(session, &usage)
        })
    }

    #[napi]
    pub fn search(&self, background: bool, query: String, limits: Option<String>) -> Result<Reply<String>> {
        self.with(background, limits, move |session, limits| {
            Ok(session.answer_search(&query, limits)?)
        })
    }

    #[napi]
    pub fn refusal(
        &self,
        background: bool,
        name: String,
        limits: Option<String>,
    ) -> Result<Reply<Option<String>>> {
        self.with(background, limits, move |session, limits| {
            Ok(session.refusal(&name, limits)?)
        })
    }

    #[napi]
    pub fn why_not(
        &self,
        background: bool,
        name: String,
        limits: Option<String>,
    ) -> Result<Reply<Option<String>>> {
        self.with(background, limits, move |session, limits| {
            Ok(session.why_not(&name, limits)?)
        })
    }

    #[napi]
    pub fn answer_unlisted(&self, background: bool, name: String) -> Result<Reply<String>> {
        self.with(background, None, move |session, limits| {
            Ok(session.answer_unlisted(&name, limits)?)
        })
    }

    #[napi]
    pub fn record(
        &self,
        background: bool,
        tool: String,
        failed: bool,
        together: Option<bool>,
        said: Option<String>,
        result: Option<String>,
    ) -> Result<Reply<()>> {
        let mut call = Call::new(tool, if failed { Outcome::Failed } else { Outcome::Ok });
        call.said = said.unwrap_or_default();
        call.result = result.unwrap_or_default();
        let call = if together == Some(true) {
            call.together()
        } else {
            call
        };
        self.with(background, None, |session, _| Ok(session.record_call(call)?))
    }

    #[napi]
    pub fn resume(&self, background: bool, so_far: String, shown: Vec<String>) -> Result<Reply<()>> {
        self.with(background, None, move |session, _| {
            session.resume(&transcript(&so_far)?, &shown);
            Ok(())
        })
    }

    #[napi]
    pub fn resume_calls(
        &self,
        background: bool,
        input: String,
        tools: Option<&ToolList>,
    ) -> Result<Reply<()>> {
        let tools = tools.map(|tools| Arc::clone(&tools.inner));
        self.with(background, None, move |session, limits| {
            let tools = tools.as_ref().map(|tools| &***tools);
            Ok(session.resume_calls(Input::read(&input)?.with(tools), limits)?)
        })
    }

    #[napi]
    pub fn is_at(&self, background: bool, state: Option<String>) -> Result<Reply<bool>> {
        self.with(background, None, move |session, _| {
            Ok(session.is_at(state.as_deref()))
        })
    }

    #[napi]
    pub fn state(&self) -> Option<String> {
        self.inner.state()
    }

    #[napi]
    pub fn offer(&self, background: bool, tools: &ToolList) -> Result<Reply<Vec<String>>> {
        let tools = Arc::clone(&tools.inner);
        self.with(background, None, move |session, _| Ok(session.offer(&tools)?))
    }

    #[napi]
    pub fn passes_filters(
        &self,
        background: bool,
        name: String,
        tool: Option<&OfferedTool>,
    ) -> Result<Reply<bool>> {
        let tool = tool.map(|tool| tool.inner.clone());
        self.with(background, None, move |session, _| {
            Ok(session.passes_filters(&name, tool.as_ref())?)
        })
    }

    #[napi]
    pub fn rank(&self, background: bool, tools: &ToolList, query: String) -> Result<Reply<Vec<String>>> {
        let tools = Arc::clone(&tools.inner);
        self.with(background, None, move |session, limits| {
            session.offer(&tools)?;
            Ok(session
                .rank(&query, Vec::new(), limits)?
                .names()
                .into_iter()
                .map(str::to_owned)
                .collect())
        })
    }

    #[napi]
    pub fn transcript(&self) -> Result<String> {
        now(|| Ok(session_line(&Entry::Session(self.inner.transcript()))))
    }
}

#[napi]
pub fn cache_marks(own: String) -> Result<String> {
    now(|| provider::cache_marks(&own))
}

/// The name, and the arguments as JSON.
#[napi]
pub fn real_call(given: String) -> Option<Vec<String>> {
    provider::real_call(&given).map(|(name, arguments)| vec![name, arguments])
}
