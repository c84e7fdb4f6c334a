//! Parsing JSON in bounded memory.
//!
//! A parsed tree can take 150 times the bytes of its text, so a limit on bytes does not bound memory.
//! Values are counted first, and a document that has too many is parsed a part of its longest list at a time.

use std::ops::Range;

use serde::de::IgnoredAny;
use serde_json::{Deserializer, Value};

/// The most values in one tree. At up to 144 bytes each, that is 1.1 GiB.
pub const MAX_VALUES: usize = 8_000_000;
/// A list or an object reserves room for several values, however few it holds.
const VALUES_PER_CONTAINER: usize = 3;
/// Text of this length is within [`MAX_VALUES`] whatever it holds.
const PART_BYTES: usize = MAX_VALUES / VALUES_PER_CONTAINER;
/// How many levels deep a list to split is looked for. Each level reads the text once more.
const MAX_SPLIT_DEPTH: usize = 8;

/// Why JSON text gave no value.
#[derive(Debug, thiserror::Error)]
pub enum JsonError {
    /// It is not JSON.
    #[error(transparent)]
    Syntax(#[from] serde_json::Error),
    /// It has more than [`MAX_VALUES`], and no list that could be read in parts.
    #[error("the JSON holds more than the limit of {} million values", MAX_VALUES / 1_000_000)]
    TooManyValues,
}

/// A document, or a copy of one with only a part of its longest list.
#[derive(Debug)]
pub struct Document {
    /// The parsed text.
    pub value: Value,
    /// The byte at which the document starts.
    pub offset: usize,
    /// For a part of a document that is itself a list, how many items came before.
    pub items_before: Option<usize>,
}

/// Whether the text holds at most `limit` values. A key counts as one, and a list or object as three.
pub fn has_at_most(text: &str, limit: usize) -> bool {
    if text.len() <= limit / VALUES_PER_CONTAINER {
        return true;
    }
    let (mut count, mut rest) = (0, text.as_bytes());
    while let [byte, after @ ..] = rest {
        rest = after;
        match byte {
            b',' | b':' => count += 1,
            b'[' | b'{' => count += VALUES_PER_CONTAINER,
            b'"' => rest = after_string(rest),
            _ => {}
        }
        if count > limit {
            return false;
        }
    }
    true
}

fn after_string(mut rest: &[u8]) -> &[u8] {
    loop {
        match rest {
            [] => return rest,
            [b'"', after @ ..] => return after,
            [b'\\', _, after @ ..] | [_, after @ ..] => rest = after,
        }
    }
}

/// The size of a tree, counted as [`has_at_most`] counts that of a text.
pub(crate) fn count_values(value: &Value) -> usize {
    match value {
        Value::Array(items) => VALUES_PER_CONTAINER + items.iter().map(count_values).sum::<usize>(),
        Value::Object(fields) => {
            VALUES_PER_CONTAINER + fields.len() + fields.values().map(count_values).sum::<usize>()
        }
        _ => 1,
    }
}

/// The documents in a text, one after another.
///
/// One that is too large comes in parts, if its longest list is reached through the `divisible` keys alone.
pub fn documents<'a>(
    text: &'a str,
    divisible: &'a [&str],
) -> Box<dyn Iterator<Item = Result<Document, JsonError>> + 'a> {
    if has_at_most(text, MAX_VALUES) {
        let mut stream = Deserializer::from_str(text).into_iter();
        return Box::new(std::iter::from_fn(move || {
            let offset = skip_blanks(text, stream.byte_offset());
            let value = stream.next()?.map_err(JsonError::from);
            Some(value.map(|value| Document {
                value,
                offset,
                items_before: None,
            }))
        }));
    }
    let mut stream = Deserializer::from_str(text).into_iter::<IgnoredAny>();
    let split_documents = std::iter::from_fn(move || {
        let offset = skip_blanks(text, stream.byte_offset());
        let mut splitter = Splitter {
            divisible,
            parts: Vec::new(),
        };
        let outcome = stream.next()?.map_err(JsonError::from).and_then(|_| {
            splitter.split(Part {
                body: &text[offset..stream.byte_offset()],
                offset,
                ..Part::default()
            })
        });
        Some(match outcome {
            Ok(()) => splitter.parts.into_iter().map(Ok).collect(),
            Err(error) => vec![Err(error)],
        })
    });
    Box::new(split_documents.flatten().map(|part| part?.parse()))
}

/// Some of a document's text, and the text around it at each level above.
#[derive(Clone, Default)]
struct Part<'a> {
    body: &'a str,
    around: Vec<(&'a str, &'a str)>,
    offset: usize,
    items_before: Option<usize>,
}

impl<'a> Part<'a> {
    fn inner(&self, before: &'a str, body: &'a str, after: &'a str) -> Self {
        Self {
            body,
            around: [&self.around[..], &[(before, after)]].concat(),
            ..*self
        }
    }

    fn parse(self) -> Result<Document, JsonError> {
        let before = self.around.iter().map(|level| level.0);
        let after = self.around.iter().rev().map(|level| level.1);
        let text: String = before.chain([self.body]).chain(after).collect();
        if !has_at_most(&text, MAX_VALUES) {
            return Err(JsonError::TooManyValues);
        }
        Ok(Document {
            value: serde_json::from_str(&text)?,
            offset: self.offset,
            items_before: self.items_before,
        })
    }
}

struct Splitter<'a> {
    divisible: &'a [&'a str],
    parts: Vec<Part<'a>>,
}

impl<'a> Splitter<'a> {
    fn split(&mut self, part: Part<'a>) -> Result<(), JsonError> {
        if has_at_most(part.body, MAX_VALUES) {
            self.parts.push(part);
            Ok(())
        } else if part.around.len() == MAX_SPLIT_DEPTH {
            Err(JsonError::TooManyValues)
        } else if part.body.starts_with('[') {
            self.split_list(&part)
        } else {
            self.split_object(&part)
        }
    }

    fn split_list(&mut self, list: &Part<'a>) -> Result<(), JsonError> {
        let mut items = children(list.body).enumerate().peekable();
        while let Some((index, mut run)) = items.next() {
            while let Some((_, item)) = items.next_if(|(_, item)| item.end - run.start <= PART_BYTES) {
                run.end = item.end;
            }
            let mut part = list.inner("[", &list.body[run], "]");
            if list.around.is_empty() {
                part.items_before = Some(index);
            }
            self.split(part)?;
        }
        Ok(())
    }

    fn split_object(&mut self, object: &Part<'a>) -> Result<(), JsonError> {
        let (text, mut children) = (object.body, children(object.body));
        let members = std::iter::from_fn(|| Some((children.next()?, children.next()?)));
        let (key, value) = members
            .max_by_key(|(_, value)| value.len())
            .ok_or(JsonError::TooManyValues)?;
        // The other members are parsed again with every part.
        let is_rest_small = text.len() - value.len() <= PART_BYTES;
        if !is_rest_small || !self.divisible.contains(&text[key].trim_matches('"')) {
            return Err(JsonError::TooManyValues);
        }
        self.split(object.inner(&text[..value.start], &text[value.clone()], &text[value.end..]))
    }
}

/// Where the items of a well-formed list are, or the keys and values of an object.
fn children(container: &str) -> impl Iterator<Item = Range<usize>> {
    let mut separator = 0;
    std::iter::from_fn(move || {
        let start = skip_blanks(container, separator + 1);
        let mut stream = Deserializer::from_str(&container[start..]).into_iter::<IgnoredAny>();
        stream.next()?.ok()?;
        let end = start + stream.byte_offset();
        separator = skip_blanks(container, end);
        Some(start..end)
    })
}

fn skip_blanks(text: &str, from: usize) -> usize {
    text.len() - text.as_bytes()[from.min(text.len())..].trim_ascii_start().len()
}
