//! Which tools match these words? BM25F over names, descriptions and parameters.
//!
//! tantivy analyses and indexes the tools. Its postings are then compiled into flat arrays of
//! precomputed impacts, so that a search is a few additions per matching tool.
//!
//! ```
//! use toolcue_bm25::Index;
//! use toolcue_catalog::{Catalog, Tool};
//!
//! let index = Index::new(Catalog::new([Tool::new("listSSHKeys", "Show the keys on a host")]));
//! index.insert(Tool::new("cancel_delivery", "Stop a parcel"));
//! assert_eq!(index.search("cancelling deliveries", 5)[0].tool().name(), "cancel_delivery");
//! ```

mod covered;
mod disclaimers;
#[doc(hidden)]
mod doc_stats;
mod expansions;
#[doc(hidden)]
mod impacts;
mod index;
mod lexicon;
mod named;
#[doc(hidden)]
mod query;
mod scoring;
mod segment;
mod select;
mod servers;
mod simd;
#[doc(hidden)]
mod snapshot;
mod stem;
mod thesaurus;
mod tokenizer;
mod typos;
mod wordlists;

#[cfg(test)]
mod oracle;

pub use index::{Index, Match};
pub use query::MAX_QUERY_BYTES;

/// Shared with the other toolcue crates. Not part of the stable interface.
#[doc(hidden)]
pub mod internal {
    pub use crate::disclaimers::without_disclaimers;
    pub use crate::doc_stats::DocStats;
    pub use crate::impacts::Occurrence;
    pub use crate::query::{Query, Word, clipped, stems_in_order, typed_text};
    pub use crate::segment::analyzer;
    pub use crate::select::{Scored, best_first, top};
    pub use crate::simd::{add_scaled, highest, vectorized};
    pub use crate::snapshot::IndexSnapshot;
    pub use crate::tokenizer::name_as_words;
}
