//! Which gateways have been set up for this user and this project?

use std::path::Path;

use super::Setup;
use super::record::{Record, digest};
use crate::config::hosts::{self, Host, servers_file};
use crate::config::{Standing, survey, syntax};
use crate::error::Error;

impl Setup {
    /// The records of the user's own files, and then those of this project's.
    pub(super) fn records(&self) -> Result<Vec<Record>, Error> {
        let is_here = |record: &Record| record.project.as_ref().is_none_or(|own| *own == self.project);
        let (mut records, elsewhere): (Vec<_>, Vec<_>) = Record::all()?.into_iter().partition(is_here);
        for host in hosts::all(&self.home) {
            for (file, in_project) in self.files_of(&host) {
                if !records.iter().any(|record| record.file == file) {
                    records.extend(self.found_record(&host, (&file, in_project.is_some()), &elsewhere));
                }
            }
        }
        records.sort_by_key(|record| (record.project.is_some(), record.file.clone()));
        Ok(records)
    }

    /// The record of a gateway that has none under its path, as in a project that was renamed or cloned.
    fn found_record(&self, host: &Host, file: (&Path, bool), elsewhere: &[Record]) -> Option<Record> {
        let (servers_text, client_text) = (
            syntax::read_text(&servers_file(file.0)).ok()?,
            syntax::read_text(file.0).ok()?,
        );
        let entries = survey(file.0, &syntax::parse(&client_text).ok()?).ok()?;
        let mut record = entries
            .iter()
            .filter(|entry| entry.standing == Standing::Gateway)
            .find_map(|entry| {
                Some(Record::new(self, host, file, entry.place.split_last()?.1))
                    .filter(|record| record.place == entry.place)
            })?;
        let digest = Some(digest(&client_text, &servers_text));
        if let Some(old) = elsewhere
            .iter()
            .find(|old| old.client == host.id && old.digest == digest && !old.file.exists())
        {
            (record.digest, record.saved_for) = (digest, Some(old.file.clone()));
        }
        Some(record)
    }
}
