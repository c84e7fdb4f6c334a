//! Integers beyond 64 bits, which serde_json would round.
//!
//! Inside the gateway and the proxy each is a string with a mark before its digits. serde_json's own feature for this would change
//! how every other crate in the program reads and writes numbers.

use std::borrow::Cow;
use std::sync::LazyLock;

use serde_json::Value;

/// No shorter integer is out of range.
const MIN_DIGITS: usize = 19;

/// It is random, so that no text in a message can be taken for it.
static MARK: LazyLock<String> = LazyLock::new(|| format!("toolcue-integer-{:016x}:", fastrand::u64(..)));

/// Marks the large integers of a JSON text.
pub fn marked(json: &[u8]) -> Cow<'_, [u8]> {
    let (mut text, mut copied, mut at) = (Vec::new(), 0, 0);
    while let Some(&byte) = json.get(at) {
        let start = at;
        at += 1;
        if byte == b'"' {
            at = string_end(json, at);
        } else if byte == b'-' || byte.is_ascii_digit() {
            at += json[at..]
                .iter()
                .take_while(|byte| b"0123456789.eE+-".contains(byte))
                .count();
            if is_large(&json[start..at]) {
                text.extend(
                    [
                        &json[copied..start],
                        b"\"",
                        MARK.as_bytes(),
                        &json[start..at],
                        b"\"",
                    ]
                    .concat(),
                );
                copied = at;
            }
        }
    }
    joined(text, json, copied)
}

/// Writes the marked integers as numbers again, also in JSON that is itself inside a string.
pub fn restored(json: &[u8]) -> Cow<'_, [u8]> {
    let (mut text, mut copied) = (Vec::new(), 0);
    for at in memchr::memmem::find_iter(json, MARK.as_bytes()) {
        let start = at + MARK.len();
        let end = start
            + json[start..]
                .iter()
                .take_while(|byte| b"-0123456789".contains(byte))
                .count();
        let quote = &json[end..][..json[end..].iter().take_while(|&&byte| byte == b'\\').count()];
        let quote = [quote, b"\""].concat();
        if json[end..].starts_with(&quote) && json[copied..at].ends_with(&quote) {
            text.extend([&json[copied..at - quote.len()], &json[start..end]].concat());
            copied = end + quote.len();
        }
    }
    joined(text, json, copied)
}

/// Whether this string stands for an integer.
pub fn is_marked(value: &Value) -> bool {
    value.as_str().is_some_and(|text| text.starts_with(&*MARK))
}

/// For a value that is read and kept, and not passed on, such as a schema.
pub fn round(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(round),
        Value::Object(fields) => fields.values_mut().for_each(round),
        Value::String(text) if let Some(digits) = text.strip_prefix(&*MARK) => {
            *value = digits.parse().unwrap_or(f64::MAX).into();
        }
        _ => {}
    }
}

fn is_large(number: &[u8]) -> bool {
    let digits = number.strip_prefix(b"-").unwrap_or(number);
    digits.len() >= MIN_DIGITS
        && digits.iter().all(u8::is_ascii_digit)
        && str::from_utf8(number)
            .is_ok_and(|text| text.parse::<i64>().is_err() && text.parse::<u64>().is_err())
}

/// The place after the closing quote of the string whose text begins at `at`.
pub(super) fn string_end(json: &[u8], mut at: usize) -> usize {
    while let Some(next) = json.get(at..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
        if json[at + next] == b'"' {
            return at + next + 1;
        }
        at += next + 2;
    }
    json.len()
}

fn joined(mut text: Vec<u8>, json: &[u8], copied: usize) -> Cow<'_, [u8]> {
    if copied == 0 {
        return Cow::Borrowed(json);
    }
    text.extend(&json[copied..]);
    Cow::Owned(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn large_integers_survive_and_all_else_is_left() {
        let text = r#"[-25000000000000000001,18446744073709551615,0.5,"\" 25000000000000000001"]"#;
        let value: Value = serde_json::from_slice(&marked(text.as_bytes())).unwrap();
        assert_eq!(
            [0, 1, 2, 3].map(|at| is_marked(&value[at])),
            [true, false, false, false]
        );
        assert_eq!(restored(value.to_string().as_bytes()), text.as_bytes());
        let [inner, expected] =
            [value.to_string(), text.to_owned()].map(|text| Value::from(text).to_string());
        assert_eq!(restored(inner.as_bytes()), expected.as_bytes());
    }
}
