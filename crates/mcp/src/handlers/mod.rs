//! How is each request of the client's answered?

mod answer;
mod arguments;
mod browse;
mod call;
mod consent;
mod definitions;
mod directory;
mod forward;
mod named;
mod prediction;
mod prompts;
mod resources;
mod roots;
mod search;
mod service;
mod tools;
mod typed;

pub(crate) use self::definitions::own_tools_text;
pub(crate) use self::directory::directory;
pub(crate) use self::service::{Handler, McpService};
pub(crate) use self::typed::HttpHandler;
