"""What a search brings along, and what it leaves out."""

import json
from pathlib import Path

from harness import Project, names_in, text_of
from mock_content import TOOLS, tool


def test_icons_stay_on_the_tool_list_and_out_of_searches(project: Project) -> None:
    icons = [{"src": "data:image/png;base64," + "aGk9" * 2000}]
    project.mock(extra_tools=[tool(name, "Handle a parcel", icons=icons) for name in ("weigh", "track")])
    (project.folder / "toolcue.toml").write_text('[tools.mock__weigh]\naliases = ["scales"]\n')
    client = project.serve("--pin", "mock__track", "--budget", 200)
    found = client.search("parcel")
    assert tool("mock__weigh", "Handle a parcel") in found["tools"] and "overBudget" not in found
    assert "base64" not in json.dumps(found)
    assert names_in(client.search("scales")) == ["mock__weigh"]
    assert client.request("tools/list")["result"]["tools"][-1]["icons"] == icons


def test_the_gateways_own_tools_ask_to_be_always_loaded(project: Project) -> None:
    project.mock()
    listed = project.serve().request("tools/list")["result"]["tools"]
    assert [own["_meta"] for own in listed] == [{"anthropic/alwaysLoad": True}] * 3


def test_a_server_without_a_query_lists_its_allowed_tools(project: Project) -> None:
    project.mock("a", extra_tools=[tool("essay", "Write an essay. It may be long.")])
    project.mock("b")
    project.mock("dead", fault="dead")
    client = project.serve("--deny", "erase")
    listed = json.loads(text_of(client.tool("search_tools", {"server": "a"})))
    assert names_in(listed) == sorted(
        f"a__{name}" for name in {"essay", *names_in({"tools": TOOLS})} - {"erase"}
    )
    assert {"name": "a__essay", "description": "Write an essay."} in listed["tools"]
    assert "no database" in client.search("", server="dead")["down"][0]["reason"]
    tight = project.serve("--deny", "erase", "--budget", 50).search("", server="a")
    assert tight["tools"] == [{"name": name} for name in names_in(listed)]


def test_a_tool_that_is_asked_for_by_name_comes_however_large_it_is(project: Project) -> None:
    def form(name: str, boxes: int) -> dict[str, object]:
        box = {
            "type": "string",
            "description": "What to write in this box of the form",
            "default": {"title": "x"},
        }
        properties = {"description": box, **{f"box_{number}": box for number in range(boxes)}}
        return dict(tool(name, "Fill in a form", inputSchema={"type": "object", "properties": properties}))

    project.mock(extra_tools=[form("large", 20), form("huge", 400)])
    client = project.serve("--budget", 100)
    assert sorted(client.search("fill in a form")["overBudget"]) == ["mock__huge", "mock__large"]
    for query in ("mock__large", "large", "select:echo, mock__large"):
        assert client.search(query)["tools"][0] == form("mock__large", 20)
    properties = client.search("select:mock__huge")["tools"][0]["inputSchema"]["properties"]
    assert len(properties) == 401
    assert properties["description"] == {"type": "string", "default": {"title": "x"}}


def test_a_servers_instructions_come_with_its_first_hit_in_a_conversation(project: Project) -> None:
    project.mock("old", instructions="Dates are in UTC.")
    project.mock("new", era="new", instructions="x" * 5000)
    project.mock("quiet")
    client = project.serve()
    assert "instructions" not in client.search("xylophone", conversation="one")
    first = client.search("say hello", server="old", conversation="one")
    assert first["instructions"] == {"old": "Dates are in UTC."}
    assert client.search("say hello", conversation="one")["instructions"] == {"new": "x" * 2048}
    other = client.search("say hello")
    assert sorted(other["instructions"]) == ["new", "old"]
    assert "instructions" not in client.search("say hello", conversation=other["conversation"])


def test_a_conversation_gets_a_schema_once_unless_it_asks_by_name_or_the_tool_changes(
    project: Project,
) -> None:
    mock = project.mock(extra_tools=[tool("weigh", "Weigh a parcel")])
    client = project.serve()
    first = client.search("parcel")
    handle, whole = first["conversation"], [tool("mock__weigh", "Weigh a parcel")]
    assert first["tools"] == whole
    assert client.search("parcel", conversation=handle)["tools"] == [
        {"name": "mock__weigh", "sentBefore": True}
    ]
    assert client.search("mock__weigh", conversation=handle)["tools"][:1] == whole
    assert client.search("parcel")["tools"] == client.search("parcel", conversation="other")["tools"] == whole
    mock.rewrite(extra_tools=[tool("weigh", "Weigh a parcel in grams")])
    client.call("mock__crash")
    client.call("mock__echo")
    assert (
        tool("mock__weigh", "Weigh a parcel in grams")
        in client.search("parcel", conversation=handle)["tools"]
    )


def test_queries_share_the_budget_in_any_order_and_keep_their_own_ranks(project: Project) -> None:
    parcels = [tool(f"parcel_{number}", "Send a parcel") for number in range(5)]
    project.mock(extra_tools=[*parcels, tool("bake", "Bake bread. " + "Knead it well. " * 30)])
    client = project.serve("--budget", 240, "--no-predict")
    replies = [
        client.search(first, queries=[second]) for first, second in [("bread", "parcel"), ("parcel", "bread")]
    ]
    by_query = [{each["query"]: each["tools"] for each in reply["queries"]} for reply in replies]
    assert by_query[0] == by_query[1] and by_query[0]["bread"] == ["mock__bake"]
    assert 2 <= len(by_query[0]["parcel"]) < 5
    for name in ("mock__bake", by_query[0]["parcel"][1]):
        client.call(name, conversation=replies[1]["conversation"])
    turns = project.sessions()[0]["turns"]
    assert [(turn["query"], turn["ranks"]) for turn in turns] == [("bread", [1]), ("parcel", [2])]


def test_a_search_brings_along_what_such_tasks_have_needed_if_it_is_worth_its_tokens(
    project: Project,
) -> None:
    project.mock(
        extra_tools=[tool("bake", "Bake bread"), tool("essay", "Write. " + "It may be long. " * 2000)]
    )
    client = project.serve()
    assert "related" not in client.search("bread")
    for number in range(4):
        client.search("bread", conversation=str(number))
        results = [
            client.call(name, conversation=str(number))
            for name in ("mock__bake", "mock__essay", "mock__echo")
        ]
    # The essay is too large to send, and the other comes once.
    assert sum("mock__echo" in text_of(result) for result in results) <= 1
    assert not any("It may be long" in text_of(result) for result in results)
    found = client.search("bread", conversation="later")
    assert (names_in(found), found["related"]) == (["mock__bake", "mock__echo"], ["mock__echo"])
    assert "related" not in client.search("bread", conversation="later")
    assert "related" not in project.serve("--no-predict").search("bread")


def test_with_embeddings_a_search_finds_a_tool_that_has_none_of_its_words(project: Project) -> None:
    # The model is downloaded once, and not into each scratch home.
    project.env.setdefault("HF_HOME", str(Path.home() / ".cache/huggingface"))
    project.mock(extra_tools=[tool("forecast", "Get the weather for a city")])
    query = "will it rain tomorrow"
    assert project.serve().search(query)["match"] == "none"
    assert names_in(project.serve("--embeddings", "english").search(query))[:1] == ["mock__forecast"]
