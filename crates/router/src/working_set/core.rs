//! The core: the tools with which every conversation begins, so that all share their cache.
//!
//! It must not depend on the conversation, so it goes by the forecast's usual answers.

use std::hash::Hash;
use std::num::NonZeroUsize;

use hashbrown::HashMap;
use lru::LruCache;
use parking_lot::Mutex;
use xxhash_rust::xxh3::Xxh3;

use super::costs::{ExpectedCosts, Market};
use super::forecast::model::ForecastModel;
use crate::ToolId;
use crate::snapshot::text::RequestMatch;

/// Enough for the sets of allowed tools and the models that one history serves at a time.
const KEPT_CORES: NonZeroUsize = NonZeroUsize::new(64).unwrap();
/// About the tokens of the search tool with its directory, which a new core also takes out of the cache.
const DIRECTORY_TOKENS: usize = 3_000;

/// With no history, a conversation's tools are all fresh guesses, which cost about this many misses. At 1, catalogs
/// just large enough to be routed cost more than sending every tool.
const MISSES_WITHOUT_HISTORY: f64 = 1.5;

pub(super) struct Core {
    /// The likeliest first, without the pins.
    pub(super) tools: Vec<ToolId>,
    /// Whether sending every tool is expected to cost no more than routing.
    pub(super) is_everything: bool,
    /// For each tool that was ever used, what having it in the core saves a conversation.
    savings: HashMap<ToolId, f64>,
}

/// The cores that one engine's conversations have begun with, each with what keeping it has cost so far.
pub(crate) struct CoresInUse(Mutex<LruCache<u64, (Vec<ToolId>, f64)>>);

impl Core {
    pub(super) fn new(
        text: &RequestMatch,
        model: &ForecastModel,
        costs: &ExpectedCosts,
        market: Market,
    ) -> Self {
        let (filter, sizes) = (&text.filter, text.costs());
        let is_routed = |tool: &ToolId| filter.admits(*tool) && !filter.pins.contains(tool);
        let shared = |tokens| {
            if market.is_warm {
                costs.keep(tokens)
            } else {
                costs.add(tokens)
            }
        };
        // Routing is charged in advance for the tools that no history tells of.
        let misses = if model.usual.is_empty() {
            MISSES_WITHOUT_HISTORY
        } else {
            1.0
        };
        let (miss, mut savings) = (costs.miss(), HashMap::with_capacity(model.usual.len()));
        let (mut tools, mut routed) = (Vec::new(), misses * miss);
        for usual in &model.usual {
            let Some(tool) = text.snapshot.index.position(&usual.tool).filter(is_routed) else {
                continue;
            };
            // Outside the core, each conversation decides for itself between adding the tool and risking a miss.
            let tokens = sizes.each[tool as usize];
            let (adding, missing) = (costs.add(tokens) as f32, miss as f32);
            let cheaper = |probability: &f32| adding.min(probability * missing);
            let outside = f64::from(usual.probabilities.iter().map(cheaper).sum::<f32>())
                / usual.probabilities.len().max(1) as f64;
            routed += outside.min(shared(tokens));
            if shared(tokens) < costs.add(tokens) && shared(tokens) < outside {
                tools.push(tool);
            }
            savings.insert(tool, outside - shared(tokens));
        }
        let is_everything = shared(sizes.total) <= routed;
        if is_everything {
            // A request may have no room for all of them, so the used tools go first.
            let rest =
                (0..sizes.each.len() as ToolId).filter(|tool| is_routed(tool) && !tools.contains(tool));
            tools.extend(Vec::from_iter(rest));
        }
        tools.truncate(market.max_core.saturating_sub(filter.pins.len()));
        Self {
            tools,
            is_everything: is_everything && sizes.cheapest_first.len() <= market.max_core,
            savings,
        }
    }
}

impl Default for CoresInUse {
    fn default() -> Self {
        Self(Mutex::new(LruCache::new(KEPT_CORES)))
    }
}

impl CoresInUse {
    /// Every fit moves the best core a little, and a new one has to be written to the cache. So the one in use stays
    /// until keeping it has cost as much as that write, as in the ski rental problem.
    pub(super) fn settle(
        &self,
        best: Core,
        text: &RequestMatch,
        costs: &ExpectedCosts,
        market: Market,
    ) -> Vec<ToolId> {
        if !market.opens_prompt || !market.is_warm {
            return best.tools;
        }
        let sizes = &text.costs().each;
        let saving = |tool: &ToolId| {
            best.savings
                .get(tool)
                .copied()
                .unwrap_or_else(|| -costs.keep(sizes[*tool as usize]))
        };
        let saving = |tools: &[ToolId]| tools.iter().map(saving).sum::<f64>();
        let tokens = DIRECTORY_TOKENS
            + costs.prices.system_tokens
            + best.tools.iter().map(|&tool| sizes[tool as usize]).sum::<usize>();
        // A tool that is not allowed has no size, so the sizes tell one set of tools from another.
        let mut hash = Xxh3::new();
        let prices = [costs.rules.cached, costs.prices.miss].map(f64::to_bits);
        (sizes, &text.filter.pins, market.max_core, prices).hash(&mut hash);
        let mut cores = self.0.lock();
        let (tools, regret) = cores.get_or_insert_mut(hash.digest(), || (best.tools.clone(), 0.0));
        *regret += (saving(&best.tools) - saving(tools)).max(0.0);
        if *regret > costs.resend(tokens as f64) {
            (*tools, *regret) = (best.tools, 0.0);
        }
        tools.clone()
    }
}
