//! How much is the tool used at all, and does it tend to open a session?

use super::shared::FeatureContext;
use crate::model::layout::{Describe, feature_group};
use crate::model::scale::{each, roots, saturated};
use crate::stats::counts::Condition;

/// A tool that this many turns called is halfway to being well known.
const HALF_KNOWN: f32 = 6.0;

feature_group! {
    Popularity as "popularity" {
        /// The square root of its share of all calls.
        share,
        /// How many past turns called it.
        well_known,
        /// Its share of past sessions' first calls. Zero once this session has made a call.
        opens_session,
    }
}

impl Popularity {
    pub(super) fn measure(shared: &FeatureContext) -> Self {
        let session_opening = shared
            .context
            .calls
            .is_empty()
            .then_some(Condition::SessionOpening);
        Self {
            share: roots(shared.shares(Some(Condition::Call))),
            well_known: each(&shared.turns, |turns| saturated(turns, HALF_KNOWN)),
            opens_session: roots(shared.shares(session_opening)),
        }
    }
}

impl Describe for Popularity<f32> {
    fn describe(&self) -> Option<String> {
        let percent = 100.0 * self.share * self.share;
        (self.share > 0.0).then(|| format!("makes up {percent:.1}% of recent calls"))
    }
}
