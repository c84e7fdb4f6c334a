//! Hugging Face's cache, in the place and the layout that its other clients use.

use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, iter};

use crate::digest::Digest;

/// Holds each file's content, under its hash.
const BLOBS: &str = "blobs";
/// Names the commit whose files are in use.
const MAIN: &str = "refs/main";
/// A file has a name with this start only while it is put in its place.
const SCRATCH_PREFIX: &str = ".tmp";
/// One that is older was left by a process that was killed.
const SCRATCH_LIFE: Duration = Duration::from_secs(3600);

/// One model's part of the cache.
pub(crate) struct Cache(PathBuf);

/// An empty variable counts as unset.
pub(crate) fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn folder(name: &str) -> Option<PathBuf> {
    let folder = PathBuf::from(env::var_os(name).filter(|value| !value.is_empty())?);
    match folder.strip_prefix("~") {
        Ok(rest) => Some(env::home_dir()?.join(rest)),
        Err(_) => Some(folder),
    }
}

fn home() -> Option<PathBuf> {
    let caches = || folder("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
    folder("HF_HOME").or_else(|| Some(caches()?.join("huggingface")))
}

/// The user's access token, if there is one.
pub(crate) fn token() -> Option<String> {
    variable("HF_TOKEN").or_else(|| {
        let path = folder("HF_TOKEN_PATH").or_else(|| Some(home()?.join("token")))?;
        Some(fs::read_to_string(path).ok()?.trim().to_owned()).filter(|token| !token.is_empty())
    })
}

/// Whether the file is a link to a blob whose content is not what its name says.
pub(crate) fn is_damaged(path: &Path) -> bool {
    let digest = || Digest::parse(fs::read_link(path).ok()?.file_name()?.to_str()?);
    let is_whole = |digest: Digest| File::open(path).and_then(|file| digest.matches(&file));
    digest().is_some_and(|digest| is_whole(digest).is_ok_and(|is_whole| !is_whole))
}

impl Cache {
    /// `None` if the user has no home folder.
    pub(crate) fn of(id: &str) -> Option<Self> {
        let root = folder("HF_HUB_CACHE").or_else(|| Some(home()?.join("hub")))?;
        Some(Self(root.join(format!("models--{}", id.replace('/', "--")))))
    }

    pub(crate) fn get(&self, file: &str) -> Option<PathBuf> {
        let commit = fs::read_to_string(self.0.join(MAIN)).ok()?;
        Some(self.path(commit.trim(), file)).filter(|path| path.exists())
    }

    fn path(&self, commit: &str, file: &str) -> PathBuf {
        self.0.join("snapshots").join(commit).join(file)
    }

    /// A file without a name, of which nothing is left however the process ends.
    pub(crate) fn unnamed_file(&self) -> io::Result<File> {
        let blobs = self.0.join(BLOBS);
        fs::create_dir_all(&blobs)?;
        tempfile::tempfile_in(blobs)
    }

    /// Makes `content` the model's `file` as of this commit.
    pub(crate) fn put(
        &self,
        commit: &str,
        file: &str,
        mut content: File,
        digest: Option<&Digest>,
    ) -> io::Result<PathBuf> {
        let path = self.path(commit, file);
        content.rewind()?;
        match digest.filter(|_| cfg!(unix)) {
            Some(digest) => {
                write(content, &self.0.join(BLOBS).join(digest.as_str()))?;
                // The link is relative, so that the cache can be moved.
                let up = iter::repeat_n("..", Path::new(file).components().count() + 1);
                link(&PathBuf::from_iter(up.chain([BLOBS, digest.as_str()])), &path)?;
            }
            None => write(content, &path)?,
        }
        write(commit.as_bytes(), &self.0.join(MAIN))?;
        Ok(path)
    }
}

fn write(mut content: impl Read, path: &Path) -> io::Result<()> {
    // Unlike a temporary file, this gets the usual permissions, so that other users can read a shared cache.
    let mut copy = scratch().make_in(tidy_parent(path)?, |path| File::create_new(path))?;
    io::copy(&mut content, copy.as_file_mut())?;
    copy.as_file().sync_all()?;
    copy.persist(path)?;
    Ok(())
}

#[cfg(unix)]
fn link(target: &Path, path: &Path) -> io::Result<()> {
    let link = scratch().make_in(tidy_parent(path)?, |path| {
        std::os::unix::fs::symlink(target, path)
    })?;
    Ok(link.persist(path)?)
}

#[cfg(not(unix))]
fn link(_: &Path, _: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

fn scratch() -> tempfile::Builder<'static, 'static> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(SCRATCH_PREFIX);
    builder
}

/// Creates the folder of `path`, and clears it of abandoned scratch files.
fn tidy_parent(path: &Path) -> io::Result<&Path> {
    let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    fs::create_dir_all(folder)?;
    for entry in fs::read_dir(folder)?.flatten() {
        let age = || entry.metadata().ok()?.modified().ok()?.elapsed().ok();
        if entry.file_name().to_string_lossy().starts_with(SCRATCH_PREFIX) && age() > Some(SCRATCH_LIFE) {
            _ = fs::remove_file(entry.path());
        }
    }
    Ok(folder)
}
