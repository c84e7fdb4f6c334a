//! One HTML page about an agent's tool calls, which needs no network.
//!
//! A [`Report`] reads the real bills, the follows graph, the top chains and the hit rate of shortlists from a
//! tracker. Token costs and a learning curve need a catalog, so they are handed to it.
//!
//! ```
//! use toolcue_cooccur::CoOccurrenceTracker;
//! use toolcue_report::Report;
//!
//! let tracker = CoOccurrenceTracker::new();
//! tracker.record("search_emails", "summarize_text")?;
//! let page = Report::new().title("Mail agent").render(&tracker)?;
//! assert!(page.starts_with("<!DOCTYPE html>") && page.contains("summarize_text"));
//! # Ok::<(), toolcue_cooccur::StoreError>(())
//! ```

mod bills;
mod charts;
mod coverage;
mod details;
mod follows;
mod graph;
mod layout;
mod page;
mod tables;
mod text;
mod usage;
mod workflows;

use std::collections::BTreeSet;

use toolcue_catalog::internal::built_in_calls;
use toolcue_catalog::{Catalog, Tool};
use toolcue_cooccur::{CoOccurrenceTracker, StoreError};
use toolcue_traces::Filter;
use toolcue_traces::internal::{mine_patterns, scan_sessions, without_tools};

use crate::bills::Paid;
#[doc(hidden)]
pub use crate::bills::{Replay, ReplayedCosts};
use crate::coverage::Coverage;
use crate::usage::Usage;
use crate::workflows::MINED_CHAINS;

/// How many rows of a table are shown at first.
const TOP: usize = 10;

/// Sets up the page. The same history and settings always give the same bytes.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Report {
    title: Option<String>,
    shows_requests: bool,
    costs: Vec<Cost>,
    curves: Vec<Curve>,
    replay: Option<Replay>,
    /// How many calls were replayed and how many there are, if those differ.
    partly_replayed: Option<(u64, u64)>,
}

#[derive(Debug, Clone)]
struct Cost {
    tool: String,
    tokens: usize,
    session_share: f64,
}

#[derive(Debug, Clone)]
struct Curve {
    ranker: String,
    /// Calls learned, and the share of calls predicted.
    points: Vec<(u64, f64)>,
}

impl Report {
    /// A page with no request text, costs or learning curve.
    pub fn new() -> Self {
        Self::default()
    }

    /// The page's heading.
    pub fn title(mut self, title: impl Into<String>) -> Self {
        self.title = Some(title.into());
        self
    }

    /// Shows a few stored requests with each tool.
    pub fn requests(mut self, shown: bool) -> Self {
        self.shows_requests = shown;
        self
    }

    /// Adds a tool to the chart of cost against use. `session_share` runs from 0 to 1.
    #[doc(hidden)]
    pub fn cost(mut self, tool: impl Into<String>, tokens: usize, session_share: f64) -> Self {
        self.costs.push(Cost {
            tool: tool.into(),
            tokens,
            session_share,
        });
        self
    }

    /// Adds a ranker's learning curve: its hit rate in the first five, from 0 to 1, after each number of calls.
    #[doc(hidden)]
    pub fn curve(mut self, ranker: impl Into<String>, points: impl IntoIterator<Item = (u64, f64)>) -> Self {
        self.curves.push(Curve {
            ranker: ranker.into(),
            points: points.into_iter().collect(),
        });
        self
    }

    /// Adds what routing would save.
    #[doc(hidden)]
    pub fn replay(mut self, replay: Replay) -> Self {
        self.replay = Some(replay);
        self
    }

    /// Says that the saving and the curves come from only the newest of all calls.
    #[doc(hidden)]
    pub fn partly_replayed(mut self, newest: u64, all: u64) -> Self {
        self.partly_replayed = Some((newest, all));
        self
    }

    /// Reads the tracker's history and returns the page.
    ///
    /// # Errors
    ///
    /// If the store cannot be read.
    pub fn render(&self, tracker: &CoOccurrenceTracker) -> Result<String, StoreError> {
        toolcue_cooccur::internal::check_pairs_can_be_listed(tracker)?;
        let catalog: Catalog = self.costs.iter().map(|cost| Tool::new(&cost.tool, "")).collect();
        let (mut built_ins, mut follows) = (BTreeSet::new(), follows::Tally::default());
        scan_sessions(tracker, &Filter::new(), |session| {
            let names: BTreeSet<&str> = session.calls().map(|call| &*call.tool).collect();
            built_ins.extend(built_in_calls(names.iter().copied(), &catalog).map(str::to_owned));
            follows.add(&session);
        })?;
        let filter = without_tools(built_ins.clone());
        let usage = Usage::of(tracker, &filter, self.shows_requests)?;
        let page = page::Page {
            report: self,
            coverage: Coverage::of(&self.costs, &catalog, &usage),
            patterns: mine_patterns(tracker, &filter, MINED_CHAINS, usize::MAX)?,
            follows: follows.finish(tracker.export()),
            paid: Paid::of(tracker)?,
            store: tracker.path(),
            usage,
            built_ins,
        };
        Ok(page.render().into_string())
    }
}
