//! JSON that is passed on: its large integers stay exact, and a request's tools are not parsed.

use std::borrow::Cow;
use std::ops::Range;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::wire::integers::{marked, restored, string_end};

pub(super) fn parse<T: DeserializeOwned>(text: &[u8]) -> Option<T> {
    serde_json::from_slice(&marked(text)).ok()
}

pub(super) fn text(value: &impl Serialize) -> String {
    let text = serde_json::to_string(value).unwrap_or_default();
    match restored(text.as_bytes()) {
        Cow::Owned(exact) => String::from_utf8(exact).unwrap_or(text),
        Cow::Borrowed(_) => text,
    }
}

/// A request with an empty list of tools, and the text of those that it had. They are most of its bytes and seldom
/// change, so they are only skipped here.
pub(super) fn split_tools(request: &[u8]) -> Option<(Value, &[u8])> {
    let tools = place_of_tools(request)?;
    let body = parse(&[&request[..tools.start], b"[]", &request[tools.end..]].concat());
    Some((body.filter(Value::is_object)?, &request[tools]))
}

fn place_of_tools(json: &[u8]) -> Option<Range<usize>> {
    let (mut depth, mut at, mut last_string, mut start) = (0_usize, 0, 0..0, None);
    while let Some(&byte) = json.get(at) {
        at += 1;
        match byte {
            b'"' => {
                last_string = at..string_end(json, at);
                at = last_string.end;
            }
            b'[' | b'{' => {
                // In an object, the last string before a list is its key.
                if depth == 1 && byte == b'[' && json[last_string.clone()] == *b"tools\"" {
                    start = Some(at - 1);
                }
                depth += 1;
            }
            b']' | b'}' => {
                depth = depth.checked_sub(1)?;
                if let (1, Some(start)) = (depth, start) {
                    return Some(start..at);
                }
            }
            _ => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_requests_own_tools_are_split_off() {
        let request =
            br#"{"a":{"tools":[1]},"b":"tools","c":["\"tools\":["],"tools" : [{"d":"]"},[]],"e":2}"#;
        let (body, tools) = split_tools(request).unwrap();
        assert_eq!(tools, br#"[{"d":"]"},[]]"#);
        assert_eq!(
            text(&body),
            r#"{"a":{"tools":[1]},"b":"tools","c":["\"tools\":["],"tools":[],"e":2}"#
        );
        for end in 0..request.len() {
            assert!(split_tools(&request[..end]).is_none());
        }
        assert!(split_tools(br#"["tools",[]]"#).is_none());
    }
}
