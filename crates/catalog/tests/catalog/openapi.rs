use std::fs;

use serde_json::json;
use toolcue_catalog::internal::keywords;
use toolcue_catalog::{Catalog, CatalogError};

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
    assert_eq!(
        (names(&catalog), notices(&catalog)),
        (vec!["GET /kilns/{id}", "setProgram"], String::new())
    );
    let [get, put] = catalog.tools() else {
        unreachable!()
    };
    assert_eq!(
        (get.description(), get.is_read_only()),
        ("Read the pyrometer", true)
    );
    assert_eq!(get.tags(), ["studio"]);
    assert!(parameter_words(&catalog, get.name()).contains("Stamped on the lid"));
    assert_eq!(put.description(), "Set a program\nReplaces the ramp.");
    let schema = put.schema();
    assert_eq!(schema["required"], json!(["id", "body"]));
    assert_eq!(schema["properties"]["on"]["enum"], json!(["yes", "no"]));
    assert_eq!(
        schema["$defs"]["Ramp"]["properties"]["next"]["$ref"],
        "#/$defs/Ramp"
    );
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
    assert_eq!(
        catalog.tools()[0].schema()["properties"]["grams"]["type"],
        "integer"
    );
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

#[test]
fn a_repeated_id_costs_no_operation_and_paths_are_searched() {
    let catalog = read(&json!({"openapi": "3.0.0", "paths": {
        "/kilns/{id}/shelves": {"delete": {"operationId": "op"}},
        "/glazes": {"get": {"operationId": "op", "summary": "List glazes"}},
    }}));
    assert_eq!(names(&catalog), ["GET /glazes", "op"]);
    assert_eq!(
        catalog.tools().iter().map(keywords).collect::<Vec<_>>(),
        ["op", "delete kilns shelves"]
    );
}

#[test]
fn a_number_past_64_bits_is_read_as_json_reads_it() {
    let yaml = "- name: a\n  inputSchema: {minimum: -9223372036854776000, maximum: 18446744073709552000}";
    let json =
        r#"{"name": "a", "inputSchema": {"minimum": -9223372036854776000, "maximum": 18446744073709552000}}"#;
    assert_eq!(
        yaml.parse::<Catalog>().unwrap().tools(),
        json.parse::<Catalog>().unwrap().tools()
    );
}

fn folder_of(files: &[(&str, &str)]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    folder
}

#[test]
fn references_lead_from_file_to_file() {
    let folder = folder_of(&[
        (
            "api.yaml",
            "openapi: 3.0.0\npaths: {/kilns: {$ref: 'paths/all kilns.yaml'}}\nx-id: {name: id, in: query}",
        ),
        (
            "paths/all kilns.yaml",
            "post: {$ref: '#/x-fire'}\nx-fire: {$ref: ops/fire.json}",
        ),
        (
            "paths/ops/fire.json",
            r#"{"operationId": "fire", "description": {"$ref": "../../models.yaml#/about"},
            "parameters": [{"$ref": "../../api.yaml#/x-id"}], "responses": {"200": {"$ref": "unread.yaml"}},
            "requestBody": {"content": {"application/json": {"schema": {"$ref": "../../models.yaml#/Ramp"}}}}}"#,
        ),
        (
            "models.yaml",
            "about: Fires it\nRamp: {properties: {soak: {type: integer}, next: {$ref: '#/Ramp'}}}",
        ),
    ]);
    let catalog = Catalog::from_path(folder.path().join("api.yaml")).unwrap();
    assert_eq!(
        (names(&catalog), notices(&catalog)),
        (vec!["fire"], String::new())
    );
    let (description, schema) = (catalog.tools()[0].description(), catalog.tools()[0].schema());
    assert_eq!(
        (description, &schema["properties"]),
        ("Fires it", &json!({"id": {}, "body": {"$ref": "#/$defs/Ramp"}}))
    );
    assert_eq!(
        schema["$defs"],
        json!({"Ramp": {"properties": {"soak": {"type": "integer"}, "next": {"$ref": "#/$defs/Ramp"}}}})
    );
}

#[test]
fn references_never_leave_the_documents_folder() {
    let folder = folder_of(&[
        ("private.yaml", "summary: Private"),
        ("api/sub/up.yaml", "$ref: ../../private.yaml"),
    ]);
    let private = folder.path().join("private.yaml").display().to_string();
    let mut cases = vec![
        ("../private.yaml".to_owned(), "outside"),
        ("%2E%2E/private.yaml".to_owned(), "outside"),
        ("sub/up.yaml".to_owned(), "outside"),
        (format!("file://{private}"), "URL"),
        ("https://example.invalid/a.yaml".to_owned(), "URL"),
        ("absent.yaml".to_owned(), "cannot be read"),
        ("sub".to_owned(), "no file"),
    ];
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink(&private, folder.path().join("api/link.yaml")).unwrap();
        cases.extend([("link.yaml".to_owned(), "outside"), (private, "outside")]);
    }
    for (reference, why) in cases {
        let path = folder.path().join("api/api.json");
        fs::write(
            &path,
            json!({"openapi": "3.0.0", "paths": {"/a": {"get": {"$ref": reference}}}}).to_string(),
        )
        .unwrap();
        let catalog = Catalog::from_path(path).unwrap();
        assert_eq!(catalog.tools()[0].description(), "", "{reference}");
        assert!(notices(&catalog).contains(why), "{}", notices(&catalog));
    }
}

#[test]
fn a_referenced_file_counts_toward_the_limits() {
    let folder = folder_of(&[("api.yaml", "openapi: 3.0.0\npaths: {/a: {$ref: big.yaml}}")]);
    fs::File::create(folder.path().join("big.yaml"))
        .unwrap()
        .set_len(17 << 20)
        .unwrap();
    assert!(matches!(
        Catalog::from_path(folder.path().join("api.yaml")),
        Err(CatalogError::TooLarge { .. })
    ));
}
