//! Which of a client's files may have rules?

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::rules::{About, Reader, Rule, Scope};
use super::{Host, front_matter, servers_file};
use crate::config::{projects, syntax};

/// Plugins keep their agents about this deep, and a link may lead in a circle.
const MAX_DEPTH: usize = 7;
/// In a plugin's own folders, other JSON and TOML is its data.
const MANIFESTS: [&str; 3] = ["hooks.json", "plugin.json", "gemini-extension.json"];
const RULE_FOLDERS: [&str; 5] = ["hooks", "policies", "agents", "managed-settings.d", "opencode"];

impl Host {
    /// The rules that hold where the client is started in any of these folders.
    pub(crate) fn rules(&self, folders: &[PathBuf]) -> Vec<Rule> {
        let (mut rules, mut seen) = (Vec::new(), HashSet::new());
        for (path, scope) in self.places(folders) {
            for file in files_at(&path, 0) {
                if seen.insert(file.canonicalize().unwrap_or_else(|_| file.clone())) {
                    let mut reader = Reader {
                        host: self,
                        file: &file,
                        scope,
                        folders,
                        rules: &mut rules,
                    };
                    match document_of(&file) {
                        Some(document) => reader.read(&document),
                        None => reader.add(About::Everything, "content that toolcue cannot read"),
                    }
                }
            }
        }
        rules
    }

    /// The files and folders that the rules come from, whether or not they exist.
    pub(in crate::config) fn places(&self, folders: &[PathBuf]) -> Vec<(PathBuf, Scope)> {
        let with_moved = |file: PathBuf| [servers_file(&file), file];
        let managed = self
            .managed_settings
            .iter()
            .map(|path| (path.clone(), Scope::Managed));
        let own = self
            .user_files
            .iter()
            .cloned()
            .flat_map(with_moved)
            .chain(self.user_settings.clone());
        let mut places: Vec<_> = managed.chain(own.map(|path| (path, Scope::User))).collect();
        for folder in folders.iter().flat_map(|folder| folder.ancestors()) {
            let files = self
                .project_files
                .iter()
                .flat_map(|file| with_moved(folder.join(file)));
            let settings = self.project_settings.iter().map(|path| folder.join(path));
            places.extend(files.chain(settings).map(|path| (path, Scope::Project)));
        }
        places
    }

    /// The folders that the client remembers having run in.
    pub(crate) fn known_projects(&self) -> Vec<PathBuf> {
        let files = self.user_files.iter().chain(&self.user_settings);
        let documents = files
            .filter(|file| file.is_file())
            .filter_map(|file| syntax::read(file).ok());
        let folders = |document: Value| {
            projects(&document)
                .map(|(folder, _)| folder.into())
                .collect::<Vec<_>>()
        };
        documents.flat_map(folders).collect()
    }
}

fn files_at(path: &Path, depth: usize) -> Vec<PathBuf> {
    let is_among = |path: Option<&Path>, names: &[&str]| {
        path.is_some_and(|path| names.iter().any(|name| path.ends_with(name)))
    };
    if path.is_file() {
        let may_have_rules = match extension_of(path) {
            _ if depth == 0 => true,
            "md" => true,
            "json" | "jsonc" | "toml" => {
                is_among(Some(path), &MANIFESTS) || is_among(path.parent(), &RULE_FOLDERS)
            }
            "js" | "mjs" | "ts" => is_among(path.parent(), &["plugin", "plugins"]),
            _ => false,
        };
        return Vec::from_iter(may_have_rules.then(|| path.to_owned()));
    }
    if depth == MAX_DEPTH || is_among(Some(path), &["node_modules", ".git"]) {
        return Vec::new();
    }
    let entries = std::fs::read_dir(path).into_iter().flatten().flatten();
    let mut files: Vec<_> = entries
        .flat_map(|entry| files_at(&entry.path(), depth + 1))
        .collect();
    files.sort();
    files
}

fn document_of(file: &Path) -> Option<Value> {
    let text = syntax::read_text(file).ok()?;
    match extension_of(file) {
        "md" => Some(front_matter::parse(&text)),
        // What a plugin of opencode's does with a call cannot be told from its code.
        "js" | "mjs" | "ts" => {
            let sees_calls = ["tool.", "permission"].iter().any(|hook| text.contains(hook));
            (!sees_calls).then_some(Value::Null)
        }
        _ => syntax::parse(&text).ok(),
    }
}

fn extension_of(file: &Path) -> &str {
    file.extension()
        .and_then(|extension| extension.to_str())
        .unwrap_or_default()
}
