//! Which tools may be listed, named and run.

use std::collections::BTreeMap;
use std::sync::Arc;

use toolcue_catalog::internal::{Matching, Pattern};

use crate::Error;

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Filters {
    pub(crate) allow: Option<Vec<String>>,
    pub(crate) deny: Vec<String>,
    pub(crate) read_only: bool,
    /// For `deny` alone: the server of each tool whose name does not tell it, by the tool's name.
    pub(crate) servers: Option<Arc<BTreeMap<String, String>>>,
    /// For each tool of one particular snapshot, whether it may be listed. An adapter's runs differ by this.
    pub(crate) only: Option<Arc<[bool]>>,
}

impl Filters {
    pub(crate) fn are_set(&self) -> bool {
        self.allow.is_some() || !self.deny.is_empty() || self.read_only || self.only.is_some()
    }

    pub(super) fn allow_patterns(&self) -> Result<Vec<Pattern>, Error> {
        let allow = self.allow.iter().flatten();
        allow
            .map(|text| parse_pattern("allow", text, Matching::Exact))
            .collect()
    }

    /// A guard must not fail over a spelling, so only these ignore letter case and separators.
    pub(super) fn deny_patterns(&self) -> Result<Vec<Pattern>, Error> {
        let deny = self.deny.iter();
        deny.map(|text| parse_pattern("deny", text, Matching::Loose))
            .collect()
    }
}

/// `key` is the setting that the pattern came from.
pub(super) fn parse_pattern(key: &str, text: &str, matching: Matching) -> Result<Pattern, Error> {
    Pattern::parse(text, matching).map_err(|error| Error::setting(key, error.to_string()))
}
