//! A real PostgreSQL server in a temporary folder, on loopback.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use tempfile::TempDir;

pub(crate) const PASSWORD: &str = "correct-horse";
/// That password, hashed once. The usual 4,096 rounds cost an unoptimised client more than a test does.
const VERIFIER: &str = "SCRAM-SHA-256$1:dG9vbGN1ZS10ZXN0cw==$PIMa26XDvXEfcTZJzu0KudheanMk+9dvzZdtmpI3CgE=:GuA9yWQcmYJof2NpIWetQ+w9EaoDgjXkNwLW8Huu4Hs=";

/// PostgreSQL refuses to run as root, so root runs it as `nobody`.
const NOBODY: u32 = 65534;

pub(crate) struct Server {
    folder: TempDir,
    pub(crate) port: u16,
    is_root: bool,
}

fn program(name: &str) -> PathBuf {
    let debian = fs::read_dir("/usr/lib/postgresql")
        .into_iter()
        .flatten()
        .flatten();
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut folders = debian
        .map(|version| version.path().join("bin"))
        .chain(std::env::split_paths(&path));
    let folder = folders.find(|folder| folder.join("initdb").exists());
    folder
        .expect("these tests need PostgreSQL: `apt-get install postgresql`, or put initdb on the PATH")
        .join(name)
}

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port()
}

pub(crate) fn run(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(
        output.status.success(),
        "{command:?}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

impl Server {
    pub(crate) fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let is_root = folder.path().metadata().unwrap().uid() == 0;
        let port = free_port();
        let server = Self {
            folder,
            port,
            is_root,
        };
        server.hand_over(server.folder.path());
        let password_file = server.write("password", VERIFIER);
        let options = [
            "--no-sync",
            "--no-locale",
            "-EUTF8",
            "-Uagent",
            "-Ascram-sha-256",
            "-Ddata",
            "--pwfile",
        ];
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
        self.as_its_user(Command::new(program(name)))
    }

    fn as_its_user(&self, mut command: Command) -> Command {
        command.current_dir(&self.folder).env("HOME", self.folder.path());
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
        fs::write(
            &path,
            format!("{}\n{settings}\n", fs::read_to_string(&path).unwrap()),
        )
        .unwrap();
    }

    pub(crate) fn start(&self) {
        run(self
            .command("pg_ctl")
            .args(["start", "--wait", "-Ddata", "-lserver.log"]));
    }

    /// Stops it as a crash would.
    pub(crate) fn stop(&self) {
        run(self
            .command("pg_ctl")
            .args(["stop", "--wait", "-Ddata", "-mimmediate"]));
    }

    pub(crate) fn url(&self) -> String {
        format!("postgres://agent:{PASSWORD}@127.0.0.1:{}/postgres", self.port)
    }

    /// The rows that `sql` gives, one a line.
    pub(crate) fn sql(&self, sql: &str) -> String {
        self.sql_at(&self.url(), sql)
    }

    pub(crate) fn sql_at(&self, url: &str, sql: &str) -> String {
        run(self
            .command("psql")
            .args(["-XqAt", "-vON_ERROR_STOP=1", "-c", sql, url]))
    }

    /// Starts PgBouncer in transaction mode, with this many connections to the server.
    pub(crate) fn pooler(&self, pool_size: usize) -> Pooler {
        let port = free_port();
        self.write("users.txt", &format!(r#""agent" "{PASSWORD}""#));
        let settings = format!(
            "[databases]\npostgres = host=127.0.0.1 port={}\n\
             [pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n\
             auth_type = trust\nauth_file = users.txt\n\
             pool_mode = transaction\ndefault_pool_size = {pool_size}\n",
            self.port
        );
        // Debian puts it where only root's PATH looks.
        let program = if Path::new("/usr/sbin/pgbouncer").exists() {
            "/usr/sbin/pgbouncer"
        } else {
            "pgbouncer"
        };
        let mut command = self.as_its_user(Command::new(program));
        command
            .arg(self.write("pgbouncer.ini", &settings))
            .stderr(Stdio::null());
        let process = command
            .spawn()
            .expect("these tests need PgBouncer: `apt-get install pgbouncer`");
        let mut pooler = Pooler {
            process,
            url: format!("postgres://agent:{PASSWORD}@127.0.0.1:{port}/postgres"),
        };
        while TcpStream::connect(("127.0.0.1", port)).is_err() {
            assert_eq!(pooler.process.try_wait().unwrap(), None, "PgBouncer has stopped");
            std::thread::sleep(Duration::from_millis(10));
        }
        pooler
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // A test may have left it stopped.
        let _ = self
            .command("pg_ctl")
            .args(["stop", "--wait", "-Ddata", "-mimmediate"])
            .output();
    }
}

pub(crate) struct Pooler {
    process: Child,
    pub(crate) url: String,
}

impl Drop for Pooler {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
