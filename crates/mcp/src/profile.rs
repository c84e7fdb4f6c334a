//! What does a profile say about a search's size and the pins?
//!
//! The gateway applies these apart from the filters: pins go on the tool list and not into searches, and
//! a pin whose server is down must fail nothing. [`toolcue::Limits`] does not give them back, so they are
//! read from the file, which [`toolcue::Config`] has checked.

use std::io::Read;
use std::path::Path;

use serde::Deserialize;
use toolcue::Limits;

use crate::Error;

const DEFAULT_TOOLS: usize = 5;
const DEFAULT_BUDGET: usize = 4_000;

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Selection {
    pub(crate) k: Option<usize>,
    pub(crate) budget: Option<usize>,
    pub(crate) pins: Vec<String>,
    floor: Option<f64>,
    distinct: bool,
}

impl Selection {
    pub(crate) fn of_profile(path: &Path, name: &str) -> Result<Self, Error> {
        let mut text = String::new();
        std::fs::File::open(path)
            .and_then(|file| toolcue_catalog::internal::decoded(file)?.read_to_string(&mut text))
            .map_err(|source| Error::ConfigIo { path: path.to_owned(), source })?;
        let file: serde_json::Value = toml::from_str(&text).unwrap_or_default();
        Self::deserialize(&file["profiles"][name]).map_err(|_| Error::Config {
            path: path.to_owned(),
            reason: format!(
                "profiles.{name}.budget: the gateway sees no task to fit; give a number of tokens"
            ),
        })
    }

    pub(crate) fn tokens(&self) -> usize {
        self.budget.unwrap_or(DEFAULT_BUDGET)
    }

    /// The limits of one query, but for its budget.
    pub(crate) fn limits(&self, filters: &Limits) -> Limits {
        let limits = filters.clone().k(self.k.unwrap_or(DEFAULT_TOOLS)).distinct(self.distinct);
        self.floor.into_iter().fold(limits, Limits::floor)
    }
}
