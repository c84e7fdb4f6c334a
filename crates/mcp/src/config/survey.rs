//! Which of a client's servers could a gateway run, and what would it need for that?

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use serde_json::Value;
use toolcue_http::is_loopback;

use super::dialect::{Dialect, listed, projects};
use super::entry::{self, Endpoint};
use super::restrictions::FileRestrictions;
use super::secrets::{Secrets, names_a_secret};
use super::source::Source;
use super::variables::{UsedVariable, Variables};

pub(crate) struct SurveyedEntry {
    pub(crate) key: String,
    /// The keys that lead to it.
    pub(crate) place: Vec<String>,
    pub(crate) fields: Value,
    pub(crate) standing: Standing,
    pub(crate) variables: BTreeSet<UsedVariable>,
    pub(crate) start_timeout: Option<Duration>,
    pub(crate) call_timeout: Option<Duration>,
}

#[derive(Clone, PartialEq)]
pub(crate) enum Standing {
    Usable,
    /// It is remote, and neither its entry nor toolcue has anything to identify the user with.
    MayNeedLogin,
    Gateway,
    Off,
    Unusable(String),
}

/// The file's entries, in every project.
pub(crate) fn survey(file: &Path, document: &Value) -> Result<Vec<SurveyedEntry>, String> {
    let (secrets, mut source) = (Secrets::default(), Source::default());
    let (mut entries, dialect) = (Vec::new(), Dialect::of(file, document));
    for entry in listed(document, &projects(document).collect::<Vec<_>>())?.unwrap_or_default() {
        let mut variables = Variables::new(file, dialect, &secrets, &mut source);
        // The client may have variables that this process lacks.
        variables.must_be_set = false;
        let server = entry::read(
            entry.key,
            entry.fields,
            "",
            &FileRestrictions::default(),
            &mut variables,
        );
        let standing = match &server {
            None if entry::is_gateway(entry.fields) => Standing::Gateway,
            None => Standing::Off,
            Some(_) if variables.has_unknown => {
                Standing::Unusable("it has a variable that only the client knows".to_owned())
            }
            Some(server) => standing_of(&server.endpoint, entry.fields),
        };
        let server = server.unwrap_or_default();
        entries.push(SurveyedEntry {
            key: entry.key.to_owned(),
            place: entry.place,
            fields: entry.fields.clone(),
            standing,
            variables: variables.used,
            start_timeout: server.start_timeout,
            call_timeout: server.call_timeout,
        });
    }
    Ok(entries)
}

fn standing_of(endpoint: &Endpoint, fields: &Value) -> Standing {
    match endpoint {
        Endpoint::Program(_) => Standing::Usable,
        // Cursor and Gemini CLI take such a URL without a type.
        Endpoint::Remote(remote) if remote.url.path().trim_end_matches('/').ends_with("/sse") => {
            Standing::Unusable("the sse transport is not supported".to_owned())
        }
        Endpoint::Remote(remote) => {
            let has_key = remote.headers.keys().any(|name| names_a_secret(name.as_str()));
            let needs_none = has_key || fields["oauth"] == false || is_loopback(&remote.url);
            if needs_none || remote.login_id.is_some() {
                Standing::Usable
            } else {
                Standing::MayNeedLogin
            }
        }
        Endpoint::Unusable(reason) => Standing::Unusable(reason.trim_start_matches(": ").to_owned()),
    }
}
