//! What does this text mean? Sentence embedding models for toolcue, run on the CPU in pure Rust.
//!
//! ```
//! use std::sync::Arc;
//! use toolcue::{Catalog, Limits, Router, Tool, Transcript, Turn, Weight};
//!
//! let catalog = Catalog::new([
//!     Tool::new("get_forecast", "The weather for a town and a day"),
//!     Tool::new("book_desk", "Reserves a desk in the office"),
//! ]);
//! let router = Router::builder(catalog)
//!     .co_occurrence_weight(Weight::Auto)
//!     .embeddings(Arc::new(toolcue_embed::Model::load("english")?))
//!     .build()?;
//! let asked = Transcript::new([Turn::new("do I need an umbrella?")]);
//! assert_eq!(router.route(&asked, &Limits::tools(1))?.names(), ["get_forecast"]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod bert;
mod cache;
mod digest;
mod error;
mod files;
mod hub;
mod linear;
mod model;
mod pipeline;
mod threads;
mod weights;

pub use error::ModelError;
pub use model::Model;
