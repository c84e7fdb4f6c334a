//! Which of a client's servers could a gateway run, and what would it need for that?

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::Value;

use super::dialect::{Dialect, listed, projects};
use super::entry::{self, Endpoint};
use super::restrictions::FileRestrictions;
use super::secrets::Secrets;
use super::source::Source;
use super::variables::{UsedVariable, Variables};

/// What all of one client's files switch off, in any project.
#[derive(Default)]
pub(crate) struct Survey(FileRestrictions);

pub(crate) struct SurveyedEntry {
    pub(crate) key: String,
    /// The keys that lead to it.
    pub(crate) place: Vec<String>,
    pub(crate) standing: Standing,
    pub(crate) variables: BTreeSet<UsedVariable>,
}

#[derive(Clone, PartialEq)]
pub(crate) enum Standing {
    Local,
    /// With no token of its own in a header, it may want a login.
    Remote {
        has_token: bool,
    },
    Gateway,
    Off,
    Unusable(String),
}

impl Survey {
    pub(crate) fn add_restrictions(&mut self, file: &Path, document: &Value) -> Result<(), String> {
        self.0.add(document, Dialect::of(file, document))?;
        projects(document).try_for_each(|(_, project)| self.0.add(project, Dialect::Common))
    }

    /// The file's entries, in every project.
    pub(crate) fn entries(&self, file: &Path, document: &Value) -> Result<Vec<SurveyedEntry>, String> {
        let (secrets, mut source) = (Secrets::default(), Source::default());
        let (mut entries, dialect) = (Vec::new(), Dialect::of(file, document));
        for entry in listed(document, &projects(document).collect::<Vec<_>>())?.unwrap_or_default() {
            let mut variables = Variables::new(file, dialect, &secrets, &mut source);
            // The client may have variables that this process lacks.
            variables.must_be_set = false;
            let standing = match entry::read(entry.key, entry.fields, "", &self.0, &mut variables) {
                None if entry::is_gateway(entry.fields) => Standing::Gateway,
                None => Standing::Off,
                Some(server) => standing_of(server.endpoint),
            };
            entries.push(SurveyedEntry {
                key: entry.key.to_owned(),
                place: entry.place,
                standing,
                variables: variables.used,
            });
        }
        Ok(entries)
    }

    /// The client's rules for single tools, as the gateway's flags. `keys` are the client's servers.
    pub(crate) fn flags(&self, keys: &[&str]) -> Vec<(&'static str, String)> {
        self.0.as_flags(keys)
    }

    /// What a server's tools' names would start with.
    pub(crate) fn name_of(key: &str) -> String {
        entry::prefix_for(key)
    }
}

fn standing_of(endpoint: Endpoint) -> Standing {
    match endpoint {
        Endpoint::Program(_) => Standing::Local,
        // Cursor and Gemini CLI take such a URL without a type.
        Endpoint::Remote(remote) if remote.url.path().trim_end_matches('/').ends_with("/sse") => {
            Standing::Unusable("the sse transport is not supported".to_owned())
        }
        Endpoint::Remote(remote) => Standing::Remote {
            has_token: remote.has_token(),
        },
        Endpoint::Unusable(reason) => Standing::Unusable(reason.trim_start_matches(": ").to_owned()),
    }
}
