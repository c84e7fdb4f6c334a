//! A real PostgreSQL server in a temporary folder, on loopback.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

pub(crate) const PASSWORD: &str = "correct-horse";

/// PostgreSQL refuses to run as root, so root runs it as `nobody`.
const NOBODY: u32 = 65534;

pub(crate) struct Server {
    folder: TempDir,
    port: u16,
    is_root: bool,
}

fn program(name: &str) -> PathBuf {
    let debian = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut folders = debian.map(|version| version.path().join("bin")).chain(std::env::split_paths(&path));
    let folder = folders.find(|folder| folder.join("initdb").exists());
    folder
        .expect("these tests need PostgreSQL: `apt-get install postgresql`, or put initdb on the PATH")
        .join(name)
}

fn run(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

impl Server {
    pub(crate) fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let is_root = folder.path().metadata().unwrap().uid() == 0;
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let server = Self { folder, port, is_root };
        server.hand_over(server.folder.path());
        let password_file = server.write("password", PASSWORD);
        let options =
            ["--no-sync", "--no-locale", "-EUTF8", "-Uagent", "-Ascram-sha-256", "-Ddata", "--pwfile"];
        run(server.command("initdb").args(options).arg(password_file));
        server.configure(&format!(
            "port = {port}\nlisten_addresses = '127.0.0.1'\nunix_socket_directories = ''"
        ));
        server.start();
        server
    }

    fn hand_over(&self, path: &Path) {
        if self.is_root {
            chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
        }
    }

    fn command(&self, name: &str) -> Command {
        let mut command = Command::new(program(name));
        command.current_dir(&self.folder);
        if self.is_root {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    /// Makes a file that only the server's user can read.
    pub(crate) fn write(&self, name: &str, content: &str) -> PathBuf {
        let path = self.folder.path().join(name);
        fs::write(&path, content).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();
        self.hand_over(&path);
        path
    }

    /// Takes effect at the next start.
    pub(crate) fn configure(&self, settings: &str) {
        let path = self.folder.path().join("data/postgresql.conf");
        fs::write(&path, format!("{}\n{settings}\n", fs::read_to_string(&path).unwrap())).unwrap();
    }

    pub(crate) fn start(&self) {
        run(self.command("pg_ctl").args(["start", "--wait", "-Ddata", "-lserver.log"]));
    }

    /// Stops it as a crash would.
    pub(crate) fn stop(&self) {
        run(self.command("pg_ctl").args(["stop", "--wait", "-Ddata", "-mimmediate"]));
    }

    pub(crate) fn url(&self) -> String {
        format!("postgres://agent:{PASSWORD}@127.0.0.1:{}/postgres", self.port)
    }

    /// The rows that `sql` gives, one a line.
    pub(crate) fn sql(&self, sql: &str) -> String {
        run(self.command("psql").args(["-XqAt", "-vON_ERROR_STOP=1", "-c", sql, &self.url()]))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // A test may have left it stopped.
        let _ = self.command("pg_ctl").args(["stop", "--wait", "-Ddata", "-mimmediate"]).output();
    }
}
