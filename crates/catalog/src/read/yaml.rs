//! YAML, read as the JSON that it stands for.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use super::syntax::syntax;
use super::too_large;
use crate::CatalogError;
use crate::json::MAX_VALUES;

const MAX_DEPTH: usize = 100;
const MAX_YAML_ALIASES: usize = 100_000;
const MAX_YAML_NODES_FROM_ALIASES: usize = 1_000_000;

pub(super) fn documents(
    text: &str,
    origin: &str,
) -> Result<impl Iterator<Item = Value> + use<>, CatalogError> {
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_aliases: MAX_YAML_ALIASES,
            max_anchors: MAX_YAML_ALIASES,
            max_events: usize::MAX,
            max_nodes: MAX_VALUES,
            max_total_scalar_bytes: text.len() + (64 << 20),
            enforce_alias_anchor_ratio: false,
        },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: MAX_YAML_NODES_FROM_ALIASES },
        // `on` and `no` are plausible parameter names and enum values.
        strict_booleans: true,
        // Published API descriptions have duplicate keys, and the JSON parser accepts them too.
        duplicate_keys: serde_saphyr::DuplicateKeyPolicy::LastWins,
        non_finite_float_policy: serde_saphyr::NonFiniteFloatPolicy::AsString,
        with_snippet: false,
    };
    let documents: Vec<Json> = serde_saphyr::from_multiple_with_options(text, options).map_err(|error| {
        let (line, column) = error
            .location()
            .map_or((1, 1), |at| (at.line() as usize, at.column() as usize));
        // The parser wraps a breached budget in other errors, so only its message tells them apart.
        let message = error.to_string();
        let is_past = |words: &[&str]| words.iter().any(|word| message.contains(word));
        let reason = if is_past(&["breached: Depth", "recursion limit"]) {
            format!("nested deeper than the limit of {MAX_DEPTH} levels")
        } else if is_past(&["breached: Nodes"]) {
            return too_large(
                origin,
                format!(
                    "the YAML holds more than the limit of {} million values",
                    MAX_VALUES / 1_000_000
                ),
            );
        } else if is_past(&["budget breached", "alias replay", "alias expansion"]) {
            format!(
                "past the limit of {MAX_YAML_ALIASES} YAML aliases, which may stand for \
                 {MAX_YAML_NODES_FROM_ALIASES} nodes and 64 MiB of text"
            )
        } else {
            format!("not JSON, and not usable as YAML: {message}")
        };
        syntax(origin, line, column, &reason)
    })?;
    Ok(documents.into_iter().map(|document| document.0))
}

/// Like [`Value`], but an integer past 64 bits becomes a float, as it does in JSON text. Lists and objects
/// also keep no spare room, since the parser's budget counts each of them as one value.
struct Json(Value);

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(JsonVisitor).map(Self)
    }
}

struct JsonVisitor;

impl<'de> Visitor<'de> for JsonVisitor {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value that JSON can hold")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i128<E>(self, value: i128) -> Result<Value, E> {
        Ok((value as f64).into())
    }

    fn visit_u128<E>(self, value: u128) -> Result<Value, E> {
        Ok((value as f64).into())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut sequence: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(Json(item)) = sequence.next_element()? {
            items.push(item);
        }
        items.shrink_to_fit();
        Ok(Value::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut mapping: A) -> Result<Value, A::Error> {
        let mut entries = Vec::new();
        while let Some((key, Json(value))) = mapping.next_entry::<String, _>()? {
            entries.push((key, value));
        }
        let mut fields = Map::with_capacity(entries.len());
        fields.extend(entries);
        Ok(Value::Object(fields))
    }
}
