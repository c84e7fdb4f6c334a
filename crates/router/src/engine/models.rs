//! The router's two fitted models. A change to the history or the catalog concerns both.

use std::sync::{Arc, OnceLock};

use crate::model::refit::Refitter;
use crate::rank::next_call::model::NextCallModel;
use crate::stats::EpisodeKey;
use crate::working_set::forecast::model::ForecastModel;

pub(crate) struct Models {
    /// For `auto`.
    pub(crate) next_call: Arc<Refitter<NextCallModel>>,
    /// For working sets.
    pub(crate) forecast: Arc<Refitter<ForecastModel>>,
    /// Set by the first working set, so that a router that makes none never fits a forecast.
    pub(crate) forecast_is_used: OnceLock<()>,
}

impl Models {
    pub(crate) fn new(custom_signals: usize) -> Self {
        Self {
            next_call: Arc::new(Refitter::new(custom_signals)),
            forecast: Arc::new(Refitter::new(0)),
            forecast_is_used: OnceLock::new(),
        }
    }

    pub(crate) fn pause(&self) {
        self.next_call.pause();
        self.forecast.pause();
    }

    pub(crate) fn mark_due(&self) {
        self.next_call.mark_due();
        self.forecast.mark_due();
    }

    pub(crate) fn note_change(&self, episode: EpisodeKey, episodes: usize) {
        self.next_call.note_change(episode, episodes);
        self.forecast.note_change(episode, episodes);
    }
}
