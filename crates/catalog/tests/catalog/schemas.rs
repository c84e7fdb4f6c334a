//! What `definition_for` makes of schemas that a provider would refuse.

use serde_json::{Value, json};
use toolcue_catalog::{Provider, Tool};

use crate::read;

fn converted(schema: Value, provider: Provider) -> Value {
    let definition = Tool::with_schema("fire", "", schema).definition_for(provider);
    let keys = [
        "/inputSchema",
        "/function/parameters",
        "/parameters",
        "/input_schema",
        "/parametersJsonSchema",
    ];
    keys.iter()
        .find_map(|key| definition.pointer(key))
        .unwrap()
        .clone()
}

#[test]
fn other_dialects_become_json_schema_2020_12() {
    for (written, wanted) in [
        (json!({"type": "int"}), json!({"type": "integer"})),
        (json!({"type": "any"}), json!({})),
        (
            json!({"type": "list(str)"}),
            json!({"type": "array", "description": "Type: list(str)"}),
        ),
        (
            json!({"type": "DATE (YYYY-MM-DD)", "description": "When"}),
            json!({"description": "When\nType: DATE (YYYY-MM-DD)"}),
        ),
        (
            json!({"type": "file"}),
            json!({"type": "string", "format": "binary"}),
        ),
        (json!("string"), json!({"type": "string"})),
        (
            json!({"type": "ARRAY", "max_items": "3"}),
            json!({"type": "array", "maxItems": 3}),
        ),
        (
            json!({"any_of": [{"type": "STRING"}]}),
            json!({"anyOf": [{"type": "string"}]}),
        ),
        (
            json!({"minimum": 0, "exclusiveMinimum": true, "maximum": 9, "exclusiveMaximum": false}),
            json!({"exclusiveMinimum": 0, "maximum": 9}),
        ),
        (
            json!({"type": "string", "enum": ["a"], "nullable": true}),
            json!({"type": ["string", "null"], "enum": ["a", null]}),
        ),
        (
            json!({"allOf": [{"type": "string"}], "nullable": true}),
            json!({"anyOf": [{"allOf": [{"type": "string"}]}, {"type": "null"}]}),
        ),
        (
            json!({"items": [{"type": "string"}], "additionalItems": false}),
            json!({"prefixItems": [{"type": "string"}], "items": false}),
        ),
        (
            json!({"properties": {"a": {"required": true}}}),
            json!({"properties": {"a": {}}, "required": ["a"]}),
        ),
        (
            json!({"dependencies": {"a": ["b"]}}),
            json!({"dependentRequired": {"a": ["b"]}}),
        ),
        (
            json!({"description": null, "examples": "x", "anyOf": []}),
            json!({"examples": ["x"]}),
        ),
        (json!({"$ref": "#/$defs/Gone", "x-order": 1}), json!({})),
        // Data is not a schema, and neither is a parameter's name a keyword.
        (
            json!({"default": {"type": "int"}, "properties": {"nullable": {}, "x-id": {}}}),
            json!({"default": {"type": "int"}, "properties": {"nullable": {}, "x-id": {}}}),
        ),
    ] {
        assert_eq!(
            converted(json!({"properties": {"p": written}}), Provider::Anthropic)["properties"]["p"],
            wanted
        );
    }
}

#[test]
fn openai_gets_properties_and_items_everywhere() {
    let schema =
        json!({"properties": {"a": {"type": ["array", "null"]}, "b": {"anyOf": [{"type": "object"}]}}});
    let wanted = json!({"a": {"type": ["array", "null"], "items": {}}, "b": {"anyOf": [{"type": "object", "properties": {}}]}});
    assert_eq!(converted(schema, Provider::OpenAi)["properties"], wanted);
    assert_eq!(
        converted(json!({}), Provider::OpenAiResponses),
        json!({"type": "object", "properties": {}})
    );
}

#[test]
fn top_level_alternatives_become_one_object_and_a_sentence() {
    let kind = |kind, name: &str| json!({"properties": {"kind": {"const": kind}, name: {"type": "integer"}}, "required": ["kind", name]});
    let schema = json!({"allOf": [{"$ref": "#/$defs/Base"}], "oneOf": [kind("gas", "$bar"), kind("wood", "logs")],
                        "$defs": {"Base": {"properties": {"id": {"type": "string"}}, "required": ["id"]}}});
    let wanted = json!({
        "type": "object",
        "description": r#"Give exactly one of these sets of arguments: (kind = "gas", bar) or (kind = "wood", logs)."#,
        "properties": {"id": {"type": "string"}, "kind": {"anyOf": [{"const": "gas"}, {"const": "wood"}]},
                       "bar": {"type": "integer"}, "logs": {"type": "integer"}},
        "required": ["id", "kind"],
    });
    assert_eq!(converted(schema.clone(), Provider::Anthropic), wanted);
    assert_eq!(converted(schema.clone(), Provider::Mcp)["oneOf"], schema["oneOf"]);
}

#[test]
fn refused_parameter_names_are_respelt_and_restored() {
    let schema = json!({
        "properties": {"filter[state]": {"type": "string"}, "filter_state": {}, "温度": {}, "also": {"$ref": "#/properties/filter[state]"}},
        "required": ["filter[state]"],
    });
    let sent = converted(schema.clone(), Provider::Anthropic);
    let names: Vec<_> = sent["properties"].as_object().unwrap().keys().collect();
    assert_eq!(names, ["filter_state_2", "filter_state", "argument", "also"]);
    assert_eq!(
        (&sent["required"], &sent["properties"]["argument"]["description"]),
        (&json!(["filter_state_2"]), &json!("Name: 温度"))
    );
    assert_eq!(
        sent.pointer(&sent["properties"]["also"]["$ref"].as_str().unwrap()[1..]),
        Some(&json!({"type": "string"}))
    );

    let (tool, arguments) = (
        Tool::with_schema("fire", "", schema),
        json!({"filter_state_2": 1, "filter_state": 2, "argument": 3}),
    );
    assert_eq!(
        tool.restore_arguments(Provider::Anthropic, arguments.clone()),
        json!({"filter[state]": 1, "filter_state": 2, "温度": 3})
    );
    assert_eq!(
        tool.restore_arguments(Provider::OpenAi, arguments.clone()),
        arguments
    );
}

#[test]
fn only_the_definitions_that_are_referred_to_are_sent() {
    let schema = json!({"type": "object", "properties": {"a": {"$ref": "#/$defs/A"}}, "definitions": {"Old": {}},
                        "$defs": {"A": {"items": {"$ref": "#/$defs/B"}}, "B": {"not": {"$ref": "#/$defs/A"}}, "C": {"$ref": "#/$defs/C"}}});
    for provider in [
        Provider::Mcp,
        Provider::OpenAi,
        Provider::Anthropic,
        Provider::Gemini,
    ] {
        let sent = converted(schema.clone(), provider);
        assert_eq!(
            sent["$defs"].as_object().unwrap().keys().collect::<Vec<_>>(),
            ["A", "B"]
        );
        assert_eq!(sent.get("definitions"), None);
    }
    assert_eq!(
        Tool::with_schema("fire", "", schema.clone()).definition()["inputSchema"],
        schema
    );
}

#[test]
fn responses_always_gets_strict_and_a_listed_tool_is_not_deferred() {
    let catalog = read(&json!([
        {"name": "a", "input_schema": {"type": "object"}, "defer_loading": true, "strict": true},
        {"type": "function", "name": "b", "defer_loading": true},
        {"type": "function", "function": {"name": "c", "strict": true, "parameters": {"type": "object"}}},
    ]));
    let sent = |provider| {
        catalog
            .tools()
            .iter()
            .map(|tool| tool.definition_for(provider))
            .collect::<Vec<_>>()
    };
    let strict: Vec<_> = sent(Provider::OpenAiResponses)
        .iter()
        .map(|tool| tool["strict"].clone())
        .collect();
    assert_eq!(strict, [false, false, true]);
    for provider in [Provider::Anthropic, Provider::OpenAiResponses] {
        assert!(
            sent(provider)
                .iter()
                .all(|tool| tool.get("defer_loading").is_none())
        );
    }
    assert_eq!(catalog.tools()[0].definition()["defer_loading"], true);
}

#[test]
fn a_tool_that_takes_free_text_keeps_a_way_to_get_it() {
    let definition = json!({"type": "custom", "name": "patch", "format": {"type": "text"}});
    let tool = Tool::from_definition(&definition).unwrap();
    assert_eq!(tool.definition_for(Provider::OpenAiResponses), definition);
    assert_eq!(
        tool.definition_for(Provider::Anthropic)["input_schema"]["required"],
        json!(["input"])
    );
}
