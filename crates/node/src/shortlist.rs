//! What a route returns. A JavaScript value is made only when it is asked for.

use napi::Result;
use napi_derive::napi;
use serde_json::json;
use toolcue::Hit;
use toolcue_binding::values::score;

use crate::work::{now, to_json};

#[napi]
pub struct Shortlist {
    inner: toolcue::Shortlist,
}

impl From<toolcue::Shortlist> for Shortlist {
    fn from(inner: toolcue::Shortlist) -> Self {
        Self { inner }
    }
}

#[napi]
impl Shortlist {
    #[napi]
    pub fn names(&self) -> Vec<&str> {
        self.inner.names()
    }

    #[napi]
    pub fn scores(&self) -> Vec<f64> {
        self.inner.hits().iter().map(|hit| score(hit.score())).collect()
    }

    /// Whatever else is cheap to tell, of the list and of each hit.
    #[napi]
    pub fn details(&self) -> Result<String> {
        let list = &self.inner;
        let hit = |hit: &Hit| {
            json!({
                "description": hit.tool().description(), "pinned": hit.pinned(), "tokens": hit.tokens(),
                "warning": hit.warning(),
            })
        };
        let near_miss = |miss: toolcue::NearMiss| json!({"name": miss.name, "reason": miss.reason});
        now(|| {
            to_json(&json!({
                "hits": list.hits().iter().map(hit).collect::<Vec<_>>(),
                "truncated": list.truncated(), "budget": list.budget(),
                "budgetArithmetic": list.budget_arithmetic(), "tokens": list.tokens(),
                "catalogTokens": list.catalog_tokens(),
                "nearMisses": list.near_misses().into_iter().map(near_miss).collect::<Vec<_>>(),
                "added": list.added().iter().map(Hit::name).collect::<Vec<_>>(),
                "evicted": list.evicted(), "sendsEverything": list.sends_everything(),
            }))
        })
    }

    #[napi]
    pub fn definitions(&self) -> Result<String> {
        now(|| to_json(&self.inner.definitions()))
    }

    #[napi]
    pub fn definition(&self, place: u32) -> Result<String> {
        now(|| to_json(&self.inner.hits()[place as usize].definition()))
    }

    #[napi]
    pub fn explanation(&self, place: u32) -> Result<String> {
        now(|| Ok(self.inner.hits()[place as usize].explanation().to_string()))
    }

    #[napi]
    pub fn verdict(&self) -> Result<&'static str> {
        now(|| Ok(self.inner.verdict().as_str()))
    }

    #[napi]
    pub fn deferred_tools(&self) -> Result<String> {
        now(|| to_json(&self.inner.deferred_tools()?))
    }

    #[napi]
    pub fn reveal(&self, call_id: Option<String>) -> Result<String> {
        now(|| to_json(&self.inner.reveal(call_id.as_deref())?))
    }

    #[napi]
    pub fn reply(&self, explain: bool) -> Result<String> {
        now(|| to_json(&self.inner.to_json(explain)))
    }
}
