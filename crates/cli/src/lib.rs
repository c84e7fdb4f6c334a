//! The `toolcue` command, as a function, so that the Python package can install it too.

mod commands;
mod fleet;
mod options;
mod output;
mod warnings;

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;

use clap::{Parser, Subcommand};
use toolcue_catalog::internal::printable;

const EXAMPLES: &str = "\
Examples:
  toolcue learn --store .toolcue ~/.claude/projects
  toolcue route --tools tools.json --store .toolcue --after search_emails \"catch me up\"
  toolcue eval --tools tools.json --store .toolcue

Results go to stdout and all else to stderr. The exit code is 0 on success, 1 on failure and 2 on bad usage.";

/// A tool router for LLM agents: a short list of tools for each step, from what the tools say and what
/// agents called before.
#[derive(Parser)]
#[command(name = "toolcue", bin_name = "toolcue", version, after_help = EXAMPLES, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Route(commands::route::Args),
    Learn(commands::learn::Args),
    Next(commands::next::Args),
    Eval(commands::eval::Args),
    Digest(commands::digest::Args),
    Audit(commands::audit::Args),
    Export(commands::export::Args),
    Chains(commands::chains::Args),
    Report(commands::report::Args),
    Proxy(commands::proxy::Args),
    Init(commands::init::Args),
    Approve(commands::approve::Args),
    Serve(commands::serve::Args),
    Status(commands::status::Args),
    Login(commands::login::LoginArgs),
    Logout(commands::login::LogoutArgs),
    Catalog(commands::catalog::Args),
    Store(commands::store::Args),
    Sync(commands::sync::Args),
}

/// A mistake in the arguments that only shows once they are put together. Exits with 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Usage(String);

/// Runs the command with these arguments, the program's name first, and returns its exit code.
#[doc(hidden)]
pub fn run(arguments: impl IntoIterator<Item = impl Into<OsString> + Clone>) -> u8 {
    let arguments: Vec<OsString> = arguments.into_iter().map(Into::into).collect();
    let invoked_as = arguments.first().map(PathBuf::from).unwrap_or_default();
    let cli = match Cli::try_parse_from(arguments) {
        Ok(cli) => cli,
        Err(error) => {
            _ = error.print();
            return error.exit_code() as u8;
        }
    };
    let result = match cli.command {
        Command::Route(args) => commands::route::run(args),
        Command::Learn(args) => commands::learn::run(args),
        Command::Next(args) => commands::next::run(args),
        Command::Eval(args) => commands::eval::run(args),
        Command::Digest(args) => commands::digest::run(args),
        Command::Audit(args) => commands::audit::run(args),
        Command::Export(args) => commands::export::run(args),
        Command::Chains(args) => commands::chains::run(args),
        Command::Report(args) => commands::report::run(args),
        Command::Proxy(args) => commands::proxy::run(args),
        Command::Init(args) => commands::init::run(args, &invoked_as),
        Command::Approve(args) => commands::approve::run(args),
        Command::Serve(args) => commands::serve::run(args),
        Command::Status(args) => commands::status::run(args),
        Command::Login(args) => commands::login::login(args),
        Command::Logout(args) => commands::login::logout(args),
        Command::Catalog(args) => commands::catalog::run(args),
        Command::Store(args) => commands::store::run(args),
        Command::Sync(args) => commands::sync::run(args),
    };
    match result {
        Ok(()) => 0,
        Err(error) if is_closed_pipe(&error) => 0,
        Err(error) => {
            // The libraries' messages already hold their causes.
            output::note(format_args!("error: {}", printable(&error.to_string())));
            if error.is::<Usage>() { 2 } else { 1 }
        }
    }
}

/// Only a bare I/O error can be stdout's. A library's own pipe or socket comes wrapped in its error.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let written = match error.downcast_ref::<toolcue_traces::ExportError>() {
        Some(_) => error.chain().find_map(|cause| cause.downcast_ref::<io::Error>()),
        None => error.downcast_ref::<io::Error>(),
    };
    written.is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
