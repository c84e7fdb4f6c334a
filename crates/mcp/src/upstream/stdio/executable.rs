//! Which file does a command name on Windows?
//!
//! There `Command` tries only `.exe`, and npm installs `npx` as `npx.cmd`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::config::Program;

/// The extensions that Windows can start, in the order in which it tries them. A bare `npx` beside `npx.cmd` is a
/// script for `sh`.
const EXTENSIONS: [&str; 4] = ["com", "exe", "bat", "cmd"];

/// The command with its folder and extension, or `None` if it needs none or there is no such file.
pub(super) fn with_extension(program: &Program) -> Option<PathBuf> {
    let command = Path::new(&program.command);
    let folders = if command.components().count() > 1 {
        vec![program.folder.clone().unwrap_or_default()]
    } else {
        std::env::split_paths(&search_path(program)?)
            .filter(|folder| folder.is_absolute())
            .collect()
    };
    for folder in folders {
        for extension in EXTENSIONS {
            let file = folder.join(command).with_added_extension(extension);
            if file.is_file() {
                return Some(file);
            }
        }
    }
    None
}

/// The server's own `PATH`, in any letter case, or else the gateway's.
fn search_path(program: &Program) -> Option<OsString> {
    match program
        .environment
        .iter()
        .rfind(|(name, _)| name.eq_ignore_ascii_case("PATH"))
    {
        Some((_, path)) => Some(path.into()),
        None => std::env::var_os("PATH"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_folder_with_a_runnable_file_wins() {
        let root = tempfile::tempdir().unwrap();
        let (first, second) = (root.path().join("first"), root.path().join("second"));
        for file in [
            first.join("npx"),
            first.join("npx.cmd"),
            second.join("npx.exe"),
            second.join("v1.2.bat"),
        ] {
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            std::fs::write(file, "").unwrap();
        }
        let path = std::env::join_paths([&first, &second])
            .unwrap()
            .into_string()
            .unwrap();
        let find = |command: &str| {
            with_extension(&Program {
                command: command.to_owned(),
                arguments: Vec::new(),
                environment: vec![("Path".to_owned(), path.clone())],
                withheld: Vec::new(),
                folder: Some(root.path().to_owned()),
            })
        };
        assert_eq!(find("npx"), Some(first.join("npx.cmd")));
        assert_eq!(find("v1.2"), Some(second.join("v1.2.bat")));
        assert_eq!(find("second/npx"), Some(second.join("npx.exe")));
        assert_eq!(find("npx.cmd"), None);
        assert_eq!(find("uvx"), None);
    }
}
