//! How a working set is delivered, and what it weighs its choices by.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Error;

/// How the tools of a working set reach the model.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Delivery {
    /// As the request's `tools`. Every change voids the prompt cache.
    List,
    /// Later tools are added inside the conversation, so that it only grows and keeps its cache.
    Inline,
}

/// The model of a bill that a working set minimises. The `[prices]` table of `toolcue.toml`.
///
/// The unit is one input token at the provider's plain price.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Prices {
    /// What a token costs that is read from the prompt cache. By default the model's price.
    pub cached: Option<f64>,
    /// What any other token costs, with its writing to the cache. By default the model's price.
    pub fresh: Option<f64>,
    /// The tokens of the system text, where the messages are not seen. By default 2,000.
    pub system_tokens: usize,
    /// The tokens by which one step's calls and results are expected to grow a conversation. By default 1,000.
    pub step_tokens: usize,
    /// What a search for a missing tool is worth avoiding beyond its bill, for the user's time and the
    /// risk that the model gives up. By default 8,000.
    pub miss: f64,
}

impl Default for Prices {
    fn default() -> Self {
        Self {
            cached: None,
            fresh: None,
            system_tokens: 2_000,
            step_tokens: 1_000,
            miss: 8_000.0,
        }
    }
}

/// Far above any real figure, and low enough that no sum of costs overflows.
const MAX_FIGURE: f64 = 1e12;

impl Prices {
    pub(crate) fn check(&self) -> Result<(), Error> {
        let figures = [
            ("prices.cached", self.cached.unwrap_or(0.0)),
            ("prices.fresh", self.fresh.unwrap_or(0.0)),
            ("prices.system_tokens", self.system_tokens as f64),
            ("prices.step_tokens", self.step_tokens as f64),
            ("prices.miss", self.miss),
        ];
        for (key, figure) in figures {
            if !(0.0..=MAX_FIGURE).contains(&figure) {
                return Err(Error::setting(key, format!("must be from 0 to {MAX_FIGURE:e}")));
            }
        }
        if self.fresh == Some(0.0) {
            return Err(Error::setting("prices.fresh", "must be above 0"));
        }
        if self
            .cached
            .zip(self.fresh)
            .is_some_and(|(cached, fresh)| cached > fresh)
        {
            return Err(Error::setting(
                "prices.cached",
                "must be at most prices.fresh; with no cache, make them equal",
            ));
        }
        Ok(())
    }
}

impl FromStr for Delivery {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match text {
            "list" => Ok(Self::List),
            "inline" => Ok(Self::Inline),
            _ => Err(Error::setting(
                "working_set",
                format!("{text:?} is not a delivery; use list or inline"),
            )),
        }
    }
}

impl fmt::Display for Delivery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::List => "list",
            Self::Inline => "inline",
        })
    }
}
