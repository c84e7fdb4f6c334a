//! Files that only their owner can read, and that are never seen half written.

use std::fs::{DirBuilder, File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

/// Where a user's logins and backups are kept.
pub(crate) fn user_folder() -> io::Result<PathBuf> {
    let folder = config_home().ok_or_else(|| io::Error::other("there is no home folder; set HOME"))?;
    Ok(folder.join("toolcue"))
}

/// `~/.config`, unless `XDG_CONFIG_HOME` names another folder.
pub(crate) fn config_home() -> Option<PathBuf> {
    folder_in("XDG_CONFIG_HOME").or_else(|| Some(std::env::home_dir()?.join(".config")))
}

/// The folder that a variable names.
pub(crate) fn folder_in(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable)
        .map(PathBuf::from)
        .filter(|folder| folder.is_absolute())
}

pub(crate) fn write_private(file: &Path, bytes: &[u8]) -> io::Result<()> {
    draft_of(file, bytes)?.persist(file)?;
    Ok(())
}

/// Writes a file of the user's through any link to it, with the permissions of the file `like`.
pub(crate) fn write_like(file: &Path, bytes: &[u8], like: &Path) -> io::Result<()> {
    let file = std::fs::canonicalize(file).unwrap_or_else(|_| file.to_owned());
    let draft = draft_of(&file, bytes)?;
    if let Ok(metadata) = std::fs::metadata(like) {
        draft.as_file().set_permissions(metadata.permissions())?;
    }
    draft.as_file().sync_all()?;
    draft.persist(file)?;
    Ok(())
}

/// An empty file to take a lock on.
pub(crate) fn open_lock(file: &Path) -> io::Result<File> {
    make_folder_of(file)?;
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
        .read(true)
        .write(true)
        .create(true)
        .truncate(false)
        .open(file)
}

fn draft_of(file: &Path, bytes: &[u8]) -> io::Result<NamedTempFile> {
    let mut draft = NamedTempFile::new_in(make_folder_of(file)?)?;
    draft.write_all(bytes)?;
    Ok(draft)
}

fn make_folder_of(file: &Path) -> io::Result<&Path> {
    let folder = file.parent().ok_or(io::ErrorKind::NotFound)?;
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)?;
    Ok(folder)
}
