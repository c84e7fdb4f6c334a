//! What a sentence-transformers model does after its encoder. A step that was left out would change every vector.

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::bert::Pooling;

#[derive(Deserialize)]
struct Module {
    #[serde(rename = "type")]
    class: String,
}

/// Refuses a `modules.json` with a step that toolcue does not run. Normalising changes no cosine.
pub(crate) fn check_modules(bytes: &[u8]) -> Result<(), String> {
    let modules: Vec<Module> = serde_json::from_slice(bytes).map_err(|error| error.to_string())?;
    let mut kinds = modules
        .iter()
        .filter_map(|module| module.class.rsplit('.').next());
    match kinds.find(|kind| !matches!(*kind, "Transformer" | "Pooling" | "Normalize")) {
        Some(kind) => Err(unsupported(kind)),
        None => Ok(()),
    }
}

/// The same by the name of a step's folder, such as `2_Dense`.
pub(crate) fn check_folder_name(name: &str) -> Result<(), String> {
    match name.split_once('_') {
        Some((number, "Dense")) if number.parse::<u8>().is_ok() => Err(unsupported("Dense")),
        _ => Ok(()),
    }
}

fn unsupported(kind: &str) -> String {
    format!("it has a {kind} layer, which is not supported")
}

pub(crate) fn parse_pooling(bytes: &[u8]) -> Result<Pooling, String> {
    let json: Map<String, Value> = serde_json::from_slice(bytes).map_err(|error| error.to_string())?;
    let modes = json
        .iter()
        .filter_map(|(key, value)| match key.strip_prefix("pooling_mode")? {
            "" => value.as_str(),
            mode => (*value == true).then_some(mode),
        });
    match Vec::from_iter(modes)[..] {
        ["mean" | "_mean_tokens"] => Ok(Pooling::Mean),
        ["cls" | "_cls_token"] => Ok(Pooling::FirstToken),
        _ => Err("it pools neither by the mean alone nor by the first token alone".to_owned()),
    }
}
