//! What toolcue has put into a conversation's prompt, so that every later request repeats it exactly.
//!
//! The first step decides the request's own tools, and later steps only add to the messages. Each step's part is
//! saved in its state with the definitions in full, since another process may have a catalog that has changed.

use std::io::{Read, Write};
use std::sync::{Arc, OnceLock};

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use flate2::Compression;
use flate2::read::DeflateDecoder;
use flate2::write::DeflateEncoder;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolcue_catalog::{Provider, Tool};
use xxhash_rust::xxh3::xxh3_64;

use super::own_tools::CALL_TOOL;

/// Far above the definitions that any model's context holds. A state may have come back from a browser.
const MAX_UNPACKED_BYTES: u64 = 64 << 20;

/// Packing is much of a first step's time, and higher levels gain little.
const PACKING_LEVEL: u32 = 2;

/// What one step put into the prompt.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Sent {
    /// The step's number, which tells its part from an equal one of another step.
    pub(super) step: u32,
    /// Set by a step that began the prompt anew. It voids all that came before.
    pub(super) opening: Option<Opening>,
    /// The definitions that it added in the provider's own form.
    pub(super) tools: Vec<Value>,
    /// What it added as text.
    pub(super) text: Option<String>,
    /// The name and the fingerprint of each tool that it defined in any of these ways.
    pub(super) defined: Vec<(String, u64)>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Opening {
    /// Whether later tools take the provider's own form.
    pub(super) is_native: bool,
    /// Whether the conversation is one of those that get every tool, to be compared with.
    pub(super) is_unrouted: bool,
    /// How many of its first tools every conversation has.
    pub(super) shared: usize,
    pub(super) own_tools: Vec<Value>,
    /// Their size as JSON. Every step needs it, and the directory is long.
    #[serde(skip)]
    pub(super) own_bytes: OnceLock<usize>,
    /// Their names are the first of [`Sent::defined`].
    pub(super) tools: Vec<Value>,
}

/// Tools that a request adds between its messages.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Addition {
    /// The place in [`StepInput::states`](super::StepInput::states) of the reply that they stand before. One past the
    /// last is the end of the messages.
    pub before: usize,
    /// The names of all the tools that it defines.
    pub names: Vec<String>,
    /// Definitions, to send in the provider's own form.
    pub tools: Vec<Value>,
    /// Text, to append to the message before that place.
    pub text: Option<String>,
}

/// The parts of a prompt, each with the place of its state. The first has the opening.
#[derive(Default)]
pub(super) struct Prompt(pub(super) Vec<(usize, Arc<Sent>)>);

impl Sent {
    pub(super) fn pack(&self) -> String {
        let mut packer = DeflateEncoder::new(Vec::new(), Compression::new(PACKING_LEVEL));
        let packed = packer
            .write_all(&serde_json::to_vec(self).unwrap_or_default())
            .and_then(|()| packer.finish());
        BASE64_STANDARD_NO_PAD.encode(packed.unwrap_or_default())
    }

    pub(super) fn unpack(text: &str) -> Option<Self> {
        let (packed, mut json) = (BASE64_STANDARD_NO_PAD.decode(text).ok()?, Vec::new());
        DeflateDecoder::new(&packed[..])
            .take(MAX_UNPACKED_BYTES)
            .read_to_end(&mut json)
            .ok()?;
        serde_json::from_slice(&json).ok()
    }

    /// Adds tools inside the conversation. `changed` are those that the prompt defines otherwise.
    pub(super) fn add(&mut self, new: &[&Tool], changed: &[&Tool], shape: Provider, is_native: bool) {
        let lines = |intro: String, tools: &[&Tool]| {
            let lines = tools.iter().map(|tool| format!("\n{}", definition(tool, shape)));
            (!tools.is_empty()).then(|| format!("[toolcue] {intro}{}", String::from_iter(lines)))
        };
        let mut texts = Vec::from_iter(lines(
            "These tools have changed, and are now defined as:".to_owned(),
            changed,
        ));
        if is_native {
            self.tools = new.iter().map(|tool| definition(tool, shape)).collect();
        } else {
            texts.extend(lines(
                format!("More tools, which you can run through {CALL_TOOL}:"),
                new,
            ));
        }
        self.text = (!texts.is_empty()).then(|| texts.join("\n"));
        self.defined.extend(
            new.iter()
                .chain(changed)
                .map(|tool| (tool.name().to_owned(), fingerprint(tool))),
        );
    }
}

impl Opening {
    pub(super) fn own_bytes(&self) -> usize {
        *self
            .own_bytes
            .get_or_init(|| json!(self.own_tools).to_string().len())
    }
}

impl Prompt {
    pub(super) fn opening(&self) -> Option<&Opening> {
        self.0.first()?.1.opening.as_ref()
    }

    /// The request's own tools, each with its fingerprint and definition as they were at the opening.
    pub(super) fn listed(&self) -> impl Iterator<Item = (&(String, u64), &Value)> {
        self.0.first().into_iter().flat_map(|(_, sent)| {
            sent.defined
                .iter()
                .zip(sent.opening.iter().flat_map(|opening| &opening.tools))
        })
    }

    /// The tools that it defines, in order. One whose definition was replaced comes again.
    pub(super) fn defined(&self) -> impl Iterator<Item = (&str, u64)> {
        self.0
            .iter()
            .flat_map(|(_, sent)| &sent.defined)
            .map(|(name, fingerprint)| (name.as_str(), *fingerprint))
    }

    pub(super) fn additions(&self) -> Vec<Addition> {
        let adding = self
            .0
            .iter()
            .filter(|(_, sent)| !sent.tools.is_empty() || sent.text.is_some());
        adding
            .map(|(before, sent)| Addition {
                before: *before,
                names: sent.defined[sent
                    .opening
                    .as_ref()
                    .map_or(0, |opening| opening.tools.len())
                    .min(sent.defined.len())..]
                    .iter()
                    .map(|(name, _)| name.clone())
                    .collect(),
                tools: sent.tools.clone(),
                text: sent.text.clone(),
            })
            .collect()
    }
}

/// A framework converts tools itself, so it gets only what every shape has, under MCP's keys.
pub(super) fn definition(tool: &Tool, shape: Provider) -> Value {
    match shape {
        Provider::Mcp => {
            json!({"name": tool.name(), "description": tool.description(), "inputSchema": tool.schema()})
        }
        _ => tool.definition_for(shape),
    }
}

/// It is saved in states, so it must stay the same from release to release.
pub(super) fn fingerprint(tool: &Tool) -> u64 {
    xxh3_64(json!([tool.description(), tool.schema()]).to_string().as_bytes())
}
