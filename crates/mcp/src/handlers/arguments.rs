//! A call's arguments as an object, however the model wrote them.

use serde_json::{Value, json};

use crate::wire::content::UNPARSED_ARGUMENTS;
use crate::wire::integers;

/// Arguments as an object. Models often write one as a JSON string.
pub(super) fn object(given: Value) -> Result<Value, String> {
    match given {
        Value::Null => Ok(json!({})),
        Value::Object(mut fields) => match fields.shift_remove(UNPARSED_ARGUMENTS) {
            Some(unparsed) => object(unparsed),
            None => Ok(Value::Object(fields)),
        },
        Value::String(text) => match serde_json::from_slice(&integers::marked(text.as_bytes())) {
            Ok(parsed @ (Value::Object(_) | Value::String(_))) => object(parsed),
            Ok(other) => Err(format!(
                "the arguments must be an object, not {}",
                kind_of(&other)
            )),
            Err(error) => Err(format!(
                "the arguments are a string that is not valid JSON ({error})"
            )),
        },
        other => Err(format!(
            "the arguments must be an object, not {}",
            kind_of(&other)
        )),
    }
}

fn kind_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "an array",
        Value::Object(_) => "an object",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_string_is_parsed_however_often_it_was_encoded() {
        assert_eq!(object(json!(r#""{\"a\":1}""#)), Ok(json!({"a": 1})));
        for wrong in [json!(""), json!("null"), json!("[1]"), json!("{a"), json!(3)] {
            assert!(object(wrong).is_err());
        }
    }
}
