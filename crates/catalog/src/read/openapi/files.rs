//! Follows an OpenAPI document's references: within it, and to files in or below its folder.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use serde_json::Value;

use crate::CatalogError;
use crate::json::{MAX_VALUES, count_values};
use crate::read::{MAX_BYTES, open, read_all, syntax, too_large};
use crate::schema::lookup;

const MAX_FILES: usize = 20_000;
/// A referenced file is parsed while the others are in memory, so it may have only a share of the values.
const MAX_FILE_BYTES: u64 = 16 << 20;
/// The characters of a file's path that must be escaped in a reference.
const RESERVED: &AsciiSet = &CONTROLS.add(b'#').add(b'%').add(b':');
const OUTSIDE: &str = "is outside the document's folder, and is not followed";

/// Why a reference leads nowhere.
#[derive(Clone)]
pub(super) enum Fault {
    /// Completes a sentence about the reference. The rest of the document is read.
    Unresolved(String),
    PastLimit(String),
}

/// A document and the files that it refers to, each read once, when it is first needed.
pub(super) struct Files<'a> {
    root: &'a Value,
    /// The document's own file, with links resolved.
    path: Option<PathBuf>,
    /// Filled in order and never moved, so that a file can be borrowed while others are added.
    loaded: OnceCell<Vec<OnceCell<Value>>>,
    /// By path from the document's folder, the file's place in `loaded`.
    places: RefCell<HashMap<PathBuf, Result<usize, Fault>>>,
    bytes: Cell<u64>,
    values: Cell<usize>,
}

impl<'a> Files<'a> {
    pub(super) fn new(root: &'a Value, path: Option<&Path>) -> Self {
        let path = path
            .and_then(|path| path.canonicalize().ok())
            .filter(|path| path.is_file());
        let bytes = path
            .as_ref()
            .and_then(|path| path.metadata().ok())
            .map_or(0, |found| found.len());
        Self {
            root,
            path,
            loaded: OnceCell::new(),
            places: RefCell::default(),
            bytes: bytes.into(),
            values: 0.into(),
        }
    }

    /// What a reference points to. Those inside the result can be resolved in the same way.
    pub(super) fn resolve(&self, reference: &str) -> Result<&Value, Fault> {
        let (file, fragment) = reference.split_at(reference.find('#').unwrap_or(reference.len()));
        let document = if file.is_empty() {
            self.root
        } else {
            self.document(file)?
        };
        if fragment.is_empty() {
            return Ok(document);
        }
        // `file.yaml#name` is a common slip for `file.yaml#/name`.
        lookup(document, fragment)
            .or_else(|| document.get(&fragment[1..]))
            .ok_or_else(|| unresolved("leads to nothing"))
    }

    fn document(&self, file: &str) -> Result<&Value, Fault> {
        if is_url(file) {
            return Err(unresolved("is a URL, which is never fetched"));
        }
        let own_path = self
            .path
            .as_ref()
            .ok_or_else(|| unresolved("is a file, but the document was not read from one"))?;
        let relative = within_folder(&percent_decode_str(file).decode_utf8_lossy())
            .ok_or_else(|| unresolved(OUTSIDE))?;
        if own_path.file_name() == Some(relative.as_os_str()) {
            return Ok(self.root);
        }
        let loaded = self.loaded.get_or_init(|| {
            self.values.set(count_values(self.root));
            vec![OnceCell::new(); MAX_FILES]
        });
        let mut places = self.places.borrow_mut();
        let next = places.len();
        let place = places.entry(relative).or_insert_with_key(|relative| {
            let slot = loaded
                .get(next)
                .ok_or_else(|| past_limit(&format!("{MAX_FILES} files")))?;
            let document = self.load(own_path.parent().unwrap_or(own_path), relative)?;
            slot.get_or_init(|| document);
            Ok(next)
        });
        Ok(loaded[place.clone()?].get().unwrap_or(&Value::Null))
    }

    fn load(&self, folder: &Path, relative: &Path) -> Result<Value, Fault> {
        let unreadable = |reason: &dyn std::fmt::Display| unresolved(&format!("cannot be read ({reason})"));
        let path = folder
            .join(relative)
            .canonicalize()
            .map_err(|error| unreadable(&error))?;
        // A symbolic link can lead out, and a pipe or a device would never end.
        if !path.starts_with(folder) {
            return Err(unresolved(OUTSIDE));
        }
        let size = path
            .metadata()
            .ok()
            .filter(|found| found.is_file())
            .ok_or_else(|| unreadable(&"it is no file"))?
            .len();
        self.bytes.set(self.bytes.get() + size);
        if size > MAX_FILE_BYTES || self.bytes.get() > MAX_BYTES {
            return Err(past_limit(&format!(
                "{} MiB each and {} MiB in all",
                MAX_FILE_BYTES >> 20,
                MAX_BYTES >> 20
            )));
        }

        let (origin, mut document) = (relative.display().to_string(), Value::Null);
        let mut keep = |value| {
            self.values.set(self.values.get() + count_values(&value));
            document = value;
            if self.values.get() > MAX_VALUES / 2 {
                Err(too_large(&origin, String::new()))
            } else {
                Ok(())
            }
        };
        let bytes = open(&path).and_then(|file| read_all(file, &origin));
        match bytes.and_then(|bytes| syntax::for_each_document(&bytes, &origin, &mut keep)) {
            Ok(()) => {}
            Err(CatalogError::TooLarge { .. }) => {
                return Err(past_limit(&format!("{} million values", MAX_VALUES / 2_000_000)));
            }
            Err(error) => return Err(unreadable(&error)),
        }
        let parts = relative
            .iter()
            .map(|part| utf8_percent_encode(&part.to_string_lossy(), RESERVED).to_string());
        rebase(&mut document, &parts.collect::<Vec<_>>().join("/"));
        Ok(document)
    }
}

/// Rewrites the references in a file to start from the document's folder.
fn rebase(node: &mut Value, file: &str) {
    match node {
        Value::Array(items) => items.iter_mut().for_each(|item| rebase(item, file)),
        Value::Object(fields) => {
            if let Some(Value::String(reference)) = fields.get_mut("$ref") {
                if reference.starts_with('#') {
                    reference.insert_str(0, file);
                } else if !is_url(reference) && !reference.starts_with('/') {
                    reference.insert_str(0, &file[..file.rfind('/').map_or(0, |slash| slash + 1)]);
                }
            }
            fields.values_mut().for_each(|value| rebase(value, file));
        }
        _ => {}
    }
}

fn is_url(reference: &str) -> bool {
    reference.starts_with("//")
        || reference
            .split(['/', '#'])
            .next()
            .is_some_and(|first| first.contains(':'))
}

/// The path without `.` and `..`, unless it is absolute or climbs above where it starts.
fn within_folder(path: &str) -> Option<PathBuf> {
    let mut within = PathBuf::new();
    for component in Path::new(path).components() {
        match component {
            Component::Normal(name) => within.push(name),
            Component::CurDir => {}
            Component::ParentDir if within.pop() => {}
            _ => return None,
        }
    }
    Some(within)
}

fn unresolved(reason: &str) -> Fault {
    Fault::Unresolved(reason.to_owned())
}

fn past_limit(limit: &str) -> Fault {
    Fault::PastLimit(format!(
        "the files that it refers to are past the limit of {limit}"
    ))
}
