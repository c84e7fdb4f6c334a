//! Signals of the user's own.

use std::sync::Arc;

use toolcue_bm25::internal::Scored;
use toolcue_catalog::Catalog;
use toolcue_catalog::internal::resolve;
use toolcue_cooccur::Transcript;

use crate::Error;
use crate::snapshot::CatalogSnapshot;

/// What a [`Signal`] returns: tool names with scores from 0 to 1, or why it could not.
pub type SignalResult = Result<Vec<(String, f32)>, Box<dyn std::error::Error + Send + Sync>>;

/// Evidence of your own for [`Weight::Auto`](crate::Weight::Auto), such as an embedding model's scores.
///
/// Its best tools become candidates, and its weight is fitted to the history like any other. Fitting
/// calls it for up to 1,500 past steps, from another thread, so cache what is expensive.
pub trait Signal: Send + Sync + 'static {
    /// What explanations call it.
    fn name(&self) -> &str;

    /// Scores tools for the next step of `transcript`. A tool that is left out scores 0.
    fn scores(&self, transcript: &Transcript, catalog: &Catalog) -> SignalResult;
}

pub(crate) type Signals = Arc<[Box<dyn Signal>]>;

/// One signal's scores, by tool name.
type NamedScores = Vec<(String, f32)>;

/// Each signal's scores. `snapshot` is only called if there are signals.
pub(crate) fn ask_all(
    signals: &[Box<dyn Signal>],
    transcript: &Transcript,
    snapshot: impl Fn() -> Arc<CatalogSnapshot>,
) -> Result<Vec<NamedScores>, Error> {
    let mut all = Vec::new();
    for signal in signals {
        let scores = signal.scores(transcript, snapshot().catalog());
        all.push(scores.map_err(|source| Error::Signal {
            name: signal.name().to_owned(),
            source,
        })?);
    }
    Ok(all)
}

/// Drops unknown names and scores that are not numbers, and brings the rest into range.
pub(crate) fn bind_all(signals: &[NamedScores], catalog: &Catalog) -> Vec<Vec<Scored>> {
    let bind = |scores: &NamedScores| {
        let usable = scores.iter().filter(|(_, score)| *score > 0.0);
        usable
            .filter_map(|(name, score)| Some((resolve(catalog, name)? as u32, score.min(1.0))))
            .collect()
    };
    signals.iter().map(bind).collect()
}
