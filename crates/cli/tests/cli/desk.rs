use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

/// A scratch working directory.
pub(crate) struct Desk(TempDir);

#[derive(Debug)]
pub(crate) struct Ran {
    pub(crate) code: i32,
    pub(crate) out: String,
    pub(crate) err: String,
}

impl Desk {
    pub(crate) fn with(files: &[(&str, &str)]) -> Self {
        let desk = Self(tempfile::tempdir().unwrap());
        files.iter().for_each(|(name, text)| desk.write(name, text));
        desk
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, text: &str) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub(crate) fn files(&self) -> usize {
        fs::read_dir(&self.0).unwrap().count()
    }

    pub(crate) fn execute(&self, command: &mut Command) -> Ran {
        let done = command.current_dir(&self.0).output().unwrap();
        let [out, err] = [done.stdout, done.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Ran {
            code: done.status.code().unwrap(),
            out,
            err,
        }
    }

    /// Arguments are split at spaces, and `+` stands for a space within one.
    pub(crate) fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_toolcue"));
        command.args(arguments.split(' ').map(|argument| argument.replace('+', " ")));
        command.current_dir(&self.0).env_remove("TOOLCUE_POSTGRES_URL");
        command
    }

    pub(crate) fn run(&self, arguments: &str) -> Ran {
        self.execute(&mut self.command(arguments))
    }

    pub(crate) fn run_on(&self, input: &str, arguments: &str) -> Ran {
        self.execute(
            self.command(arguments)
                .stdin(fs::File::open(self.path(input)).unwrap()),
        )
    }

    pub(crate) fn ok(&self, arguments: &str) -> Ran {
        let ran = self.run(arguments);
        assert_eq!(ran.code, 0, "{ran:?}");
        ran
    }

    pub(crate) fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.ok(arguments).out).unwrap()
    }

    pub(crate) fn counts(&self, store: &str) -> Value {
        self.json(&format!("export --store {store} --format counts"))
    }
}
