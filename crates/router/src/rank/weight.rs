use std::fmt;
use std::str::FromStr;

use crate::Error;

/// How history is blended with text. The default is text alone.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub enum Weight {
    /// Weighs many signals, fitted to the history. Scores are probabilities.
    Auto,
    /// `(1 - w) * text + w * follows`. Made by [`Weight::fixed`].
    #[non_exhaustive]
    Fixed(f64),
}

impl Weight {
    /// A fixed blend, from 0 (text alone) to 1 (only what followed the last tool).
    pub fn fixed(weight: f64) -> Result<Self, Error> {
        if !(0.0..=1.0).contains(&weight) {
            return Err(Error::Weight {
                given: weight.to_string(),
            });
        }
        Ok(Self::Fixed(weight.abs()))
    }
}

impl Default for Weight {
    fn default() -> Self {
        Self::Fixed(0.0)
    }
}

impl FromStr for Weight {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        if text.eq_ignore_ascii_case("auto") {
            return Ok(Self::Auto);
        }
        let weight = text.parse().ok().and_then(|number| Self::fixed(number).ok());
        weight.ok_or_else(|| Error::Weight {
            given: text.to_owned(),
        })
    }
}

impl fmt::Display for Weight {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Auto => f.pad("auto"),
            Self::Fixed(weight) => weight.fmt(f),
        }
    }
}
