//! How does an agent in any language get a working set? Through a proxy between it and its model.
//!
//! This crate is what `toolcue proxy` runs, and that command is its stable interface. It does only I/O. What is sent
//! to the model and to the client is decided in `toolcue`'s `wire/intercept`.
//!
//! A module imports only from those below it:
//!
//! | Module | Job |
//! |---|---|
//! | `proxy` | Its settings, and serving |
//! | `service` | Decides whether a request is routed or passes |
//! | `rounds` | Asks the model until it has something for the client |
//! | `upstream` | Sends a request on, and hands its reply back |
//! | `caller` | A request's key and conversation, by its headers |
//! | `stores` | Which history a key has |

mod caller;
mod error;
mod proxy;
mod rounds;
mod service;
mod stores;
mod upstream;

pub use error::Error;
pub use proxy::{Account, Proxy};
pub use stores::stores_of_keys;

fn log(message: impl std::fmt::Display) {
    use std::io::Write;

    let line = format!(
        "toolcue: {}\n",
        toolcue_catalog::internal::printable(&message.to_string())
    );
    // With stderr gone there is nobody left to tell.
    _ = std::io::stderr().write_all(line.as_bytes());
}
