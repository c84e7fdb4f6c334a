//! What a route returns. A JavaScript value is made only when it is asked for, and as JSON, since one string
//! crosses faster than an array of them.

use napi::Result;
use napi::bindgen_prelude::External;
use napi_derive::napi;
use serde_json::json;
use toolcue::{Hit, NearMiss};

use crate::work::{now, to_json};

/// An opaque value, since an instance of a class takes about as long to make as a route.
pub type Shortlist = External<toolcue::Shortlist>;

#[napi]
pub fn shortlist_names(list: &Shortlist) -> Result<String> {
    now(|| to_json(&list.names()))
}

/// Each hit's name and score. As text, a score of 0.7 does not widen to 0.699999988079071.
#[napi]
pub fn shortlist_hits(list: &Shortlist) -> Result<String> {
    let hits = list.hits().iter().map(|hit| (hit.name(), hit.score()));
    now(|| to_json(&hits.collect::<Vec<_>>()))
}

/// Whatever else is cheap to tell, of the list and of each hit.
#[napi]
pub fn shortlist_details(list: &Shortlist) -> Result<String> {
    let hit = |hit: &Hit| {
        json!({
            "description": hit.tool().description(), "pinned": hit.pinned(), "tokens": hit.tokens(),
            "warning": hit.warning(),
        })
    };
    let near_miss = |miss: NearMiss| json!({"name": miss.name, "reason": miss.reason});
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
pub fn shortlist_definitions(list: &Shortlist) -> Result<String> {
    now(|| to_json(&list.definitions()))
}

#[napi]
pub fn shortlist_why_not(list: &Shortlist, name: String) -> Result<Option<String>> {
    now(|| Ok(list.why_not(&name)))
}

#[napi]
pub fn shortlist_verdict(list: &Shortlist) -> Result<&'static str> {
    now(|| Ok(list.verdict().as_str()))
}

#[napi]
pub fn shortlist_deferred_tools(list: &Shortlist) -> Result<String> {
    now(|| to_json(&list.deferred_tools()?))
}

#[napi]
pub fn shortlist_reveal(list: &Shortlist, call_id: Option<String>) -> Result<String> {
    now(|| to_json(&list.reveal(call_id.as_deref())?))
}

#[napi]
pub fn shortlist_reply(list: &Shortlist, explain: bool) -> Result<String> {
    now(|| to_json(&list.to_json(explain)))
}

#[napi]
pub fn hit_definition(list: &Shortlist, place: u32) -> Result<String> {
    now(|| to_json(&list.hits()[place as usize].definition()))
}

#[napi]
pub fn hit_explanation(list: &Shortlist, place: u32) -> Result<String> {
    now(|| Ok(list.hits()[place as usize].explanation().to_string()))
}
