use serde_json::{Value, json};
use toolcue_catalog::Catalog;

use crate::{names, notices, parameter_words, read, refusal};

fn mcp(name: &str) -> Value {
    json!({"name": name, "description": "Tends the kiln", "inputSchema": {"type": "object"}})
}

#[test]
fn mcp_lists_are_read_bare_enveloped_and_in_pages() {
    let page = |name| json!({"jsonrpc": "2.0", "id": 1, "result": {"tools": [mcp(name)]}});
    for text in [
        json!({"tools": [mcp("cool"), mcp("fire")]}).to_string(),
        json!({"jsonrpc": "2.0", "id": 1, "result": {"tools": [mcp("fire"), mcp("cool")]}}).to_string(),
        json!([page("cool"), page("fire")]).to_string(),
        format!("{:#}\n{:#}", page("cool"), page("fire")),
        json!([mcp("cool"), mcp("fire")]).to_string(),
        format!("{}\n\n{}\n", mcp("cool"), mcp("fire")),
        format!(
            "event: message\r\ndata: {}\r\n\r\n: ping\r\nid: 2\r\ndata: {}\r\n",
            page("cool"),
            page("fire")
        ),
    ] {
        let catalog: Catalog = text.parse().unwrap();
        assert_eq!(
            (names(&catalog), notices(&catalog)),
            (vec!["cool", "fire"], String::new()),
            "{text}"
        );
    }
}

#[test]
fn a_list_that_stops_before_its_last_page_is_reported() {
    let first = json!({"tools": [mcp("cool")], "nextCursor": ""});
    assert!(notices(&read(&first)).contains("nextCursor"));
    assert_eq!(notices(&read(&json!([first, {"tools": [mcp("fire")]}]))), "");
}

#[test]
fn every_provider_is_read_alone_and_in_a_saved_request() {
    let schema = json!({"type": "object", "properties": {"cone": {"type": "string"}}});
    let plain = json!({"name": "fire", "description": "Heats", "parameters": schema});
    for tool in [
        json!({"type": "function", "function": plain}),
        json!({"type": "function", "name": "fire", "description": "Heats", "parameters": schema}),
        json!({"name": "fire", "description": "Heats", "input_schema": schema}),
        json!({"functionDeclarations": [plain]}),
        json!({"function_declarations": [plain]}),
    ] {
        let request = json!({"model": "m", "messages": [], "tools": [tool]});
        for document in [
            tool.clone(),
            json!([tool]),
            json!({"custom_id": "1", "body": request}),
            request,
        ] {
            let catalog = read(&document);
            assert_eq!(names(&catalog), ["fire"], "{document}");
            assert_eq!(catalog.tools()[0].description(), "Heats");
            assert_eq!(catalog.tools()[0].schema(), schema);
        }
    }
}

#[test]
fn mixed_wrappers_and_nameless_built_ins_cost_no_other_tool() {
    let catalog = read(&json!({"tools": [
        {"type": "file_search"},
        {"type": "function", "function": {"name": "fire"}},
        {"type": "function", "name": "glaze"},
        {"type": "custom", "custom": {"name": "jot"}},
        {"type": "namespace", "name": "shop", "tools": [{"type": "function", "name": "sell"}]},
        null,
    ]}));
    assert_eq!(names(&catalog), ["fire", "glaze", "jot", "shop__sell"]);
    assert!(notices(&catalog).contains("entry 1: a tool of type \"file_search\""));
    assert_eq!(catalog.notices().len(), 2);
}

#[test]
fn null_and_missing_fields_keep_the_tool() {
    let catalog = read(&json!([
        {"name": "a"},
        {"name": "b", "description": null, "inputSchema": null, "annotations": null},
        {"name": "c", "inputSchema": {"properties": {"x": true, "y": {"description": null}},
                                      "required": null}},
    ]));
    assert_eq!(names(&catalog), ["a", "b", "c"]);
    assert!(
        catalog
            .tools()
            .iter()
            .all(|tool| tool.schema()["type"] == "object")
    );
}

#[test]
fn recursive_and_dangling_references_are_survived() {
    let catalog = read(&json!([
        {"name": "stack", "inputSchema": {
            "properties": {"top": {"$ref": "#/$defs/Shelf"}, "whole": {"$ref": "#"}},
            "$defs": {"Shelf": {"properties": {"below": {"$ref": "#/$defs/Shelf"}, "stilts": {}}}},
        }},
        {"name": "wedge", "inputSchema": {"properties": {"clay": {"$ref": "#/$defs/Lost"}}}},
    ]));
    assert_eq!(parameter_words(&catalog, "stack").matches("stilts").count(), 1);
    assert!(parameter_words(&catalog, "wedge").contains("clay"));
    assert!(notices(&catalog).contains("#/$defs/Lost"));
}

#[test]
fn a_clash_in_one_source_is_reported_and_the_first_is_kept() {
    let catalog =
        read(&json!([{"name": "fire", "description": "first"}, {"name": "fire", "description": "second"}]));
    assert_eq!(catalog.get("fire").unwrap().description(), "first");
    assert!(notices(&catalog).contains("\"fire\" is defined twice"));
}

#[test]
fn an_error_reply_is_reported_in_its_own_words() {
    for reply in [
        json!({"jsonrpc": "2.0", "id": 1, "error": {"code": -32000, "message": "kiln is locked"}}),
        json!({"type": "error", "error": {"type": "authentication_error", "message": "kiln is locked"}}),
        json!([{"error": {"code": 403, "message": "kiln is locked"}}]),
        json!({"error": "denied", "error_description": "kiln is locked"}),
        json!({"detail": "kiln is locked"}),
        json!({"message": "kiln is locked", "status": 401}),
        json!({"result": {"isError": true, "content": [{"type": "text", "text": "kiln is locked"}]}}),
    ] {
        let message = refusal(&reply.to_string());
        assert!(
            message.contains("error reply") && message.contains("kiln is locked"),
            "{message}"
        );
    }
}

#[test]
fn an_empty_list_is_a_catalog_but_other_json_is_not() {
    assert!(read(&json!({"tools": []})).is_empty());
    assert!(refusal(r#"{"users": [1]}"#).contains("no tool definitions"));
    assert!(refusal(" \n").contains("empty"));
}

#[test]
fn messages_hold_no_control_characters() {
    let steering = "\u{1b}[2J\u{9b}\u{202e}";
    let api = json!({"openapi": "3.0.0", "paths": {steering: {"$ref": "#/gone"}}});
    let twice = json!([{"name": steering}, {"name": steering}]);
    for message in [
        refusal(&json!({"error": steering}).to_string()),
        notices(&read(&api)),
        notices(&read(&twice)),
    ] {
        assert!(
            message.contains("[2J") && !message.contains(['\u{1b}', '\u{9b}', '\u{202e}']),
            "{message:?}"
        );
    }
}

#[test]
fn dockers_list_of_arguments_is_a_schema() {
    let catalog = read(&json!([{"name": "fire", "arguments": [
        {"name": "cone", "type": "integer", "desc": "How hot"},
        {"name": "pots", "type": "array", "items": {"type": "string"}, "desc": "", "optional": true},
    ]}]));
    let properties = json!({"cone": {"type": "integer", "description": "How hot"}, "pots": {"type": "array", "items": {"type": "string"}}});
    assert_eq!(
        catalog.tools()[0].schema(),
        json!({"type": "object", "properties": properties, "required": ["cone"]})
    );
    assert!(crate::parameter_words(&catalog, "fire").contains("How hot"));
}

#[test]
fn a_title_is_searched_unless_it_only_respells_the_name() {
    let catalog = read(&json!([
        {"name": "get_cone", "title": "Get Cone", "description": "Reads it"},
        {"name": "op_1", "annotations": {"title": "Fire the kiln"}, "description": "Runs it"},
    ]));
    let keywords: Vec<_> = catalog
        .tools()
        .iter()
        .map(toolcue_catalog::internal::keywords)
        .collect();
    assert_eq!(keywords, ["", "Fire the kiln"]);
}
