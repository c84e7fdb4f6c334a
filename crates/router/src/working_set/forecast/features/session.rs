//! Has this session used the tool, its server, or a tool like it?

use super::ForecastInputs;
use super::text::resemblance;
use crate::model::layout::{Describe, feature_group};
use crate::model::scale::{each, saturated};

/// Below 1, since the first call matters most.
const HALF_CALLS: f32 = 0.7;
/// How many of the latest distinct tools are compared with.
const RECENT_TOOLS: usize = 6;

feature_group! {
    SessionUse as "session" {
        /// How often the tool was called.
        called,
        /// 1 over how many calls ago that was.
        recency,
        /// How many tools of its server were called.
        server_called,
        /// 1 over how many calls ago the last of them was.
        server_recency,
        /// How much it resembles the tools that were called, the latest most.
        resembles_called,
    }
}

impl SessionUse {
    pub(super) fn measure(inputs: &ForecastInputs) -> Self {
        let profile = inputs.step.profile;
        let (mut calls, mut recency) = (inputs.zeros(), inputs.zeros());
        for (at, &tool) in inputs.called.iter().enumerate() {
            calls[tool as usize] += 1.0;
            recency[tool as usize] = 1.0 / (inputs.called.len() - at) as f32;
        }
        let distinct = inputs.distinct_called();
        let mut server_tools = vec![0.0; profile.servers.len()];
        for &tool in &distinct {
            server_tools[profile.server_of[tool as usize]] += 1.0;
        }
        let recent: Vec<_> = distinct
            .iter()
            .take(RECENT_TOOLS)
            .map(|&tool| (tool, recency[tool as usize].sqrt()))
            .collect();
        Self {
            called: each(&calls, |calls| saturated(calls, HALF_CALLS)),
            server_called: profile.by_tool(&each(&server_tools, |tools| saturated(tools, HALF_CALLS))),
            server_recency: profile.by_tool(&profile.best_by_server(&recency)),
            resembles_called: resemblance(inputs, &recent),
            recency,
        }
    }
}

impl Describe for SessionUse<f32> {
    fn describe(&self) -> Option<String> {
        if self.called > 0.0 {
            Some("was called in this session".to_owned())
        } else {
            (self.server_called > 0.0).then(|| "its server was used in this session".to_owned())
        }
    }
}
