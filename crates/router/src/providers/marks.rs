//! Where to mark a prompt for a provider that caches only what is marked.

use serde::Serialize;
use serde_json::{Value, json};

/// Anthropic refuses a request with more.
const MAX_MARKS: usize = 4;

/// The `cache_control` values that toolcue adds to a request, beside the application's own.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct CacheMarks {
    /// For the tool that [`Step::mark_after`](crate::Step::mark_after) names, unless it has one. Conversations then share the cache of their tools.
    pub tools: Option<Value>,
    /// For the request as a whole, unless it has one. A conversation then reads what its last request wrote.
    pub end: Option<Value>,
}

impl CacheMarks {
    /// `own` are all of the application's marks. The end of a prompt gains most, so it gets the first free place.
    pub fn beside(own: &[Value]) -> Self {
        // A mark that lasts an hour may not come after a shorter one, and two on one block must agree.
        let is_long = |mark: &Value| mark["ttl"] == "1h";
        let mark = |is_long| {
            if is_long {
                json!({"type": "ephemeral", "ttl": "1h"})
            } else {
                json!({"type": "ephemeral"})
            }
        };
        Self {
            end: (own.len() < MAX_MARKS).then(|| mark(!own.is_empty() && own.iter().all(is_long))),
            tools: (own.len() + 1 < MAX_MARKS).then(|| mark(own.iter().any(is_long))),
        }
    }
}
