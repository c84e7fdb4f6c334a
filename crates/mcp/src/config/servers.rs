//! Which servers do a client's configuration files name?

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use super::dialect::{Dialect, Listed, listed, projects};
use super::entry::{self, Server};
use super::restrictions::FileRestrictions;
use super::secrets::Secrets;
use super::source::Source;
use super::syntax;
use super::variables::Variables;
use crate::error::Error;

/// Tells a gateway that a gateway on the same files started it, through a script that hid the command.
pub(crate) const PARENT_VARIABLE: &str = "TOOLCUE_PARENT_GATEWAY";

/// The servers of some MCP configuration files.
#[derive(Default)]
pub struct Servers {
    /// Sorted by name.
    pub(crate) entries: Vec<Server>,
    pub(crate) secrets: Secrets,
    /// The value of [`PARENT_VARIABLE`] for these files.
    pub(crate) config_id: String,
    pub(crate) source: Source,
    pub(crate) warnings: Vec<String>,
}

struct File {
    path: PathBuf,
    /// With its links followed.
    whole: PathBuf,
    document: Value,
    dialect: Dialect,
}

impl Servers {
    /// Reads clients' configurations, and starts nothing. Of two servers of one name the later counts, and what any
    /// file switches off is off.
    ///
    /// An entry that cannot be used fails no other: it becomes a server that is down, with the reason.
    pub fn from_paths(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Self, Error> {
        let (mut servers, mut files) = (Self::default(), Vec::new());
        for path in paths {
            servers.source.paths.push(path.as_ref().to_owned());
            servers.source.watch(path.as_ref());
            files.push(File::read(path.as_ref())?);
        }
        let paths: Vec<_> = files
            .iter()
            .map(|file| file.whole.as_os_str().as_encoded_bytes())
            .collect();
        servers.config_id = format!("{:x}", xxh3_64(&paths.join(&b'\n')));
        if std::env::var(PARENT_VARIABLE).is_ok_and(|parent| parent == servers.config_id) {
            return Ok(servers);
        }
        let (restrictions, by_key) = servers.merge(&files)?;
        let mut by_name = BTreeMap::new();
        for (key, (file, fields)) in by_key {
            let mut variables =
                Variables::new(&file.whole, file.dialect, &servers.secrets, &mut servers.source);
            let place = format!("{}, server {key:?}", file.path.display());
            if let Some(server) = entry::read(key, fields, &place, &restrictions, &mut variables)
                && let Some(Server { name, .. }) = by_name.insert(server.name.clone(), server)
            {
                return Err(file.refusal(format!(
                    "two servers' tools would be named {name}__*; rename {key:?}"
                )));
            }
        }
        if by_name.is_empty() {
            let warning = "the configuration lists no server that is on, but for the gateway itself";
            servers.warnings.push(warning.to_owned());
        }
        servers.entries = by_name.into_values().collect();
        Ok(servers)
    }

    /// What all the files switch off, and each server's last entry.
    fn merge<'a>(&mut self, files: &'a [File]) -> Result<(FileRestrictions, Entries<'a>), Error> {
        let here = std::env::current_dir().unwrap_or_default();
        let (mut restrictions, mut by_key) = (FileRestrictions::default(), Entries::new());
        let mut has_table = false;
        for file in files {
            let refused = |reason| file.refusal(reason);
            let project: Vec<_> = projects(&file.document)
                .filter(|(path, _)| Path::new(path) == here)
                .collect();
            restrictions.add(&file.document, file.dialect).map_err(refused)?;
            for (_, section) in &project {
                restrictions.add(section, Dialect::Common).map_err(refused)?;
            }
            let entries = listed(&file.document, &project).map_err(refused)?;
            has_table |= entries.is_some();
            for Listed { key, fields, .. } in entries.unwrap_or_default() {
                if let Some((earlier, earlier_fields)) = by_key.insert(key, (file, fields))
                    && earlier.whole != file.whole
                    && earlier_fields != fields
                {
                    let (path, earlier) = (file.path.display(), earlier.path.display());
                    self.warnings
                        .push(format!("{path}: server {key:?} replaces the one in {earlier}"));
                }
            }
        }
        if let Some(file) = files.first().filter(|_| !has_table) {
            let reason = "no servers are listed; put them under mcpServers, servers or [mcp_servers]";
            return Err(file.refusal(reason.to_owned()));
        }
        for name in restrictions.unmatched(&by_key.keys().copied().collect::<Vec<_>>()) {
            self.warnings
                .push(format!("the disabled server {name:?} matches no server"));
        }
        Ok((restrictions, by_key))
    }
}

type Entries<'a> = BTreeMap<&'a str, (&'a File, &'a Value)>;

impl File {
    fn read(path: &Path) -> Result<Self, Error> {
        let document = syntax::read(path)?;
        let whole = std::fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        Ok(Self {
            dialect: Dialect::of(&std::path::absolute(path).unwrap_or_default(), &document),
            path: path.to_owned(),
            whole,
            document,
        })
    }

    fn refusal(&self, reason: String) -> Error {
        Error::Config {
            path: self.path.clone(),
            reason,
        }
    }
}

impl std::fmt::Debug for Servers {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list()
            .entries(self.entries.iter().map(|server| &server.name))
            .finish()
    }
}
