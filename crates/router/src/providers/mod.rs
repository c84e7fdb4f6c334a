//! What does a model's provider charge, how does it cache, and how does it take further tools?

pub(crate) mod marks;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

/// The API that a request goes through.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Api {
    /// Anthropic's Messages.
    Messages,
    /// OpenAI's Responses.
    Responses,
    /// Chat Completions, or any other that has no way of its own to add a tool.
    #[default]
    Chat,
}

/// The model that a step is for.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Model {
    /// As the framework or the request names it. It chooses the [`ModelRules`].
    pub name: String,
    /// The API that the request goes through.
    pub api: Api,
    /// Whether the caller can put tools between messages in that API's own form. If not, they come as text.
    pub can_add_tools: bool,
}

/// Which part of an earlier prompt a request can read from the cache.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Cache {
    /// What ended at a `cache_control` mark.
    Marks,
    /// What ended with a message, so two lists of tools that differ share nothing.
    Messages,
    /// Any common start.
    Prefix,
}

/// One model's prices and limits.
///
/// They are chosen by patterns of names, with `*` and `?`. A name is read in lower case with `-` for `.`. A pattern
/// also matches a name that goes on after a `-`, or has a vendor before it, as in `us.anthropic.claude-opus-5-v1`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ModelRules {
    /// What a token costs that is read from the cache, as a multiple of a plain input token's price.
    pub cached: f64,
    /// The same for one that is written to the cache.
    pub fresh: f64,
    /// The price of a million plain input tokens, if it is known.
    pub dollars: Option<f64>,
    /// The kind of cache.
    pub cache: Cache,
    /// The most tools in a request.
    pub max_tools: usize,
    /// Whether it takes tools between messages, through Messages or Responses.
    pub adds_tools: bool,
    /// Whether a request is refused if it changes what earlier thinking saw.
    pub binds_thinking: bool,
}

/// Rules that hold for some models. A `[models."pattern"]` table of `toolcue.toml`.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Overrides {
    models: Vec<String>,
    pub(crate) cached: Option<f64>,
    pub(crate) fresh: Option<f64>,
    pub(crate) dollars: Option<f64>,
    cache: Option<Cache>,
    max_tools: Option<usize>,
    adds_tools: Option<bool>,
    binds_thinking: Option<bool>,
}

/// What nearly every provider accepts.
const UNKNOWN_MODEL: ModelRules = ModelRules {
    cached: 0.1,
    fresh: 1.0,
    dollars: None,
    cache: Cache::Prefix,
    max_tools: 128,
    adds_tools: false,
    binds_thinking: false,
};

static BUILT_IN: LazyLock<Vec<Overrides>> = LazyLock::new(|| {
    let table: BTreeMap<String, Vec<Overrides>> =
        toml::from_str(include_str!("rules.toml")).expect("a test reads it");
    table.into_values().flatten().collect()
});

impl Overrides {
    /// From the `[models]` table, in the order to apply them in. A longer pattern is the more particular one.
    pub(crate) fn of_table(table: BTreeMap<String, Self>) -> Vec<Self> {
        let mut all = Vec::from_iter(table.into_iter().map(|(pattern, rules)| Self {
            models: vec![plain(&pattern)],
            ..rules
        }));
        all.sort_by_key(|rules| rules.models[0].len());
        all
    }

    fn matches(&self, name: &str) -> bool {
        let starts = [0]
            .into_iter()
            .chain(name.match_indices(['-', '/', ':']).map(|(at, _)| at + 1));
        let name = format!("{name}-").replace([':', '@'], "-");
        // Every step asks, and most patterns fail by their first letters, before they need compiling.
        let may_match =
            |pattern: &&String| name.contains(pattern.split(['*', '?']).next().unwrap_or_default());
        self.models.iter().filter(may_match).any(|pattern| {
            let pattern = WildMatch::new(&format!("{pattern}-*"));
            starts.clone().any(|start| pattern.matches(&name[start..]))
        })
    }
}

fn plain(name: &str) -> String {
    name.to_lowercase().replace('.', "-")
}

impl ModelRules {
    pub(crate) fn of(model: &str, own: &[Overrides]) -> Self {
        // No real name is longer, and matching takes time for each of a name's parts.
        const MAX_NAME_BYTES: usize = 256;
        let name = plain(&model[model.ceil_char_boundary(model.len().saturating_sub(MAX_NAME_BYTES))..]);
        let matching = BUILT_IN.iter().chain(own).filter(|rules| rules.matches(&name));
        matching.fold(UNKNOWN_MODEL, |rules, over| Self {
            cached: over.cached.unwrap_or(rules.cached),
            fresh: over.fresh.unwrap_or(rules.fresh),
            dollars: over.dollars.or(rules.dollars),
            cache: over.cache.unwrap_or(rules.cache),
            max_tools: over.max_tools.unwrap_or(rules.max_tools),
            adds_tools: over.adds_tools.unwrap_or(rules.adds_tools),
            binds_thinking: over.binds_thinking.unwrap_or(rules.binds_thinking),
        })
    }
}

/// The tokens of one model call, as its reply gave them. The first three make up the input.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// Neither read from the cache nor written to it.
    pub fresh: u64,
    /// Read from the cache.
    pub cached: u64,
    /// Written to the cache.
    pub written: u64,
    /// What the model wrote.
    pub output: u64,
}

impl Usage {
    /// All of the input's tokens.
    pub fn input(self) -> u64 {
        self.fresh
            .saturating_add(self.cached)
            .saturating_add(self.written)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_chooses_its_rules_however_a_platform_spells_it() {
        let of = |name| ModelRules::of(name, &[]);
        for name in [
            "claude-sonnet-5-5",
            "anthropic/claude-sonnet-5.5:batch",
            "us.anthropic.claude-sonnet-5-5-v1:0",
            "claude-sonnet-5-5@20260801",
        ] {
            assert!(
                of(name).binds_thinking && of(name).adds_tools && of(name).cached == 0.05,
                "{name}"
            );
        }
        for name in [
            "claude-haiku-4-5-20251001",
            "claude-opus-4-20250514",
            "claude-3-5-haiku-latest",
            "claude-sonnet-5",
            "claude-sonnet-5-20260301",
        ] {
            assert!(
                !of(name).binds_thinking && !of(name).adds_tools && of(name).cache == Cache::Marks,
                "{name}"
            );
        }
        assert!(of("claude-sonnet-7").binds_thinking && !of("claude-sonnet-7").adds_tools);
        assert_eq!(
            (of("openai:gpt-5.6-terra").cache, of("gpt-5.5").cache),
            (Cache::Messages, Cache::Prefix)
        );
        assert_eq!((of("qwen3:8b"), of("")), (UNKNOWN_MODEL, UNKNOWN_MODEL));
    }
}
