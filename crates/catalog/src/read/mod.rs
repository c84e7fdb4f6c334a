//! From files to catalogs.

mod openapi;
mod shapes;
mod syntax;

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::text::decoded;
use crate::{Catalog, CatalogError, Notice, Tool};

const MAX_BYTES: u64 = 256 << 20;

/// A catalog file, and the server that its tools belong to.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Source {
    path: PathBuf,
    server: Option<String>,
}

impl Source {
    /// A file whose tools keep their names.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), server: None }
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
        let message = format!("{:?} is in another file too; here it is {:?}", tool.name(), renamed.name());
        notices.push(Notice::new(&source.path.display().to_string(), message));
        renamed
    });
    Ok(Catalog::assemble(tools.collect(), notices, "catalog"))
}

/// The file's stem, or its folder where stems clash, as in `git/tools.json` and `time/tools.json`.
fn implied_server(source: &Source, all: &[Source]) -> String {
    let stem = source.path.file_stem();
    let is_shared = all.iter().any(|other| other.path != source.path && other.path.file_stem() == stem);
    let folder = source.path.parent().and_then(Path::file_name).filter(|_| is_shared);
    folder.or(stem).unwrap_or_default().to_string_lossy().into_owned()
}

pub(crate) fn from_path(path: &Path) -> Result<Catalog, CatalogError> {
    let origin = path.display().to_string();
    let unreadable = |source| CatalogError::Io { path: path.to_owned(), source };
    let file = File::open(path).map_err(unreadable)?;
    if file.metadata().map_err(unreadable)?.len() > MAX_BYTES {
        return Err(too_large(&origin));
    }
    from_reader(file, &origin)
}

pub(crate) fn from_reader(reader: impl Read, origin: &str) -> Result<Catalog, CatalogError> {
    let mut bytes = Vec::new();
    decoded(reader)
        .and_then(|reader| reader.take(MAX_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|source| CatalogError::Io { path: origin.into(), source })?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(too_large(origin));
    }
    from_documents(&syntax::documents(&bytes, origin)?, origin)
}

pub(crate) fn from_documents(documents: &[Value], origin: &str) -> Result<Catalog, CatalogError> {
    let (tools, notices) = shapes::collect(documents, origin)?;
    Ok(Catalog::assemble(tools, notices, origin))
}

fn too_large(origin: &str) -> CatalogError {
    let reason = format!("larger than the limit of {} MiB", MAX_BYTES >> 20);
    CatalogError::TooLarge { origin: origin.to_owned(), reason }
}
