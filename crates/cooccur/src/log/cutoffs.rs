//! Up to when each session was forgotten, so that what was on its way then is not stored afterwards.
//!
//! They are kept in a file beside the log, because a writer does not read the log.

use std::sync::Arc;

use hashbrown::HashMap;

use super::disk::{Access, if_present};
use super::record::Record;
use super::writer::Lock;
use crate::error::StoreError;
use crate::model::codec::{self, Decode, Encode};
use crate::model::ids::{Id, Key, derived_id};
use crate::model::time::Micros;
use crate::privacy::pseudonym::pseudonym;

const FILE: &str = "cutoffs";

/// Says that all of a subject up to this time is forgotten, wherever it turns up.
#[derive(Debug, Clone, Copy, PartialEq, Encode, Decode)]
pub(crate) struct Cutoff {
    pub(crate) id: Id,
    pub(crate) at: Micros,
    subject: Id,
}

#[derive(Clone, Copy)]
pub(crate) enum Subject<'a> {
    Name(&'a str),
    Session(Key),
    Everything,
}

/// The latest time of each subject.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Cutoffs(HashMap<Id, Micros>);

impl Subject<'_> {
    fn id(self) -> Id {
        match self {
            Self::Name(name) => derived_id(&[b"named", pseudonym(name).as_bytes()]),
            Self::Session(key) => derived_id(&[b"keyed", &key]),
            Self::Everything => derived_id(&[b"everything"]),
        }
    }

    /// Its id follows from its fields, so that every host makes the same one.
    pub(crate) fn up_to(self, at: Micros) -> Cutoff {
        let subject = self.id();
        let id = derived_id(&[b"cutoff", &subject, &at.to_le_bytes()]);
        Cutoff { id, at, subject }
    }
}

impl Cutoffs {
    pub(crate) fn of(&self, subject: Subject<'_>) -> Option<Micros> {
        if self.0.is_empty() {
            return None;
        }
        self.0.get(&subject.id()).copied()
    }

    /// If the record begins a session before its name was forgotten: that session, and the name's cutoff.
    pub(crate) fn of_named_session(&self, record: &Record<'_>) -> Option<(Key, Micros)> {
        let Record::Turn(turn) = record else { return None };
        let cutoff = self.of(Subject::Name(turn.name?))?;
        (turn.at <= cutoff).then_some((turn.session, cutoff))
    }
}

impl Lock<'_> {
    /// The file is read again only if it has changed. It only grows, so its length shows that.
    pub(crate) fn cutoffs(&mut self) -> Result<Arc<Cutoffs>, StoreError> {
        let stat = self
            .log
            .disk
            .open(FILE, Access::Read)
            .and_then(|file| file.stat());
        let stat = if_present(stat).map_err(self.log.failure("read", FILE))?;
        if self.handles.cutoffs.0 != stat {
            let mut saved = self.saved_cutoffs();
            saved.sort_unstable();
            self.handles.cutoffs = (stat, Arc::new(Cutoffs(saved.into_iter().collect())));
        }
        Ok(Arc::clone(&self.handles.cutoffs.1))
    }

    pub(crate) fn add_cutoffs(&mut self, cutoffs: &[Cutoff]) -> Result<(), StoreError> {
        let known = self.cutoffs()?;
        let is_new = |cutoff: &&Cutoff| known.0.get(&cutoff.subject) < Some(&cutoff.at);
        let mut new = cutoffs.iter().filter(is_new).peekable();
        if new.peek().is_none() {
            return Ok(());
        }
        let (mut all, mut bytes) = (self.saved_cutoffs(), Vec::new());
        all.extend(new.map(|cutoff| (cutoff.subject, cutoff.at)));
        codec::encode(&all, &mut bytes);
        self.write_side(FILE, &bytes)
    }

    fn saved_cutoffs(&self) -> Vec<(Id, Micros)> {
        self.log.decode_side(FILE).unwrap_or_default()
    }
}
