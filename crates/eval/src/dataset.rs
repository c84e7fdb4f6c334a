use std::ops::ControlFlow;
use std::path::Path;

use toolcue::{Catalog, Entry, Transcript};
use toolcue_traces::{LogItem, LogReader};

use crate::EvalError;

/// Gold sessions, split into those to learn from and those to score.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Dataset {
    /// What reports call it.
    pub name: String,
    /// Its tools.
    pub catalog: Catalog,
    /// The history.
    pub train: Vec<Transcript>,
    /// The sessions to predict. Nothing is learned from them.
    pub test: Vec<Transcript>,
}

impl Dataset {
    /// A dataset made in memory.
    pub fn new(
        name: impl Into<String>,
        catalog: Catalog,
        train: Vec<Transcript>,
        test: Vec<Transcript>,
    ) -> Self {
        Self {
            name: name.into(),
            catalog,
            train,
            test,
        }
    }

    /// Whether this folder has a `tools.json` and a `test.jsonl`.
    #[doc(hidden)]
    pub fn is_at(folder: impl AsRef<Path>) -> bool {
        ["tools.json", "test.jsonl"]
            .iter()
            .all(|file| folder.as_ref().join(file).is_file())
    }

    /// Reads a folder with `tools.json`, `test.jsonl` and perhaps `train.jsonl`.
    pub fn from_path(folder: impl AsRef<Path>) -> Result<Self, EvalError> {
        let folder = folder.as_ref();
        let catalog = Catalog::from_path(folder.join("tools.json")).map_err(toolcue::Error::from)?;
        let train = Some(folder.join("train.jsonl")).filter(|file| file.exists());
        let train = train.map(|file| sessions(&file)).transpose()?.unwrap_or_default();
        let name = folder.file_name().unwrap_or(folder.as_os_str()).to_string_lossy();
        Ok(Self::new(
            name,
            catalog,
            train,
            sessions(&folder.join("test.jsonl"))?,
        ))
    }
}

fn sessions(file: &Path) -> Result<Vec<Transcript>, EvalError> {
    let mut sessions = Vec::new();
    LogReader::new().strict(true).read_path(file, |item| {
        if let LogItem::Entry(Entry::Session(mut transcript)) = item {
            // Figures must not depend on where the folder is.
            transcript.origin = Some(sessions.len().to_string());
            transcript.fingerprint = None;
            sessions.push(transcript);
        }
        ControlFlow::Continue(())
    })?;
    Ok(sessions)
}
