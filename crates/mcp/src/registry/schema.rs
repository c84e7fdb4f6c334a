//! Are these arguments what the tool's schema asks for?
//!
//! Only what is certainly wrong is refused. Alternatives, ranges and patterns are left to the server, and so
//! is everything if the schema is not valid JSON Schema.

use std::collections::HashSet;

use jsonschema::error::ValidationErrorKind as Kind;
use jsonschema::{PatternOptions, ValidationError, Validator};
use serde_json::Value;

use crate::wire::content::items;
use crate::wire::integers;

const MAX_FAULTS: usize = 5;
/// A decimal with more digits may not survive as a double.
const MAX_EXACT_DIGITS: usize = 15;
/// Patterns are matched on the relay's thread, and a mismatch refuses nothing.
const MAX_BACKTRACKING_STEPS: usize = 10_000;

pub(crate) struct InputSchema {
    schema: Value,
    validator: Option<Validator>,
}

impl InputSchema {
    pub(super) fn new(schema: Value) -> Self {
        // Offline, so that a server's `$ref` can name no file and no URL.
        let options = jsonschema::options().offline().should_validate_formats(false);
        let patterns = PatternOptions::fancy_regex().backtrack_limit(MAX_BACKTRACKING_STEPS);
        Self {
            validator: options.with_pattern_options(patterns).build(&schema).ok(),
            schema,
        }
    }

    /// The arguments to send, or their faults.
    pub(crate) fn check(&self, arguments: Value) -> Result<Value, String> {
        let Some(validator) = &self.validator else {
            return Ok(arguments);
        };
        if validator.is_valid(&arguments) {
            return Ok(arguments);
        }
        let arguments = unquote(validator, arguments);
        let errors = validator
            .iter_errors(&arguments)
            .filter(|error| self.is_certain(error));
        let describe =
            |error: ValidationError<'_>| format!("arguments{}: {}", error.instance_path(), error.masked());
        let faults: Vec<_> = errors.take(MAX_FAULTS).map(describe).collect();
        if faults.is_empty() {
            Ok(arguments)
        } else {
            Err(faults.join("; "))
        }
    }

    fn is_certain(&self, error: &ValidationError<'_>) -> bool {
        let keyword = error.schema_path().as_str();
        match error.kind() {
            _ if integers::is_marked(error.instance()) => false,
            // Models write null for what they mean to leave out, and many servers accept it.
            Kind::Type { .. } | Kind::Enum { .. } if error.instance().is_null() => self.is_required(keyword),
            Kind::Type { .. } | Kind::Enum { .. } | Kind::AdditionalProperties { .. } => true,
            // Some servers list as required what they have a default for.
            Kind::Required { property } => {
                let (object, _) = keyword.rsplit_once('/').unwrap_or_default();
                let object = self.schema.pointer(object).unwrap_or(&Value::Null);
                object["properties"][property.as_str().unwrap_or_default()]
                    .get("default")
                    .is_none()
            }
            // How a closed object with no properties is reported.
            Kind::FalseSchema => keyword.ends_with("/additionalProperties"),
            _ => false,
        }
    }

    /// Whether the keyword at `OBJECT/properties/NAME/KEYWORD` is about a property that its object requires.
    fn is_required(&self, keyword: &str) -> bool {
        let (property, _) = keyword.rsplit_once('/').unwrap_or_default();
        let Some((object, name)) = property.rsplit_once("/properties/") else {
            return false;
        };
        self.schema
            .pointer(object)
            .is_some_and(|object| items(object, "required").iter().any(|known| known == name))
    }
}

/// Converts each quoted number or boolean that its schema refuses as a string and takes as converted.
fn unquote(validator: &Validator, mut arguments: Value) -> Value {
    let mut originals = Vec::new();
    for place in mistyped_places(validator, &arguments) {
        if let Some(value) = arguments.pointer_mut(&place)
            && let Some(scalar) = value.as_str().and_then(parse_scalar)
        {
            originals.push((place, std::mem::replace(value, scalar)));
        }
    }
    let still_mistyped = mistyped_places(validator, &arguments);
    for (place, original) in originals {
        if still_mistyped.contains(&place)
            && let Some(value) = arguments.pointer_mut(&place)
        {
            *value = original;
        }
    }
    arguments
}

/// As JSON pointers.
fn mistyped_places(validator: &Validator, arguments: &Value) -> HashSet<String> {
    let errors = validator.iter_errors(arguments).filter(is_about_type);
    errors
        .map(|error| error.instance_path().as_str().to_owned())
        .collect()
}

fn is_about_type(error: &ValidationError<'_>) -> bool {
    match error.kind() {
        Kind::Type { .. } | Kind::Enum { .. } => true,
        // Not if some alternative takes this type, and only dislikes the value.
        Kind::AnyOf { context } | Kind::OneOfNotValid { context } => context
            .iter()
            .all(|alternative| alternative.iter().any(is_about_type)),
        _ => false,
    }
}

/// JSON's own grammar, so `007` and `1,000` stay text.
fn parse_scalar(text: &str) -> Option<Value> {
    let value: Value = serde_json::from_str(text).ok()?;
    let is_exact = !value.is_f64() || text.bytes().filter(u8::is_ascii_digit).count() <= MAX_EXACT_DIGITS;
    (value.is_boolean() || (value.is_number() && is_exact)).then_some(value)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn check(schema: &Value, arguments: Value) -> Result<Value, String> {
        InputSchema::new(schema.clone()).check(arguments)
    }

    #[test]
    fn an_enum_of_any_type_is_checked_and_null_stands_only_for_what_is_optional() {
        let properties = json!({"n": {"enum": [1, 2]}, "path": {"type": "string"}});
        let schema = json!({"properties": properties, "required": ["path"]});
        for (n, path, is_right) in [
            (json!(2.0), json!(""), true),
            (json!(null), json!(""), true),
            (json!(7), json!(""), false),
            (json!(1), json!(null), false),
        ] {
            assert_eq!(
                check(&schema, json!({"n": n, "path": path})).is_ok(),
                is_right,
                "{n} {path}"
            );
        }
    }

    #[test]
    fn faults_name_their_place_also_behind_a_reference() {
        let edit = json!({"required": ["old", "all"], "properties": {"all": {"default": false}}});
        let edits = json!({"type": "array", "items": {"$ref": "#/$defs/edit"}});
        let properties = json!({"edits": edits, "n": {"type": ["integer", "null"]}});
        let schema = json!({"properties": properties, "$defs": {"edit": edit}});
        assert!(
            check(
                &schema,
                json!({"edits": [{"old": 1}, null], "n": 2.0, "other": 1})
            )
            .is_ok()
        );
        let faults = check(&schema, json!({"edits": [{"old": 1}, {}], "n": 2.5})).unwrap_err();
        assert!(
            faults.contains(r#"arguments/edits/1: "old" is"#) && faults.contains("arguments/n: "),
            "{faults}"
        );
    }

    #[test]
    fn a_quoted_scalar_is_converted_only_where_the_schema_leaves_no_doubt() {
        let either = |first: Value| json!({"anyOf": [first, {"type": "integer"}]});
        for (property, given, sent) in [
            (
                json!({"type": "integer", "minimum": 10}),
                json!("5"),
                Some(json!(5)),
            ),
            (json!({"type": "number"}), json!("-1.50"), Some(json!(-1.5))),
            (json!({"type": "boolean"}), json!("false"), Some(json!(false))),
            (json!({"enum": [1, 2]}), json!("2"), Some(json!(2))),
            (
                json!({"items": {"type": "integer"}}),
                json!(["1", 2]),
                Some(json!([1, 2])),
            ),
            (either(json!({"type": "null"})), json!("5"), Some(json!(5))),
            (
                either(json!({"type": "null"})),
                json!("true"),
                Some(json!("true")),
            ),
            (
                either(json!({"type": "string", "minLength": 3})),
                json!("5"),
                Some(json!("5")),
            ),
            (
                json!({"type": ["string", "integer"]}),
                json!("5"),
                Some(json!("5")),
            ),
            (json!({"type": "integer"}), json!("007"), None),
            (json!({"type": "integer"}), json!("2.5"), None),
            (
                json!({"type": "integer"}),
                json!("123456789012345678901234"),
                None,
            ),
            (json!({"type": "boolean"}), json!("1"), None),
        ] {
            let checked = check(&json!({"properties": {"a/b": property}}), json!({"a/b": given}));
            assert_eq!(
                checked.ok(),
                sent.map(|sent| json!({"a/b": sent})),
                "{given} for {property}"
            );
        }
    }

    #[test]
    fn a_closed_object_takes_no_other_parameter() {
        for properties in [json!({}), json!({"a": {}})] {
            let schema = json!({"properties": properties, "additionalProperties": false});
            assert!(check(&schema, json!({"b": 1})).is_err());
        }
        assert!(check(&json!({"additionalProperties": false}), json!({"b": 1})).is_err());
    }

    #[test]
    fn what_is_uncertain_or_cannot_be_checked_is_left_to_the_server() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("number.json");
        std::fs::write(&file, r#"{"type": "number"}"#).unwrap();
        for property in [
            json!({"maxLength": 1, "pattern": "^(?=(a+)+$)", "format": "email"}),
            json!({"anyOf": [{"type": "array"}, {"type": "null"}]}),
            json!({"type": "text", "required": true}),
            json!({"$ref": format!("file://{}", file.display())}),
            json!({"$ref": "#/properties/a"}),
            json!({"allOf": [{"$ref": "#/properties/a"}], "maxLength": 1}),
        ] {
            let arguments = json!({"a": format!("{}!", "a".repeat(40))});
            assert_eq!(
                check(&json!({"properties": {"a": property}}), arguments.clone()),
                Ok(arguments)
            );
        }
    }
}
