//! What goes on the shortlist? A tool router for LLM agents.
//!
//! A [`Router`] holds a [`Catalog`] of tools and a history of calls. For each step it returns a
//! [`Shortlist`] within some [`Limits`], blending what the tools say with what agents did before. A
//! [`Session`] routes and records one conversation; [`Router::route`] needs only a [`Transcript`].
//!
//! For an agent, ask for a [working set](Limits::working_set): one list for the whole conversation, so
//! that the provider's prompt cache holds. The example ranks a single step.
//!
//! ```
//! use toolcue::{Catalog, Limits, Outcome, Router, Tool, Weight};
//!
//! let catalog = Catalog::new([
//!     Tool::new("search_emails", "Find messages in the inbox"),
//!     Tool::new("summarize_text", "Shorten a long text"),
//!     Tool::new("create_event", "Put a meeting in the calendar"),
//! ]);
//! let router = Router::builder(catalog).co_occurrence_weight(Weight::Auto).build()?;
//!
//! let monday = router.session();
//! monday.ask("catch me up on my inbox");
//! monday.record("search_emails", Outcome::Ok)?;
//! monday.record("summarize_text", Outcome::Ok)?;
//!
//! let tuesday = router.session();
//! tuesday.ask("catch me up on my inbox");
//! tuesday.record("search_emails", Outcome::Ok)?;
//! let shortlist = tuesday.route(&Limits::tools(1))?;
//! assert_eq!(shortlist.names(), ["summarize_text"]);
//! # Ok::<(), toolcue::Error>(())
//! ```

mod adapter;
mod embeddings;
mod engine;
mod error;
mod fork;
mod limits;
mod model;
#[cfg(feature = "pretrain")]
mod pretrain;
mod providers;
mod rank;
mod reports;
mod router;
mod session;
mod shortlist;
mod snapshot;
mod stats;
mod tenants;
#[cfg(test)]
mod tests;
mod wire;
mod working_set;

pub use adapter::Adapter;
pub use embeddings::{EmbedResult, Embedder};
pub use error::Error;
pub use limits::{Delivery, Limits, Prices, Settings, TaskBudget};
pub use model::layout::Part;
pub use model::signal::{Signal, SignalResult};
pub use providers::marks::CacheMarks;
pub use providers::{Api, Cache, Model, ModelRules, Usage};
pub use rank::Weight;
pub use reports::audit::{Audit, AuditRow, Tier};
pub use router::{Router, RouterBuilder};
/// Tool definitions and replies are values of this crate.
pub use serde_json;
pub use session::{
    Addition, CALL_TOOL, ChangeReason, LeftOut, SearchResult, Session, Step, StepInput, StepReport, real_call,
};
pub use shortlist::{Explanation, FollowCount, Hit, NearMiss, Shortlist, Verdict};
pub use tenants::{AdapterMode, AdapterOptions, OfferedTool, Scope, ScopeStore, ToolList};
pub use toolcue_bm25::MAX_QUERY_BYTES;
pub use toolcue_catalog::{Catalog, CatalogError, Notice, O200k, Provider, Source, TokenCounter, Tool};
pub use toolcue_cooccur::{
    Call, CoOccurrenceTracker, Damage, Entry, EventId, Forget, Forgotten, Importer, Learned, Link, Outcome,
    Pair, Placement, Recorder, RequestStorage, SessionKey, Stats, StoreError, TrackerBuilder, Transcript,
    Turn, Verification,
};
pub use wire::{Request, ToolCall};

/// A tool's position in the catalog.
type ToolId = u32;

/// Shared with the other toolcue crates. Not part of the stable interface.
#[doc(hidden)]
pub mod internal;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/rank-one-step.md")]
#[doc = include_str!("../../../docs/write-your-own-loop.md")]
struct Guides;
