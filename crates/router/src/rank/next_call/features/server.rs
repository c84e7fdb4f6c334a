//! Is the tool's server the one that this session is about? A task tends to use several tools of one server.

use super::shared::FeatureContext;
use crate::model::layout::{Column, Describe, feature_group};
use crate::model::scale::{relative, saturated};

/// This many calls are halfway up the scale. It is below 1, since the first call matters most.
const HALF_CALLS: f32 = 0.7;

feature_group! {
    /// All are zero for a tool that is alone on its server.
    ServerUse as "server" {
        /// How often this session called the server's other tools.
        called,
        /// 1 / n, where the latest call to another of the server's tools was n calls ago.
        recency,
        /// The share of the server's name that the requests have.
        named,
        /// The best text match among the server's tools.
        best_text,
        /// `named` times `best_text`, for a server that has not been called.
        waiting,
    }
}

impl ServerUse {
    pub(super) fn measure(shared: &FeatureContext) -> Self {
        let (profile, context) = (shared.inputs.step.profile, shared.context);
        let mut features = Self {
            called: shared.zeros(),
            recency: shared.zeros(),
            named: shared.zeros(),
            best_text: shared.zeros(),
            waiting: shared.zeros(),
        };
        let servers = shared
            .tools()
            .iter()
            .map(|&tool| profile.server_of[tool as usize]);
        let mut slots: Vec<(usize, usize)> = servers.zip(0..).collect();
        slots.retain(|&(server, _)| profile.servers[server].tools.len() > 1);
        slots.sort_unstable_by_key(|&(server, _)| server);
        let text: Column = relative(shared.text.clone());
        for slots in slots.chunk_by(|a, b| a.0 == b.0) {
            let (server, _) = slots[0];
            let named = profile.servers[server].share_named(shared.inputs.step.index, |term| {
                context.words.iter().any(|word| word.term == Some(term))
            });
            let best_text = slots.iter().map(|&(_, slot)| text[slot]).fold(0.0, f32::max);
            let calls = (1_u8..)
                .zip(context.calls.iter().rev())
                .filter_map(|(ago, call)| Some((ago, call.tool?)));
            let calls: Vec<_> = calls
                .filter(|&(_, tool)| profile.server_of[tool as usize] == server)
                .collect();
            for &(_, slot) in slots {
                let mut others = calls.iter().filter(|&&(_, tool)| tool != shared.tools()[slot]);
                if let Some(&(ago, _)) = others.next() {
                    features.recency[slot] = f32::from(ago).recip();
                    features.called[slot] = saturated(1.0 + others.count() as f32, HALF_CALLS);
                }
                features.named[slot] = named;
                features.best_text[slot] = best_text;
                if calls.is_empty() {
                    features.waiting[slot] = named * best_text;
                }
            }
        }
        features
    }
}

impl Describe for ServerUse<f32> {
    fn describe(&self) -> Option<String> {
        if self.named > 0.5 {
            Some("the request names its server".to_owned())
        } else {
            (self.called > 0.0).then(|| "its server was used in this session".to_owned())
        }
    }
}
