use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::bail;
use toolcue_mcp::{Servers, Setup};

use crate::output::note;

const EXAMPLES: &str = "\
Examples:
  toolcue login linear
  toolcue login --config servers.json linear --scope write

The login is kept in ~/.config/toolcue/logins. A running gateway takes it up by itself.";

/// Log in to a server of the gateway's with OAuth
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct LoginArgs {
    #[command(flatten)]
    server: ServerChoice,

    /// Ask for this OAuth scope too, beside those that the login has
    #[arg(long, value_name = "SCOPE")]
    scope: Vec<String>,

    /// Only print the address to open. Otherwise it goes to $BROWSER, or to the system's browser
    #[arg(long)]
    no_browser: bool,
}

/// Delete the login to a server, and revoke its tokens
#[derive(clap::Args)]
pub(crate) struct LogoutArgs {
    #[command(flatten)]
    server: ServerChoice,
}

#[derive(clap::Args)]
struct ServerChoice {
    /// Its name in the configuration
    #[arg(value_name = "SERVER")]
    name: String,

    /// The configuration that has it [default: those that toolcue init wrote]
    #[arg(long, value_name = "FILE")]
    config: Vec<PathBuf>,
}

impl ServerChoice {
    fn servers(&self) -> anyhow::Result<Servers> {
        if !self.config.is_empty() {
            return Ok(Servers::from_paths(&self.config)?);
        }
        for (file, _) in Setup::new(Vec::new())?.gateways()?.iter().rev() {
            match Servers::from_paths([file]) {
                Ok(servers) if servers.contains(&self.name) => return Ok(servers),
                Ok(_) => {}
                Err(error) => note(format_args!("warning: {error}")),
            }
        }
        bail!(
            "toolcue init has set up no server {:?}; give its configuration with --config",
            self.name
        )
    }
}

pub(crate) fn login(args: LoginArgs) -> anyhow::Result<()> {
    args.server
        .servers()?
        .login(&args.server.name, &args.scope, |address| {
            note("Open this address to log in:");
            note(address);
            note("If the browser is on another machine, paste here the address that it ends at.");
            if !args.no_browser {
                open_browser(address);
            }
        })?;
    note(format_args!("Logged in to {}.", args.server.name));
    Ok(())
}

pub(crate) fn logout(args: LogoutArgs) -> anyhow::Result<()> {
    let name = &args.server.name;
    if args.server.servers()?.logout(name)? {
        note(format_args!("Logged out of {name}."));
    } else {
        note(format_args!("There was no login to {name}."));
    }
    Ok(())
}

/// No shell sees the address. If there is no browser, the user has it printed.
fn open_browser(address: &str) {
    let mut command = match std::env::var_os("BROWSER").filter(|browser| !browser.is_empty()) {
        Some(browser) => Command::new(browser),
        None if cfg!(target_os = "macos") => Command::new("open"),
        None if cfg!(windows) => {
            let mut command = Command::new("rundll32");
            command.arg("url.dll,FileProtocolHandler");
            command
        }
        None => Command::new("xdg-open"),
    };
    _ = command
        .arg(address)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn();
}
