//! One module for each command: its arguments, and how it prints what the libraries return.

pub(crate) mod approve;
pub(crate) mod audit;
mod batch_keys;
pub(crate) mod catalog;
pub(crate) mod chains;
pub(crate) mod digest;
pub(crate) mod eval;
pub(crate) mod export;
pub(crate) mod init;
pub(crate) mod learn;
mod live;
pub(crate) mod login;
pub(crate) mod next;
pub(crate) mod proxy;
mod replay;
pub(crate) mod report;
pub(crate) mod route;
pub(crate) mod serve;
pub(crate) mod status;
pub(crate) mod store;
pub(crate) mod sync;
