"""A server on stdio with the tools, prompts and resources that the suite's server scenarios ask for."""

import json
import sys
from typing import Any

Json = dict[str, Any]


def text(words: str) -> Json:
    return {"type": "text", "text": words}


def embedded(uri: str) -> Json:
    return {"type": "resource", "resource": {"uri": uri, "mimeType": "text/plain", "text": "Embedded."}}


def choices(*values: str) -> list[Json]:
    return [{"const": value, "title": value.title()} for value in values]


IMAGE = {"type": "image", "data": "aGk=", "mimeType": "image/png"}
CONTENT = {
    "test_simple_text": [text("Some text.")],
    "test_image_content": [IMAGE],
    "test_audio_content": [{"type": "audio", "data": "aGk=", "mimeType": "audio/wav"}],
    "test_embedded_resource": [embedded("test://embedded-resource")],
    "test_multiple_content_types": [text("Three kinds."), IMAGE, embedded("test://mixed")],
    "test_error_handling": [text("It failed.")],
    "test_tool_with_progress": [text("Done.")],
    "test_reconnection": [text("Done.")],
    "json_schema_2020_12_tool": [text("Done.")],
}
OPTIONS = {"type": "string", "enum": ["option1", "option2", "option3"]}
FORMS = {
    "test_elicitation": {"username": {"type": "string"}, "email": {"type": "string"}},
    "test_elicitation_sep1034_defaults": {
        "name": {"type": "string", "default": "John Doe"},
        "age": {"type": "integer", "default": 30},
        "score": {"type": "number", "default": 95.5},
        "status": {"type": "string", "enum": ["active", "inactive", "pending"], "default": "active"},
        "verified": {"type": "boolean", "default": True},
    },
    "test_elicitation_sep1330_enums": {
        "untitledSingle": OPTIONS,
        "titledSingle": {"type": "string", "oneOf": choices("value1", "value2")},
        "legacyEnum": {"type": "string", "enum": ["opt1", "opt2"], "enumNames": ["One", "Two"]},
        "untitledMulti": {"type": "array", "items": OPTIONS},
        "titledMulti": {"type": "array", "items": {"anyOf": choices("value1", "value2")}},
    },
}
SCHEMAS = {
    "json_schema_2020_12_tool": {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "type": "object",
        "$defs": {"address": {"type": "object", "properties": {"city": {"type": "string"}}}},
        "properties": {"address": {"$ref": "#/$defs/address"}},
        "additionalProperties": False,
    }
}
PROMPTS = [
    "test_simple_prompt",
    "test_prompt_with_arguments",
    "test_prompt_with_embedded_resource",
    "test_prompt_with_image",
]


def send(message: Json) -> None:
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def ask(method: str, params: Json) -> Json:
    send({"id": "question", "method": method, "params": params})
    while (answer := json.loads(input())).get("id") != "question":
        handle(answer)
    return {"content": [text(json.dumps(answer))], "isError": "error" in answer}


def call(name: str, params: Json) -> Json:
    if name in FORMS:
        return ask(
            "elicitation/create",
            {"message": "Fill it in.", "requestedSchema": {"type": "object", "properties": FORMS[name]}},
        )
    if name == "test_sampling":
        messages = [{"role": "user", "content": text(params["arguments"]["prompt"])}]
        return ask("sampling/createMessage", {"messages": messages, "maxTokens": 100})
    if name == "test_tool_with_progress":
        for done in (0, 50, 100):
            progress = {"progressToken": params["_meta"]["progressToken"], "progress": done, "total": 100}
            send({"method": "notifications/progress", "params": progress})
    return {"content": CONTENT[name], "isError": name == "test_error_handling"}


def result_of(method: str, params: Json) -> Json | None:
    match method:
        case "initialize":
            offers: Json = {name: {} for name in ("tools", "prompts", "resources", "completions")}
            return {
                "protocolVersion": "2025-11-25",
                "capabilities": offers,
                "serverInfo": {"name": "test", "version": "1"},
            }
        case "tools/list":
            names = [*CONTENT, *FORMS, "test_sampling"]
            return {
                "tools": [
                    {"name": name, "description": name, "inputSchema": SCHEMAS.get(name, {"type": "object"})}
                    for name in names
                ]
            }
        case "tools/call":
            return call(params["name"], params)
        case "prompts/list":
            return {"prompts": [{"name": name, "description": name} for name in PROMPTS]}
        case "prompts/get":
            given = params.get("arguments") or {}
            blocks = [text(f"Given {given}."), IMAGE, embedded(given.get("resourceUri", "test://none"))]
            return {"messages": [{"role": "user", "content": block} for block in blocks]}
        case "resources/list":
            return {
                "resources": [
                    {"uri": f"test://{name}", "name": name, "description": name}
                    for name in ("static-text", "static-binary")
                ]
            }
        case "resources/templates/list":
            return {"resourceTemplates": [{"uriTemplate": "test://template/{id}/data", "name": "data"}]}
        case "resources/read":
            body = {"blob": "aGk="} if "binary" in params["uri"] else {"text": f"This is {params['uri']}."}
            return {"contents": [{"uri": params["uri"], "mimeType": "text/plain", **body}]}
        case "completion/complete":
            return {"completion": {"values": ["paris"]}}
    return None


def handle(message: Json) -> None:
    if "id" in message:
        result = result_of(message["method"], message.get("params") or {})
        unknown = {"error": {"code": -32601, "message": "no such method"}}
        send({"id": message["id"], **(unknown if result is None else {"result": result})})


if __name__ == "__main__":
    for line in sys.stdin:
        handle(json.loads(line))
