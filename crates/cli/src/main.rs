//! The `toolcue` command.

fn main() -> std::process::ExitCode {
    toolcue_cli::run(std::env::args_os()).into()
}
