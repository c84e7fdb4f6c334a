//! The files that a writer keeps open.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::cutoffs::Cutoffs;
use super::disk::{DiskFile, Stat};
use super::view::View;
use crate::model::ids::FreshIds;

/// The log's path is checked only this often. The check costs more than a write, and only detects a deleted or
/// moved folder.
const PATH_TRUSTED_FOR: Duration = Duration::from_micros(100);

/// What stays open between writes.
#[derive(Default)]
pub(super) struct Handles {
    pub(super) process: u32,
    pub(super) ids: FreshIds,
    pub(super) lock: Option<Arc<dyn DiskFile>>,
    /// Its length is where the next frame goes.
    pub(super) log: Option<View>,
    /// When the log's path was last seen to lead to that file.
    pub(super) path_checked: Option<Instant>,
    /// With the look of their file when they were read.
    pub(super) cutoffs: (Option<Stat>, Arc<Cutoffs>),
}

impl Handles {
    /// Whether no one else has written since this writer last did.
    pub(super) fn is_undisturbed(&self) -> bool {
        self.path_checked
            .is_some_and(|checked| checked.elapsed() < PATH_TRUSTED_FOR)
            && self
                .log
                .as_ref()
                .is_some_and(|view| view.file.end().is_ok_and(|end| end == view.stat.len))
    }
}
