//! Who may reach toolcue over HTTP, and when does it stop? What the gateway and the proxy share.
//!
//! [`serve`] accepts connections, checks each request's Host, Origin and token, and hands it to a [`Service`]. The
//! `toolcue` command is this crate's stable interface, and its items are not.
//!
//! | Module | Job |
//! |---|---|
//! | `server` | Accepts connections |
//! | `gate` | Checks Host and Origin, and takes the token out |
//! | `seats`, `users` | Whose token it is, and the file that says so |
//! | `listen` | The address |
//! | `service`, `body` | What answers a request, and bodies of a bounded size |
//! | `client` | The client for requests that go on to another server |
//! | `shutdown` | The runtime, and the signals that end it |

mod body;
mod client;
mod error;
mod gate;
mod listen;
mod seats;
mod server;
mod service;
mod shutdown;
mod users;

pub use body::{Body, BodyLimit, Response, refusal, whole};
pub use client::{client_for, is_loopback};
pub use error::Error;
pub use listen::Http;
pub use server::serve;
pub use service::Service;
pub use shutdown::{block_on, stop_signal};
pub use users::{UserEntry, read_users};
