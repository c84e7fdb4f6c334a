//! The compiled part of the Python package, imported as `toolcue._native`.
//!
//! `python/toolcue` puts the public names on it. Only [`shortlist`]'s classes are public as they are,
//! because a route returns them and must stay fast. Everything else crosses as text or JSON.

mod adapter;
mod callbacks;
mod catalog;
mod evaluation;
mod failure;
mod fleet;
mod gate;
mod limits;
mod reports;
mod router;
mod session;
mod shortlist;
mod tracker;
mod values;

#[pyo3::pymodule]
mod _native {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        adapter::{Adapter, OfferedTool, ToolList, search_tool},
        callbacks::Embeddings,
        catalog::Catalog,
        evaluation::Evaluation,
        fleet::{Fleet, SyncTask},
        gate::{after_fork_in_child, after_fork_in_parent, before_exit, before_fork},
        limits::Settings,
        reports::{Filter, chains, export, report},
        router::Router,
        session::{Session, cache_marks, latest_request, real_call},
        shortlist::{Hit, Shortlist},
        tracker::Tracker,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pyfunction]
    fn run_command(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
        py.detach(|| toolcue_cli::run(arguments))
    }
}
