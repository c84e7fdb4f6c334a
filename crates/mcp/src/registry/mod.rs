//! What do the servers offer now?

mod cache;
mod changes;
mod definitions;
mod resources;
mod schema;
mod tokens;
mod tools;
mod user;
mod view;
mod worker;

pub(crate) use self::cache::ToolList;
pub(crate) use self::changes::{Change, ListChanges};
pub(crate) use self::resources::ResourceRoutes;
pub(crate) use self::tools::{LastStart, ToolRegistry};
pub(crate) use self::user::{Account, Activity, User};
pub(crate) use self::view::AllowedTool;
pub(crate) use self::worker::Worker;
