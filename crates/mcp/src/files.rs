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

/// Writes a file of the user's through any link to it, with the owner and permissions of the file `like`.
pub(crate) fn write_like(file: &Path, bytes: &[u8], like: &Path) -> io::Result<()> {
    let file = std::fs::canonicalize(file).unwrap_or_else(|_| file.to_owned());
    let draft = draft_of(&file, bytes)?;
    if let Ok(metadata) = std::fs::metadata(like) {
        #[cfg(unix)]
        {
            use std::os::unix::fs::{MetadataExt, fchown};
            // Only root may give a file away. Writing in place keeps the owner of one that exists.
            if fchown(draft.as_file(), Some(metadata.uid()), Some(metadata.gid())).is_err() && file.exists() {
                return std::fs::write(file, bytes);
            }
        }
        draft.as_file().set_permissions(metadata.permissions())?;
    }
    draft.as_file().sync_all()?;
    draft.persist(file)?;
    Ok(())
}

/// Whether two paths lead to one file, by a link of either kind.
pub(crate) fn is_same_file(one: &Path, other: &Path) -> bool {
    #[cfg(unix)]
    let identity = |file: &Path| {
        use std::os::unix::fs::MetadataExt;
        file.metadata()
            .ok()
            .map(|metadata| (metadata.dev(), metadata.ino()))
    };
    #[cfg(not(unix))]
    let identity = |file: &Path| file.canonicalize().ok();
    identity(one).is_some_and(|known| Some(known) == identity(other))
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
