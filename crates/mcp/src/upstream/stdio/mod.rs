//! A server that is a child process.

mod executable;
mod late_discovery;
mod orphans;
mod output;
mod process;
mod process_group;
mod transport;

pub(crate) use self::orphans::{adopt_orphans, kill_orphans};
pub(super) use self::output::Output;
pub(super) use self::process::Process;
