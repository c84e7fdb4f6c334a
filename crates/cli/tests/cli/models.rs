//! Getting a model, from a hub on this machine that serves a tiny one.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, mpsc};

use serde_json::json;
use sha2::{Digest, Sha256};

use crate::desk::{Desk, Ran};

const WEIGHTS: &str = "model.safetensors";
const CACHED: &str = "caches/huggingface/hub/models--maker--tiny/snapshots/abc123/model.safetensors";
const WORDS: usize = 2048;
const WIDTH: usize = 4;

type Files = BTreeMap<&'static str, Vec<u8>>;

/// A model with no layers, whose words take up nearly all of its weights.
fn tiny_model() -> Files {
    let (mut header, mut data) = (json!({}), Vec::new());
    for (name, shape) in [
        ("word_embeddings.weight", &[WORDS, WIDTH][..]),
        ("position_embeddings.weight", &[128, WIDTH]),
        ("token_type_embeddings.weight", &[1, WIDTH]),
        ("LayerNorm.weight", &[WIDTH]),
        ("LayerNorm.bias", &[WIDTH]),
    ] {
        let start = data.len();
        data.extend((0..shape.iter().product()).flat_map(|at: usize| (at as f32).cos().to_le_bytes()));
        header[format!("embeddings.{name}")] =
            json!({"dtype": "F32", "shape": shape, "data_offsets": [start, data.len()]});
    }
    let header = header.to_string();
    let weights = [&(header.len() as u64).to_le_bytes(), header.as_bytes(), &data].concat();
    let config = json!({
        "hidden_size": WIDTH, "intermediate_size": WIDTH, "num_attention_heads": 1, "num_hidden_layers": 0,
        "max_position_embeddings": 128, "type_vocab_size": 1, "vocab_size": WORDS, "layer_norm_eps": 1e-12,
    });
    let texts = [
        ("config.json", config),
        (
            "modules.json",
            json!([{"type": "models.Transformer"}, {"type": "models.Pooling"}]),
        ),
        ("1_Pooling/config.json", json!({"pooling_mode_mean_tokens": true})),
        (
            "tokenizer.json",
            json!({"model": {"type": "WordLevel", "vocab": {"?": 0}, "unk_token": "?"}}),
        ),
    ];
    let texts = texts.map(|(name, json)| (name, json.to_string().into_bytes()));
    texts.into_iter().chain([(WEIGHTS, weights)]).collect()
}

/// What the hub does when it is next asked for the weights.
enum Mishap {
    FlipsABit,
    /// It sends half of them, says so, and waits until the client is gone.
    Stalls(mpsc::Sender<()>),
}

struct Hub {
    desk: Desk,
    url: String,
    mishap: Arc<Mutex<Option<Mishap>>>,
}

impl Hub {
    fn serving(files: Files) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let hub = Self {
            desk: Desk::with(&[("tools.json", r#"[{"name": "ping"}]"#)]),
            url: format!("http://{}", listener.local_addr().unwrap()),
            mishap: Arc::default(),
        };
        let mishap = Arc::clone(&hub.mishap);
        std::thread::spawn(move || {
            for mut client in listener.incoming().flatten() {
                let mut lines = BufReader::new(client.try_clone().unwrap())
                    .lines()
                    .map_while(Result::ok);
                let request: Vec<String> = lines.by_ref().take_while(|line| !line.is_empty()).collect();
                let name = request[0]
                    .split(' ')
                    .nth(1)
                    .unwrap()
                    .split_once("/main/")
                    .unwrap()
                    .1;
                let mut body = files[name].clone();
                let hash: String = Sha256::digest(&body)
                    .iter()
                    .map(|byte| format!("{byte:02x}"))
                    .collect();
                let headers = format!("x-repo-commit: abc123\r\netag: \"{hash}\"\r\nconnection: close");
                write!(
                    client,
                    "HTTP/1.1 200 OK\r\n{headers}\r\ncontent-length: {}\r\n\r\n",
                    body.len()
                )
                .unwrap();
                if request[0].starts_with("HEAD") {
                    continue;
                }
                let middle = body.len() / 2;
                match mishap.lock().unwrap().take_if(|_| name == WEIGHTS) {
                    Some(Mishap::Stalls(stalled)) => {
                        client.write_all(&body[..middle]).unwrap();
                        stalled.send(()).unwrap();
                        lines.next();
                        continue;
                    }
                    Some(Mishap::FlipsABit) => body[middle] ^= 1,
                    None => {}
                }
                client.write_all(&body).unwrap();
            }
        });
        hub
    }

    fn command(&self, model: &str) -> Command {
        let mut command = self
            .desk
            .command(&format!("route --tools tools.json --embeddings {model} ping"));
        (command.env_clear().env("HOME", self.desk.path("home")))
            .env("XDG_CACHE_HOME", self.desk.path("caches"))
            .env("HF_ENDPOINT", &self.url);
        command
    }

    fn route(&self, model: &str) -> Ran {
        self.desk.execute(&mut self.command(model))
    }

    fn route_offline(&self) -> Ran {
        self.desk
            .execute(self.command("maker/tiny").env("HF_HUB_OFFLINE", "1"))
    }
}

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths
        .flat_map(|path| {
            if path.is_dir() {
                files_under(&path)
            } else {
                vec![path]
            }
        })
        .collect()
}

#[track_caller]
fn assert_refused(ran: &Ran, cause: &str) {
    assert!(ran.code != 0 && ran.err.contains(cause), "{ran:?}");
}

#[test]
fn a_download_goes_to_the_users_cache_folder_with_the_usual_permissions() {
    let hub = Hub::serving(tiny_model());
    let ran = hub.route("maker/tiny");
    assert_eq!(ran.code, 0, "{ran:?}");
    let mode = |name| fs::metadata(hub.desk.path(name)).unwrap().permissions().mode();
    assert_eq!(mode(CACHED), mode("tools.json"));
    assert!(!hub.desk.path("home").exists());
    assert_eq!(hub.route_offline().code, 0);
}

#[test]
fn a_download_that_is_killed_leaves_nothing() {
    let (hub, (stalled, has_stalled)) = (Hub::serving(tiny_model()), mpsc::channel());
    *hub.mishap.lock().unwrap() = Some(Mishap::Stalls(stalled));
    let mut child = hub.command("maker/tiny").stderr(Stdio::null()).spawn().unwrap();
    has_stalled.recv().unwrap();
    child.kill().unwrap();
    child.wait().unwrap();
    // Each of the four small files has a blob and a link, and one more file names the commit.
    let left = files_under(&hub.desk.path("caches"));
    assert_eq!(left.len(), 9, "{left:?}");
    assert_eq!(hub.route("maker/tiny").code, 0);
}

#[test]
fn a_damaged_download_is_refused_and_a_damaged_cache_is_filled_again() {
    let hub = Hub::serving(tiny_model());
    *hub.mishap.lock().unwrap() = Some(Mishap::FlipsABit);
    assert_refused(&hub.route("maker/tiny"), "download is damaged");
    assert_eq!(hub.route("maker/tiny").code, 0);

    let mut weights = fs::read(hub.desk.path(CACHED)).unwrap();
    weights[2000] ^= 1;
    fs::write(hub.desk.path(CACHED), weights).unwrap();
    assert_refused(&hub.route_offline(), "copy is damaged");
    assert_eq!(hub.route("maker/tiny").code, 0);
    assert_eq!(fs::read(hub.desk.path(CACHED)).unwrap(), tiny_model()[WEIGHTS]);
}

#[test]
fn a_model_with_a_step_that_is_not_run_is_refused() {
    for (name, json, cause) in [
        (
            "modules.json",
            json!([{"type": "models.Pooling"}, {"type": "models.Dense"}]),
            "Dense layer",
        ),
        (
            "1_Pooling/config.json",
            json!({"pooling_mode_mean_tokens": true, "pooling_mode_max_tokens": true}),
            "pools neither",
        ),
    ] {
        let mut files = tiny_model();
        files.insert(name, json.to_string().into_bytes());
        assert_refused(&Hub::serving(files).route("maker/tiny"), cause);
    }
}

#[test]
fn a_folder_is_refused_for_damaged_weights_or_a_dense_layer() {
    let (hub, mut files) = (Hub::serving(Files::new()), tiny_model());
    files.remove("modules.json");
    fs::create_dir_all(hub.desk.path("own/1_Pooling")).unwrap();
    let write = |name: &str, bytes: &[u8]| fs::write(hub.desk.path("own").join(name), bytes).unwrap();
    files.iter().for_each(|(name, bytes)| write(name, bytes));
    assert_eq!(hub.route("own").code, 0);
    for (range, byte) in [(4096..8192, 0), (5000..5008, 0xff)] {
        let mut weights = files[WEIGHTS].clone();
        weights[range].fill(byte);
        write(WEIGHTS, &weights);
        assert_refused(&hub.route("own"), "damaged");
    }
    write(WEIGHTS, &files[WEIGHTS]);
    hub.desk.write("own/2_Dense/config.json", "{}");
    assert_refused(&hub.route("own"), "Dense layer");
}
