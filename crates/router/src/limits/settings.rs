//! `toolcue.toml`: named profiles, prices and rules of models, and search-only words for tools.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;

use serde::Deserialize;
use toolcue_catalog::internal::{Matching, Pattern, decoded, nearest};
use toolcue_catalog::{Catalog, Tool};

use super::LimitSpec;
use super::parse_pattern;
use crate::providers::Overrides;
use crate::{Error, Limits, Prices, TaskBudget};

const MAX_BYTES: u64 = 16 << 20;
/// How much of a faulty line an error quotes.
const MAX_QUOTED_CHARS: usize = 80;

/// The contents of a `toolcue.toml`.
///
/// ```
/// let settings: toolcue::Settings = r#"
///     [profiles.reviewer]
///     deny = ["delete_*"]
///     budget = 2000
/// "#.parse()?;
/// assert_eq!(settings.profile("reviewer")?, toolcue::Limits::new().deny("delete_*").tokens(2000));
/// # Ok::<(), toolcue::Error>(())
/// ```
#[derive(Debug, Clone, Default)]
pub struct Settings {
    profiles: BTreeMap<String, Limits>,
    /// The `[tools]` tables: which tools, and their words.
    tools: Vec<(Pattern, Words)>,
    task_budget: TaskBudget,
    prices: Prices,
    pub(super) models: Arc<[Overrides]>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    profiles: BTreeMap<String, LimitSpec>,
    tools: BTreeMap<String, Words>,
    task_budget: TaskBudget,
    prices: Prices,
    models: BTreeMap<String, Overrides>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Words {
    aliases: Vec<String>,
    tags: Vec<String>,
}

impl Settings {
    /// Reads and checks a file.
    pub fn from_path(path: impl AsRef<Path>) -> Result<Self, Error> {
        let (path, mut text) = (path.as_ref(), String::new());
        std::fs::File::open(path)
            .and_then(|file| decoded(file)?.take(MAX_BYTES + 1).read_to_string(&mut text))
            .map_err(|source| Error::SettingsIo {
                path: path.to_owned(),
                source,
            })?;
        Self::parse(&text, &path.display().to_string())
    }

    /// The limits of the profile of this name.
    pub fn profile(&self, name: &str) -> Result<Limits, Error> {
        if let Some(limits) = self.profiles.get(name) {
            return Ok(limits.clone());
        }
        let nearest = nearest(name, self.profiles.keys().map(String::as_str), 1);
        Err(Error::UnknownProfile {
            name: name.to_owned(),
            nearest: nearest.first().map(|&name| name.to_owned()),
        })
    }

    /// The figures of the `[task_budget]` table.
    pub fn task_budget(&self) -> TaskBudget {
        self.task_budget.clone()
    }

    /// The figures of the `[prices]` table. Every profile has them already.
    pub fn prices(&self) -> Prices {
        self.prices
    }

    /// Gives the catalog's tools the aliases and tags of the `[tools]` tables.
    pub fn annotate(&self, catalog: Catalog) -> Catalog {
        if self.tools.is_empty() {
            return catalog;
        }
        catalog.tools().iter().map(|tool| self.with_words(tool)).collect()
    }

    fn with_words(&self, tool: &Tool) -> Tool {
        let mut annotated = tool.clone();
        for (pattern, words) in &self.tools {
            if pattern.matches(tool) {
                annotated = annotated.with_aliases(&words.aliases).with_tags(&words.tags);
            }
        }
        annotated
    }

    fn parse(text: &str, origin: &str) -> Result<Self, Error> {
        let refused = |reason: String| Error::Settings {
            origin: origin.to_owned(),
            reason,
        };
        if text.len() as u64 > MAX_BYTES {
            return Err(refused(format!(
                "larger than the limit of {} MiB",
                MAX_BYTES >> 20
            )));
        }
        let file: File = toml::from_str(text).map_err(|error| refused(describe(&error, text)))?;
        file.task_budget
            .check()
            .map_err(|error| refused(format!("task_budget.{error}")))?;
        file.prices.check().map_err(|error| refused(error.to_string()))?;

        for (
            pattern,
            &Overrides {
                cached,
                fresh,
                dollars,
                ..
            },
        ) in &file.models
        {
            let prices = Prices {
                cached,
                fresh,
                miss: dollars.unwrap_or(0.0),
                ..Prices::default()
            };
            let reason = || {
                format!(
                    "models.{pattern:?}: prices cannot be negative, and fresh must be above 0 and at least cached"
                )
            };
            prices.check().map_err(|_| refused(reason()))?;
        }
        let mut settings = Self {
            task_budget: file.task_budget,
            prices: file.prices,
            models: Overrides::of_table(file.models).into(),
            ..Self::default()
        };
        for (text, words) in file.tools {
            let pattern =
                parse_pattern("tools", &text, Matching::Exact).map_err(|error| refused(error.to_string()))?;
            settings.tools.push((pattern, words));
        }
        for (name, spec) in file.profiles {
            let in_profile = |error: Error| refused(format!("profiles.{name}.{error}"));
            let limits = spec.resolve(&settings, None).map_err(in_profile)?;
            limits.check_with_patterns().map_err(in_profile)?;
            settings.profiles.insert(name, limits);
        }
        Ok(settings)
    }
}

/// Quotes the faulty line, and names the usual slips of pasting from a web page.
fn describe(error: &toml::de::Error, text: &str) -> String {
    let offset = text.floor_char_boundary(error.span().map_or(0, |span| span.start));
    let lines_before = text[..offset].matches('\n').count();
    let line = text.lines().nth(lines_before).unwrap_or_default();
    let line: String = line.trim().chars().take(MAX_QUOTED_CHARS).collect();
    let cause = if line.starts_with("```") {
        "remove the Markdown fence"
    } else if line.contains('\u{a0}') {
        "replace the no-break space with a plain one"
    } else {
        error.message()
    };
    format!("line {}, `{line}`: {cause}", lines_before + 1)
}

impl FromStr for Settings {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::parse(text, "settings")
    }
}
