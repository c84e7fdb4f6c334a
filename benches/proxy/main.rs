//! What does `toolcue proxy` add to a request with 609 tools, and does it keep 200 streams apart?
//!
//!     cargo bench -p toolcue-cli --bench proxy [-- TOOLS.json]
//!
//! Without a file, the starter catalog is repeated under several servers. It fails if the proxy adds more than twice
//! serde_json's time, if a stream has a wrong byte, or if memory keeps growing. Memory is read from Linux's /proc.

mod http;
mod latency;
mod streams;

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitCode, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;
use toolcue::{Catalog, Tool};

const TOOLS: usize = 609;

/// The command, with its defaults and an empty store.
struct Proxy {
    process: Child,
    address: String,
    _store: TempDir,
}

impl Proxy {
    fn start(upstream: &str) -> Self {
        let store = TempDir::new().unwrap();
        let mut process = Command::new(env!("CARGO_BIN_EXE_toolcue"))
            .args([
                "proxy",
                "--listen",
                "0",
                "--upstream",
                &format!("http://{upstream}"),
                "--store",
            ])
            .arg(store.path())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut log = BufReader::new(process.stderr.take().unwrap())
            .lines()
            .map_while(Result::ok);
        let address = log.next().unwrap().rsplit('/').next().unwrap().to_owned();
        std::thread::spawn(move || log.for_each(|line| eprintln!("{line}")));
        Self {
            process,
            address,
            _store: store,
        }
    }

    fn resident_megabytes(&self) -> f64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.process.id())).unwrap();
        let line = status.lines().find(|line| line.starts_with("VmRSS")).unwrap();
        line.split_whitespace().nth(1).unwrap().parse::<f64>().unwrap() / 1024.0
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

/// The tools in the shape of Messages, or else of Chat Completions.
fn definitions(tools: &[Tool], is_messages: bool) -> Value {
    let definition = |tool: &Tool| {
        let (name, description) = (tool.name(), tool.description());
        if is_messages {
            json!({"name": name, "description": description, "input_schema": tool.schema()})
        } else {
            json!({"type": "function", "function": {"name": name, "description": description, "parameters": tool.schema()}})
        }
    };
    tools.iter().map(definition).collect()
}

fn main() -> ExitCode {
    // Cargo runs a benchmark in its crate's folder.
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let file = std::env::args()
        .skip(1)
        .find(|argument| !argument.starts_with("--"));
    let path = file
        .as_ref()
        .map_or_else(|| "datasets/starter/tools.json".into(), PathBuf::from);
    let mut tools = Catalog::from_path(root.join(path)).unwrap().tools().to_vec();
    if file.is_none() {
        let copy = |at: usize| {
            tools[at % tools.len()]
                .clone()
                .on_server(&format!("server{}", at / tools.len()))
        };
        tools = (0..TOOLS).map(copy).collect();
    }
    println!("{} tools", tools.len());
    let checks = [
        latency::measure(&tools, true),
        latency::measure(&tools, false),
        streams::measure(&tools),
    ];
    if checks.contains(&false) {
        ExitCode::FAILURE
    } else {
        ExitCode::SUCCESS
    }
}
