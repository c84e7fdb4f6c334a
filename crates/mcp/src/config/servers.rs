//! Which servers do a client's configuration files name?

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use super::dialect::{Dialect, Listed, listed, projects};
use super::entry::{self, Endpoint, Server};
use super::isolation;
use super::later_rules::LaterRules;
use super::project::{Approvals, way_to_project};
use super::restrictions::{FileRestrictions, is_switched_off};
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
    approvals: Option<Approvals>,
    later_rules: Option<LaterRules>,
}

impl Servers {
    /// Reads clients' configurations, and starts nothing. Of two servers of one name the later counts, and what any
    /// file switches off is off.
    ///
    /// An entry that cannot be used fails no other: it becomes a server that is down, with the reason.
    pub fn from_paths(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Self, Error> {
        let (mut servers, mut files) = (Self::default(), Vec::new());
        for path in paths {
            let path = way_to_project(path.as_ref()).join(path);
            servers.source.watch(&path);
            files.push(File::read(&path, &mut servers.source)?);
            servers.source.paths.push(path);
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
        let isolated = by_key.values().filter(|(file, _)| file.isolates());
        let private: BTreeSet<_> = isolated
            .flat_map(|(_, fields)| isolation::named_in(fields))
            .collect();
        for (key, (file, fields)) in by_key {
            let Some(mut server) = servers.read_entry(key, (file, fields), &restrictions) else {
                continue;
            };
            if let Endpoint::Program(program) = &mut server.endpoint {
                program.withheld = isolation::withheld_from(fields, &private);
            }
            if let Some(Server { name, .. }) = by_name.insert(server.name.clone(), server) {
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

    /// `None` for an entry that is off.
    fn read_entry(
        &mut self,
        key: &str,
        (file, fields): (&File, &Value),
        restrictions: &FileRestrictions,
    ) -> Option<Server> {
        if let Some(reason) = file.later_rules.as_ref().and_then(|rules| rules.why_off(key)) {
            self.warnings.push(reason);
            return None;
        }
        let place = format!("{}, server {key:?}", file.path.display());
        if file
            .approvals
            .as_ref()
            .is_some_and(|approvals| !approvals.has(key, file.dialect, fields))
        {
            let reason = format!(
                "{place}: it is new or has changed, and waits for the user to run `toolcue approve --config {}`",
                file.path.display()
            );
            let server = Server {
                name: entry::prefix_for(key),
                key: key.to_owned(),
                endpoint: Endpoint::Unusable(reason),
                ..Server::default()
            };
            return (is_switched_off(fields) != Ok(true)).then_some(server);
        }
        let mut variables = Variables::new(&file.whole, file.dialect, &self.secrets, &mut self.source);
        let mut server = entry::read(key, fields, &place, restrictions, &mut variables)?;
        server.tools.later = file
            .later_rules
            .as_ref()
            .map(|rules| rules.for_tools(key))
            .unwrap_or_default();
        Some(server)
    }

    /// What all the files switch off, and each server's last entry.
    fn merge<'a>(&mut self, files: &'a [File]) -> Result<(FileRestrictions, Entries<'a>), Error> {
        let here = std::env::current_dir().unwrap_or_default();
        let (mut restrictions, mut by_key) = (FileRestrictions::default(), Entries::new());
        // Claude Code keeps a subfolder's settings under its repository.
        let repository = here.ancestors().find(|folder| folder.join(".git").exists());
        let mut has_table = false;
        for file in files {
            let refused = |reason| file.refusal(reason);
            let project: Vec<_> = projects(&file.document)
                .filter(|(path, _)| Path::new(path) == here || Some(Path::new(path)) == repository)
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
    fn read(path: &Path, source: &mut Source) -> Result<Self, Error> {
        let document = syntax::read(path)?;
        let whole = std::fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        Ok(Self {
            dialect: Dialect::of(&std::path::absolute(path).unwrap_or_default(), &document),
            approvals: Approvals::needed_for(path, source),
            later_rules: LaterRules::of(path, source),
            path: path.to_owned(),
            whole,
            document,
        })
    }

    /// Whether its client gives a variable only to the servers that name it.
    fn isolates(&self) -> bool {
        self.dialect == Dialect::Gemini || self.document.get("mcp_servers").is_some()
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
