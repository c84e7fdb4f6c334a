//! Which name a past call goes by today.

use super::record::RenameRecord;
use crate::model::codec::{Decode, Encode};
use crate::model::ids::Id;
use crate::model::time::Micros;

/// Oldest first.
#[derive(Debug, Clone, Default, Encode, Decode)]
pub(crate) struct Renames(Vec<Rename>);

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Encode, Decode)]
struct Rename {
    at: Micros,
    id: Id,
    old: String,
    new: String,
}

impl Renames {
    /// Whether it was not known before.
    pub(crate) fn insert(&mut self, record: &RenameRecord) -> bool {
        let rename = Rename {
            at: record.at,
            id: record.id,
            old: record.old.into(),
            new: record.new.into(),
        };
        let Err(index) = self.0.binary_search(&rename) else {
            return false;
        };
        self.0.insert(index, rename);
        true
    }

    pub(crate) fn latest(&self) -> Option<Micros> {
        self.0.last().map(|rename| rename.at)
    }

    /// Every name that something called `name` at that time has gone by, oldest first. A rename covers
    /// only what happened up to its own time, so the old name can be used again.
    pub(crate) fn names<'a>(&'a self, name: &'a str, at: Micros) -> impl Iterator<Item = &'a str> {
        let mut later = self.0.iter().filter(move |rename| at <= rename.at);
        std::iter::successors(Some(name), move |name| {
            later
                .find(|rename| rename.old == *name)
                .map(|rename| rename.new.as_str())
        })
    }

    pub(crate) fn resolve<'a>(&'a self, name: &'a str, at: Micros) -> &'a str {
        self.names(name, at).last().unwrap_or(name)
    }
}
