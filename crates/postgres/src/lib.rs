//! How do agents on many hosts learn from each other?
//!
//! Each host routes from its own store and never waits on the network. A [`Fleet`] pushes that
//! store's new events to PostgreSQL and pulls those of the other hosts, once or as a [`SyncTask`].
//!
//! ```no_run
//! use std::time::Duration;
//!
//! use toolcue_cooccur::CoOccurrenceTracker;
//! use toolcue_postgres::Fleet;
//!
//! let tracker = CoOccurrenceTracker::open(".toolcue")?;
//! let fleet = Fleet::new("postgres://agent@db.example.com/tools?sslmode=verify-full")?.scope("support");
//! println!("{} new events", fleet.sync(&tracker)?.pulled);
//!
//! let task = fleet.spawn(tracker.clone(), Duration::from_secs(30));
//! tracker.record("search_emails", "summarize_text")?;
//! task.stop()?; // syncs one last time
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod address;
mod connect;
mod connection;
mod error;
mod fleet;
mod link;
mod scope;
mod settings;
mod task;
mod tls;

pub use error::SyncError;
pub use fleet::{Fleet, Synced};
pub use task::SyncTask;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/share-history.md")]
struct Guide;
