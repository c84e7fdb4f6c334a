//! From files to catalogs.

mod openapi;
mod shapes;
mod skills;
mod syntax;
mod yaml;

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde_json::Value;

use self::shapes::Collector;
use crate::encoding::decoded;
use crate::{Catalog, CatalogError, Notice, Tool};

const MAX_BYTES: u64 = 256 << 20;
/// This bounds memory, because a tool takes a few hundred bytes however short its definition is.
const MAX_TOOLS: usize = 1_000_000;
/// This bounds one definition, because converting it makes several copies of its tree.
const MAX_TOOL_VALUES: usize = 1_000_000;

/// A catalog file, and the server that its tools belong to.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Source {
    path: PathBuf,
    server: Option<String>,
}

impl Source {
    /// A file whose tools keep their names.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self {
            path: path.into(),
            server: None,
        }
    }

    /// Names each of the file's tools `server__tool`.
    #[must_use]
    pub fn server(mut self, server: impl Into<String>) -> Self {
        self.server = Some(server.into());
        self
    }
}

pub(crate) fn from_sources(sources: Vec<Source>) -> Result<Catalog, CatalogError> {
    let mut notices = Vec::new();
    let mut found: Vec<(&Source, Tool)> = Vec::new();
    for source in &sources {
        let catalog = from_path(&source.path)?;
        notices.extend_from_slice(catalog.notices());
        found.extend(catalog.tools().iter().cloned().map(|tool| match &source.server {
            Some(server) => (source, tool.on_server(server)),
            None => (source, tool),
        }));
    }
    let mut first_of_name: HashMap<&str, (&Tool, bool)> = HashMap::new();
    for (_, tool) in &found {
        let (first, contested) = first_of_name.entry(tool.name()).or_insert((tool, false));
        *contested |= *first != tool;
    }
    let tools = found.iter().map(|(source, tool)| {
        if source.server.is_some() || !first_of_name[tool.name()].1 {
            return tool.clone();
        }
        let renamed = tool.clone().on_server(&implied_server(source, &sources));
        let message = format!(
            "{:?} is in another file too; here it is {:?}",
            tool.name(),
            renamed.name()
        );
        notices.push(Notice::new(&source.path.display().to_string(), message));
        renamed
    });
    Ok(Catalog::assemble(tools.collect(), notices, "catalog"))
}

/// The file's stem, or its folder where stems clash, as in `git/tools.json` and `time/tools.json`.
fn implied_server(source: &Source, all: &[Source]) -> String {
    let stem = source.path.file_stem();
    let is_shared = all
        .iter()
        .any(|other| other.path != source.path && other.path.file_stem() == stem);
    let folder = source
        .path
        .parent()
        .and_then(Path::file_name)
        .filter(|_| is_shared);
    folder.or(stem).unwrap_or_default().to_string_lossy().into_owned()
}

pub(crate) fn from_path(path: &Path) -> Result<Catalog, CatalogError> {
    if skills::is_source(path) {
        return skills::read(path);
    }
    from_reader(open(path)?, &path.display().to_string(), Some(path))
}

/// `path` is where the text came from, if references to files beside it may be followed.
pub(crate) fn from_reader(
    reader: impl Read,
    origin: &str,
    path: Option<&Path>,
) -> Result<Catalog, CatalogError> {
    let mut collector = Collector::new(origin, path);
    let bytes = read_all(reader, origin)?;
    syntax::for_each_document(&bytes, origin, &mut |document| collector.add_document(&document))?;
    drop(bytes);
    collector.finish()
}

pub(crate) fn from_value(document: &Value) -> Result<Catalog, CatalogError> {
    let mut collector = Collector::new("catalog", None);
    collector.add_document(document)?;
    collector.finish()
}

fn open(path: &Path) -> Result<File, CatalogError> {
    let unreadable = |source| CatalogError::Io {
        path: path.to_owned(),
        source,
    };
    let file = File::open(path).map_err(unreadable)?;
    if file.metadata().map_err(unreadable)?.len() > MAX_BYTES {
        return Err(too_many_bytes(&path.display().to_string()));
    }
    Ok(file)
}

fn read_all(reader: impl Read, origin: &str) -> Result<Vec<u8>, CatalogError> {
    let mut bytes = Vec::new();
    decoded(reader)
        .and_then(|reader| reader.take(MAX_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|source| CatalogError::Io {
            path: origin.into(),
            source,
        })?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(too_many_bytes(origin));
    }
    Ok(bytes)
}

fn too_many_bytes(origin: &str) -> CatalogError {
    too_large(
        origin,
        format!("larger than the limit of {} MiB", MAX_BYTES >> 20),
    )
}

fn too_large(origin: &str, reason: String) -> CatalogError {
    CatalogError::TooLarge {
        origin: origin.to_owned(),
        reason,
    }
}
