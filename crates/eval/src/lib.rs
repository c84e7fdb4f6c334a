//! How good is it on these sessions?
//!
//! An [`Evaluation`] replays sessions step by step, asks each ranker for the next tool, and sums up in a
//! [`Report`]. It takes a gold [`Dataset`], or your own history.
//!
//! ```
//! use toolcue::{Catalog, Tool, Transcript, Turn};
//! use toolcue_eval::Evaluation;
//!
//! let catalog = Catalog::new([Tool::new("search", "Find mail"), Tool::new("summarize", "Shorten text")]);
//! let runs = vec![Transcript::new([Turn::new("find my mail").with_calls(["search", "summarize"])]); 30];
//! let report = Evaluation::new().on_history(&catalog, runs)?;
//! let hit_rate = |ranker| report.ranker(ranker).unwrap().hit_at_5.value;
//! assert!(hit_rate("auto") > 0.9 && hit_rate("0") == 0.5);
//! # Ok::<(), toolcue_eval::EvalError>(())
//! ```

mod dataset;
mod error;
mod evaluation;
mod history;
mod metrics;
mod ranker;
mod report;
mod tasks;
mod verdicts;

pub use dataset::Dataset;
pub use error::EvalError;
pub use evaluation::{DEFAULT_MODEL, Evaluation};
pub use report::{Calibration, CurvePoint, Estimate, Miss, Report, Scores, Shown, Slice, VerdictErrors};
pub use tasks::{Policy, TaskCosts, WholeTasks};
