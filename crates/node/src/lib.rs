//! The compiled part of the npm package. `node/src/native.ts` declares it, and the rest of `node/src` puts
//! the public names on it. Data crosses as text or JSON, which that side has checked for its types.

#![allow(missing_docs, reason = "the public names are documented in node/src")]
#![allow(clippy::too_many_arguments, reason = "node/src names the arguments")]

pub mod adapter;
pub mod catalog;
mod limits;
pub mod router;
pub mod session;
pub mod shortlist;
pub mod tracker;
pub mod work;
