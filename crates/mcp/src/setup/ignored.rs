//! Keeps a servers file out of git if the client's file was, since that may be for the keys in it.

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// A line of a repository's `info/exclude`. Unlike `.gitignore`, that file is no change for the team.
pub(super) struct Exclusion {
    list: PathBuf,
    line: String,
}

impl Exclusion {
    /// What it takes to ignore `servers_file` as `file` is. `Err` if that is needed and cannot be done.
    pub(super) fn needed(file: &Path, servers_file: &Path) -> Result<Option<Self>, String> {
        let Some(exclusion) = Self::of(servers_file) else {
            return match list_that_names(file).filter(|_| list_that_names(servers_file).is_none()) {
                Some(list) => Err(format!(
                    "{} keeps its file private; add {} there",
                    list.display(),
                    name_of(servers_file)
                )),
                None => Ok(None),
            };
        };
        let is_ignored = |file: &Path| git(file, &["check-ignore", "--", &name_of(file)]).is_some();
        // git may have the file without its keys: as a link, encrypted by a filter, or with its changes skipped.
        let says = |words: &[&str]| git(file, &[words, &["--", &name_of(file)]].concat()).unwrap_or_default();
        let is_private = is_ignored(file)
            || file.is_symlink()
            || !says(&["check-attr", "filter"]).ends_with("unspecified")
            || says(&["ls-files", "-v"]).starts_with(['S', 's', 'h']);
        Ok((is_private && !is_ignored(servers_file)).then_some(exclusion))
    }

    /// `None` outside a repository, and without git.
    pub(super) fn of(file: &Path) -> Option<Self> {
        let list = file
            .parent()?
            .join(git(file, &["rev-parse", "--git-path", "info/exclude"])?);
        let path = git(file, &["rev-parse", "--show-prefix"])? + &name_of(file);
        let escaped: String = path
            .chars()
            .flat_map(|c| "\\*?[".contains(c).then_some('\\').into_iter().chain([c]))
            .collect();
        Some(Self {
            list,
            line: format!("/{escaped}\n"),
        })
    }

    pub(super) fn add(&self) -> io::Result<()> {
        let mut text = match std::fs::read(&self.list) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            other => other?,
        };
        text.extend(text.last().is_some_and(|&last| last != b'\n').then_some(b'\n'));
        text.extend(self.line.as_bytes());
        crate::files::write_like(&self.list, &text, &self.list)
    }

    pub(super) fn remove(&self) -> io::Result<()> {
        let text = std::fs::read_to_string(&self.list).unwrap_or_default();
        let kept: String = text
            .split_inclusive('\n')
            .filter(|line| *line != self.line)
            .collect();
        if kept == text {
            Ok(())
        } else {
            crate::files::write_like(&self.list, kept.as_bytes(), &self.list)
        }
    }
}

/// What git prints in the file's folder, if it succeeds.
fn git(file: &Path, arguments: &[&str]) -> Option<String> {
    let mut git = Command::new("git");
    // A repository's own configuration may name a program as its monitor.
    git.args(["-c", "core.fsmonitor=false"])
        .args(arguments)
        .current_dir(file.parent()?);
    let output = git
        .stdin(Stdio::null())
        .output()
        .ok()
        .filter(|output| output.status.success())?;
    Some(
        String::from_utf8(output.stdout)
            .ok()?
            .trim_end_matches(['\r', '\n'])
            .to_owned(),
    )
}

fn list_that_names(file: &Path) -> Option<PathBuf> {
    let name = name_of(file);
    let names_it = |list: &PathBuf| {
        let text = std::fs::read_to_string(list).unwrap_or_default();
        text.lines()
            .any(|line| line.trim().rsplit('/').next() == Some(&name))
    };
    file.ancestors()
        .skip(1)
        .map(|folder| folder.join(".gitignore"))
        .find(names_it)
}

fn name_of(file: &Path) -> String {
    file.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}
