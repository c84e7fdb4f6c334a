//! A folder of Agent Skills: each `SKILL.md` is a tool, with the name and description of its front matter.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use serde_json::Value;
use walkdir::WalkDir;

use super::yaml;
use crate::encoding::decoded;
use crate::{Catalog, CatalogError, Notice, Tool};

const FILE_NAME: &str = "SKILL.md";
/// Deep enough for a marketplace of plugins that each have a folder of skills.
const MAX_DEPTH: usize = 6;
const MAX_FRONT_MATTER_BYTES: u64 = 64 << 10;

pub(super) fn is_source(path: &Path) -> bool {
    path.is_dir()
        || path
            .file_name()
            .is_some_and(|name| name.eq_ignore_ascii_case(FILE_NAME))
}

pub(super) fn read(path: &Path) -> Result<Catalog, CatalogError> {
    let (origin, mut tools, mut notices) = (path.display().to_string(), Vec::new(), Vec::new());
    // Installers link skills into each agent's folder.
    let walk = WalkDir::new(path).follow_links(true).max_depth(MAX_DEPTH);
    let mut entries = walk.sort_by_file_name().into_iter();
    while let Some(entry) = entries.next() {
        let entry = match entry {
            Ok(entry) => entry,
            Err(error) if error.depth() == 0 => {
                let (path, source) = (path.to_owned(), error.into());
                return Err(CatalogError::Io { path, source });
            }
            Err(error) => {
                notices.push(Notice::new(&origin, format!("skipped: {error}")));
                continue;
            }
        };
        let file = if entry.file_type().is_dir() {
            let names = [FILE_NAME, "skill.md"].map(|name| entry.path().join(name));
            let file = names.into_iter().find(|file| file.is_file());
            // What is inside a skill is its own material, which may include examples of skills.
            if file.is_some() || entry.file_name() == ".git" || entry.file_name() == "node_modules" {
                entries.skip_current_dir();
            }
            file
        } else {
            (entry.depth() == 0).then(|| entry.into_path())
        };
        let Some(file) = file else { continue };
        match skill(&file) {
            Ok(tool) => tools.push(tool),
            Err(reason) => notices.push(Notice::new(
                &file.display().to_string(),
                format!("skipped: {reason}"),
            )),
        }
    }
    if tools.is_empty() {
        let reason = match notices.first() {
            Some(notice) => format!("no skill could be read ({notice})"),
            None => format!("the folder holds no {FILE_NAME}"),
        };
        return Err(CatalogError::NotACatalog { origin, reason });
    }
    Ok(Catalog::assemble(tools, notices, &origin))
}

fn skill(file: &Path) -> Result<Tool, String> {
    let text = start_of(file).map_err(|error| error.to_string())?;
    let mut lines = text
        .trim_start()
        .split_terminator(['\n', '\r'])
        .filter(|line| !line.is_empty());
    let is_fence = |line: &str| line.trim_end() == "---";
    if !lines.next().is_some_and(is_fence) || !lines.clone().any(is_fence) {
        return Err("it has no front matter between two --- lines".to_owned());
    }
    let lines: Vec<_> = lines.take_while(|line| !is_fence(line)).collect();
    let parse = |text: String| yaml::documents(&text, "front matter").map(|mut found| found.next());
    let fields = parse(lines.join("\n"))
        .or_else(|error| parse(lines.iter().map(|line| as_block(line)).collect()).map_err(|_| error))
        .map_err(|error| error.to_string())?
        .unwrap_or_default();
    let text_of = |key: &str| {
        fields
            .get(key)
            .and_then(Value::as_str)
            .map(str::trim)
            .filter(|text| !text.is_empty())
    };
    let description = text_of("description").ok_or("its front matter has no description")?;
    let folder = file.canonicalize().ok();
    let folder = folder
        .as_deref()
        .and_then(|file| file.parent()?.file_name()?.to_str());
    let name = text_of("name").or(folder).ok_or("its front matter has no name")?;
    Ok(Tool::new(name, description))
}

fn start_of(file: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    decoded(File::open(file)?)?
        .take(MAX_FRONT_MATTER_BYTES)
        .read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// Agents accept a plain value with a colon in it, as in `description: Use when: asked`, which YAML does not.
fn as_block(line: &str) -> String {
    match line.split_once(": ") {
        Some((key, value))
            if !key.starts_with([' ', '\t', '#'])
                && !value.trim_start().starts_with(['"', '\'', '|', '>']) =>
        {
            format!("{key}: >-\n {}\n", value.trim())
        }
        _ => format!("{line}\n"),
    }
}
