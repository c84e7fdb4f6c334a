//! Does the request point to the tool's server? A task that uses a server tends to use several of its tools.

use super::ForecastInputs;
use super::text::{TextMatch, log_ranks};
use crate::model::layout::{Describe, feature_group};
use crate::model::scale::relative;

feature_group! {
    ServerMatch as "server" {
        /// The best text match among its tools.
        best_text,
        /// The server's rank by that.
        rank,
        /// The tool's own match, as a share of that best.
        within,
        /// The best match among its tools for some phrase.
        best_phrase,
        /// The server as one document: each word counts by the tool that it fits best.
        whole,
        /// The share of the server's name that the requests have. Words count by their rarity.
        named,
    }
}

impl ServerMatch {
    pub(super) fn measure(inputs: &ForecastInputs, text: &TextMatch) -> Self {
        let profile = inputs.step.profile;
        let best = profile.best_by_server(&text.relative);
        let best_text = profile.by_tool(&best);
        Self {
            rank: profile.by_tool(&log_ranks(&best)),
            within: text
                .relative
                .iter()
                .zip(&best_text)
                .map(|(own, best)| own / best.max(1e-6))
                .collect(),
            best_text,
            best_phrase: profile.by_tool(&profile.best_by_server(&text.phrase)),
            whole: profile.by_tool(&as_one_document(inputs)),
            named: profile.by_tool(&names_asked(inputs)),
        }
    }
}

impl Describe for ServerMatch<f32> {
    fn describe(&self) -> Option<String> {
        if self.named > 0.5 {
            Some("the request names its server".to_owned())
        } else {
            (self.best_text > 0.5 && self.within < 1.0).then(|| "its server has a good match".to_owned())
        }
    }
}

fn as_one_document(inputs: &ForecastInputs) -> Vec<f32> {
    let profile = inputs.step.profile;
    let (mut sums, mut best) = (
        vec![0.0; profile.servers.len()],
        vec![0.0_f32; profile.servers.len()],
    );
    for word in inputs.context.open_words() {
        let Some(term) = word.scored_by else { continue };
        let (tools, scores) = inputs.step.index.postings(term);
        for (&tool, &score) in tools.iter().zip(scores) {
            let server = profile.server_of[tool as usize];
            best[server] = best[server].max(score);
        }
        for &tool in tools {
            let server = profile.server_of[tool as usize];
            sums[server] += word.weight * std::mem::take(&mut best[server]);
        }
    }
    relative(sums)
}

fn names_asked(inputs: &ForecastInputs) -> Vec<f32> {
    let index = inputs.step.index;
    let mut is_asked = vec![false; index.term_count()];
    for term in inputs.context.words.iter().filter_map(|word| word.term) {
        is_asked[term as usize] = true;
    }
    let servers = inputs.step.profile.servers.iter();
    servers
        .map(|server| server.share_named(index, |term| is_asked[term as usize]))
        .collect()
}
