use serde_json::json;
use toolcue_catalog::Catalog;

use crate::{names, notices, parameter_words, read};

const YAML: &str = "
openapi: 3.1.0
info: {title: Kilns, version: 1.0}
x-common: &common
  tags: [studio]
paths:
  /kilns/{id}:
    parameters:
      - $ref: '#/components/parameters/Id'
    get:
      <<: *common
      summary: Read the pyrometer
      responses:
        200: {description: OK}
    put:
      operationId: setProgram
      summary: Set a program
      description: Replaces the ramp.
      parameters:
        - {name: on, in: query, schema: {enum: [yes, no], default: 2026-03-02, maximum: .inf}}
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: '#/components/schemas/Ramp'}
components:
  parameters:
    Id: {name: id, in: path, required: true, description: Stamped on the lid, schema: {type: string}}
  schemas:
    Ramp:
      properties:
        soak: {type: integer}
        next: {$ref: '#/components/schemas/Ramp'}
";

#[test]
fn openapi_3_in_yaml_keeps_summaries_shared_parameters_and_bodies() {
    let catalog: Catalog = YAML.parse().unwrap();
    assert_eq!((names(&catalog), notices(&catalog)), (vec!["GET /kilns/{id}", "setProgram"], String::new()));
    let [get, put] = catalog.tools() else { unreachable!() };
    assert_eq!((get.description(), get.is_read_only()), ("Read the pyrometer", true));
    assert_eq!(get.tags(), ["studio"]);
    assert!(parameter_words(&catalog, get.name()).contains("Stamped on the lid"));
    assert_eq!(put.description(), "Set a program\nReplaces the ramp.");
    let schema = put.schema();
    assert_eq!(schema["required"], json!(["id", "body"]));
    assert_eq!(schema["properties"]["on"]["enum"], json!(["yes", "no"]));
    assert_eq!(schema["$defs"]["Ramp"]["properties"]["next"]["$ref"], "#/$defs/Ramp");
    assert!(parameter_words(&catalog, "setProgram").contains("soak"));
}

#[test]
fn a_repeated_yaml_key_costs_no_tool() {
    let yaml =
        "swagger: '2.0'\npaths:\n  /a:\n    get:\n      operationId: a\n      summary: x\n      summary: y\n";
    assert_eq!(names(&yaml.parse().unwrap()), ["a"]);
}

#[test]
fn swagger_2_parameters_and_definitions_are_read() {
    let catalog = read(&json!({
        "swagger": "2.0",
        "paths": {"/glazes": {"post": {"operationId": "mix", "parameters": [
            {"name": "grams", "in": "query", "type": "integer"},
            {"name": "recipe", "in": "body", "schema": {"$ref": "#/definitions/Recipe"}},
        ]}}},
        "definitions": {"Recipe": {"properties": {"feldspar": {"type": "number"}}}},
    }));
    assert_eq!(catalog.tools()[0].schema()["properties"]["grams"]["type"], "integer");
    assert!(parameter_words(&catalog, "mix").contains("feldspar"));
}

#[test]
fn an_operation_overrides_its_path_but_not_a_namesake_sent_elsewhere() {
    let catalog = read(&json!({"openapi": "3.0.0", "paths": {"/k": {
        "parameters": [{"name": "id", "in": "query", "required": true}, {"name": "body", "in": "query"}],
        "post": {
            "parameters": [{"name": "id", "in": "query"}, {"name": "id", "in": "header", "required": true}],
            "requestBody": {"content": {}},
        },
    }}}));
    let schema = catalog.tools()[0].schema();
    let properties: Vec<_> = schema["properties"].as_object().unwrap().keys().collect();
    assert_eq!(properties, ["id", "body", "header_id", "request_body"]);
    assert_eq!(schema["required"], json!(["header_id"]));
}

#[test]
fn references_that_loop_or_dangle_are_reported_and_the_rest_is_read() {
    let catalog = read(&json!({"openapi": "3.0.0", "a": {"$ref": "#/a"}, "paths": {
        "/null": null,
        "/one": {"get": {"operationId": "one", "parameters": [{"$ref": "#/a"}, null, {"name": "kept"}]}},
        "/two": {"get": {"operationId": "two", "requestBody": {"$ref": "other.yaml#/b"}}},
    }}));
    assert_eq!(names(&catalog), ["one", "two"]);
    assert!(parameter_words(&catalog, "one").contains("kept"));
    assert_eq!(catalog.notices().len(), 2);
}
