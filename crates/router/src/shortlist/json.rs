//! A shortlist as the JSON reply that the command line prints.

use serde_json::{Value, json};

use crate::{Hit, Shortlist};

impl Shortlist {
    /// `{"match": "good", "tools": [{"name": "a", "score": 0.9}]}`, with more fields where they apply.
    /// With `explain`, each tool also says why it is there.
    pub fn to_json(&self, explain: bool) -> Value {
        let tools: Vec<_> = self.hits().iter().map(|hit| hit_json(hit, explain)).collect();
        let near_misses = self
            .near_misses()
            .into_iter()
            .map(|miss| json!({"name": miss.name, "reason": miss.reason}));
        without_nulls(json!({
            "match": self.verdict().as_str(),
            "tools": tools,
            "tokens": self.tokens(),
            "budget": self.budget(),
            "budget_arithmetic": self.budget_arithmetic(),
            "catalog_tokens": self.catalog_tokens(),
            "near_misses": Some(near_misses.collect::<Vec<_>>()).filter(|misses| !misses.is_empty()),
            "working_set": self.evidence.is_working_set().then(|| self.working_set_json()),
            "truncated": self.truncated().then_some(true),
        }))
    }

    fn working_set_json(&self) -> Value {
        json!({
            "added": self.added().iter().map(Hit::name).collect::<Vec<_>>(),
            "evicted": self.evicted(),
            "sends_everything": self.sends_everything(),
        })
    }
}

fn hit_json(hit: &Hit, explain: bool) -> Value {
    let explanation = explain.then(|| hit.explanation()).map(|why| {
        let follows = why
            .follows
            .iter()
            .map(|by| json!({"after": by.after, "count": number(by.count), "total": number(by.total)}));
        let parts = why
            .parts
            .iter()
            .map(|part| json!({"signal": part.signal, "value": number(part.value), "reason": part.reason}));
        json!({
            "summary": why.to_string(),
            "words": why.words,
            "follows": follows.collect::<Vec<_>>(),
            "parts": parts.collect::<Vec<_>>(),
        })
    });
    without_nulls(json!({
        "name": hit.name(),
        "score": number(hit.score()),
        "pinned": hit.pinned().then_some(true),
        "tokens": hit.tokens(),
        "warning": hit.warning(),
        "explanation": explanation,
    }))
}

/// By way of text, since widening would print 0.7 as 0.699999988079071.
fn number(value: f32) -> f64 {
    format!("{value:e}").parse().unwrap_or_default()
}

fn without_nulls(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    object
}
