"""What the mock server offers."""


def tool(name, description, **more):
    return {"name": name, "description": description, "inputSchema": {"type": "object"}, **more}


GREET_SCHEMA = {
    "type": "object",
    "properties": {"person": {"type": "string"}, "times": {"type": "integer"}},
    "required": ["person"],
}

TOOLS = [
    tool("echo", "Repeat the arguments back", annotations={"readOnlyHint": True}),
    tool("greet", "Say hello to a person", inputSchema=GREET_SCHEMA, execution={"taskSupport": "forbidden"}),
    tool("erase", "Delete every record for good"),
    tool("rich", "Draw a picture with attachments"),
    tool("fail", "Report a failure"),
    tool("refuse", "Answer with a protocol error"),
    tool("crash", "Exit without an answer"),
    tool("freeze", "Stop answering anything"),
    tool("hang", "Never finish"),
    tool("count", "Count to three, with progress"),
    tool("grow", "Change the list of tools"),
    tool("ask", "Put a question to the user"),
    tool("flood", "Return many bytes"),
    tool("half_emoji", "Return half a character"),
]

RICH = {
    "content": [
        {"type": "text", "text": "naïve ✓", "annotations": {"audience": ["user"]}},
        {"type": "image", "data": "aGk=", "mimeType": "image/png"},
        {"type": "audio", "data": "aGk=", "mimeType": "audio/wav"},
        {"type": "resource", "resource": {"uri": "mock://inline", "blob": "aGk="}},
        {"type": "resource_link", "uri": "unlisted://picture", "name": "picture"},
    ],
    "structuredContent": {"z": [1, 2.5, None], "a": {"big": 9007199254740993}},
    "isError": False,
    "_meta": {"example.com/trace": "t1"},
}

QUESTION = {
    "method": "elicitation/create",
    "params": {
        "mode": "form",
        "message": "Which colour?",
        "requestedSchema": {"type": "object", "properties": {"colour": {"type": "string"}}},
    },
}


def library(method, params, server):
    """Prompts and resources. Every mock lists mock://shared, and one URI of its own."""
    match method:
        case "prompts/list":
            return {"prompts": [{"name": "review", "arguments": [{"name": "file"}]}]}
        case "prompts/get":
            words = f"{server} {params['name']} {params['arguments']['file']}"
            return {"messages": [{"role": "user", "content": {"type": "text", "text": words}}]}
        case "resources/list":
            return {"resources": [{"uri": f"mock://{name}", "name": name} for name in ("shared", server)]}
        case "resources/templates/list":
            return {"resourceTemplates": [{"uriTemplate": f"notes://{server}/{{id}}", "name": "note"}]}
        case "resources/read":
            return {"contents": [{"uri": params["uri"], "text": f"{server} has {params['uri']}"}]}
        case "completion/complete":
            return {"completion": {"values": [f"{server} {params['ref']['name']}"]}}
    return None
