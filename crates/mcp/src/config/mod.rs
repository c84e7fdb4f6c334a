//! What has the user asked for: which servers, with which options, and what in them is secret?

mod dialect;
mod entry;
mod env_file;
pub(crate) mod hosts;
mod isolation;
mod later_rules;
mod logins;
mod options;
mod project;
mod remote;
mod restrictions;
mod rules;
mod secrets;
mod servers;
mod source;
mod survey;
pub(crate) mod syntax;
mod tool_rules;
mod variables;

pub(crate) use self::dialect::{at, projects};
pub(crate) use self::entry::{Endpoint, Program, Server, prefix_for};
pub(crate) use self::logins::{Login, LoginFile};
pub use self::options::{Confirm, Options, Timeouts};
pub(crate) use self::options::{MAX_TIMEOUT, Profile};
pub use self::project::{Unapproved, way_to_project};
pub(crate) use self::remote::{OAuthSettings, Remote};
pub(crate) use self::rules::Rules;
pub(crate) use self::secrets::Secrets;
pub(crate) use self::servers::PARENT_VARIABLE;
pub use self::servers::Servers;
pub(crate) use self::source::Source;
pub(crate) use self::survey::{Standing, SurveyedEntry, survey};
pub(crate) use self::variables::UsedVariable;
