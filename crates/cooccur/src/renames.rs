//! Which name a past call goes by today.

use crate::codec::{Decode, Encode};
use crate::ids::Id;
use crate::log::record::RenameRecord;
use crate::time::Micros;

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
        let rename = Rename { at: record.at, id: record.id, old: record.old.into(), new: record.new.into() };
        self.0.binary_search(&rename).map_err(|index| self.0.insert(index, rename)).is_err()
    }

    pub(crate) fn latest(&self) -> Option<Micros> {
        self.0.last().map(|rename| rename.at)
    }

    /// A rename covers only what happened up to its own time, so the old name can be used again.
    pub(crate) fn resolve<'a>(&'a self, name: &'a str, at: Micros) -> &'a str {
        self.0
            .iter()
            .fold(name, |name, rename| if at <= rename.at && rename.old == name { &rename.new } else { name })
    }
}
