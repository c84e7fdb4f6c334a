"""What the model sees, and what it may run."""

import json

import pytest
from harness import ERAS, eventually, names_in, text_of
from mock_content import GREET_SCHEMA, TOOLS, tool

OWN = ["search_tools", "call_tool", "call_read_only_tool"]


def raw_list(client):
    number = client.send("tools/list")
    client.answer(number)
    client.close()
    return client.lines[number]


@pytest.mark.parametrize("era", ERAS)
def test_the_list_is_the_same_bytes_with_a_pinned_server_slow_or_down(project, era):
    pins = ["--pin", "mock__greet", "--pin", "mock__echo"]
    mock = project.mock()
    first = raw_list(project.serve(*pins, era=era))
    listing = json.loads(first)["result"]
    assert names_in(listing) == [*OWN, "mock__echo", "mock__greet"]
    assert listing["tools"][-1] == {**TOOLS[1], "name": "mock__greet"}
    mock.rewrite(gate=str(project.folder / "never"))
    assert raw_list(project.serve(*pins, era=era)) == first
    mock.rewrite(fault="dead")
    assert raw_list(project.serve(*pins, era=era)) == first
    assert "server mock is down" in text_of(project.serve(*pins, era=era).tool("mock__echo", {}))


def test_only_a_pinned_tool_is_called_by_its_own_name(project):
    mock = project.mock()
    client = project.serve("--pin", "greet", "--pin", "mock__nothing")
    assert text_of(client.tool("mock__greet", {"person": "Dana"})) == '{"person": "Dana"}'
    assert text_of(client.tool("mock__greet", '{"person": "Lee"}')) == '{"person": "Lee"}'
    assert "call_tool" in client.request("tools/call", {"name": "mock__erase"})["error"]["message"]
    assert "call it directly" in text_of(client.call("mock__greet", {"person": "Dana"}))
    assert mock.calls() == ["greet", "greet"]


def test_the_call_tool_is_marked_as_the_worst_case_and_its_twin_only_reads(project):
    mock = project.mock()
    client = project.serve()
    hints = {tool["name"]: tool["annotations"] for tool in client.request("tools/list")["result"]["tools"]}
    assert hints["call_tool"]["destructiveHint"] and not hints["call_tool"]["readOnlyHint"]
    assert hints["call_read_only_tool"]["readOnlyHint"]
    assert text_of(client.tool("call_read_only_tool", {"name": "mock__echo"})) == "{}"
    assert "not marked read-only" in text_of(client.tool("call_read_only_tool", {"name": "mock__erase"}))
    assert mock.calls() == ["echo"]


def test_a_search_tells_good_from_weak_from_none_even_with_history(project):
    project.mock()
    client = project.serve()
    for nonsense in ("xylophone quasar", "zeppelin walrus"):
        found = client.search("say hello to a person")
        assert (found["match"], found["tools"][0]) == ("good", {**TOOLS[1], "name": "mock__greet"})
        assert client.search("book cheap flights from Oslo to Lima and answer Dana's mail")["match"] == "weak"
        nothing = client.search(nonsense)
        assert (nothing["match"], nothing["tools"]) == ("none", [])
        client.search("repeat the arguments")
        for name in ["mock__echo", "mock__rich"] * 5:
            client.call(name)


def test_several_queries_and_a_server_filter(project):
    project.mock("a")
    project.mock("b")
    client = project.serve()
    found = client.search("say hello", queries=["draw a picture", "xylophone"], server="b")
    assert names_in(found) == ["b__greet", "b__rich"]
    assert [query["match"] for query in found["queries"]] == ["good", "good", "none"]
    assert "the servers are a, b" in text_of(client.tool("search_tools", {"query": "hello", "server": "c"}))
    assert client.tool("search_tools", {})["isError"]


def test_a_search_keeps_to_its_budget_and_names_what_did_not_fit(project):
    project.mock(extra_tools=[tool("essay", "Say hello at length. " * 200)])
    found = project.serve("--budget", 150).search("say hello")
    assert (names_in(found), found["overBudget"]) == (["mock__greet"], ["mock__essay"])


def test_arguments_as_a_json_string_are_parsed(project):
    project.mock()
    client = project.serve("--no-predict")
    assert text_of(client.call("mock__greet", '{"person": "Dana"}')) == '{"person": "Dana"}'
    assert text_of(client.tool("call_tool", '{"name": "mock__echo", "arguments": {"a": 1}}')) == '{"a": 1}'


def test_a_quoted_number_is_converted_where_the_schema_wants_a_number(project):
    project.mock()
    result = project.serve().call("mock__greet", {"person": "7", "times": "2"})
    assert json.loads(text_of(result)) == {"person": "7", "times": 2}


def test_wrong_arguments_get_the_schema_and_run_nothing(project):
    mock = project.mock()
    client = project.serve()
    wrong = ['{"person": ', "", "[1]", [1], 7, {}, {"person": 5}, {"person": "Dana", "times": "two"}]
    results = [client.call("mock__greet", arguments) for arguments in wrong]
    results.append(client.tool("call_tool", {"name": "mock__greet", "person": "Dana"}))
    for result in results:
        assert result["isError"] and json.loads(text_of(result).partition("inputSchema: ")[2]) == GREET_SCHEMA
    assert client.tool("call_tool", {"name": "mock__erase", "args": {"only": 1}})["isError"]
    assert client.call("mock__erase", "{broken")["isError"]
    assert mock.calls() == []
    assert "inputSchema" in text_of(client.call("mock__refuse", {"code": -32602}))


def test_a_near_name_is_suggested_and_never_run(project):
    mock = project.mock()
    client = project.serve()
    for near in ("mock__erasee", "erase", "mock_erase", "MOCK__ERASE", "mcp__mock__erase", "other__erase"):
        result = client.call(near)
        assert result["isError"] and "Did you mean mock__erase" in text_of(result)
    assert mock.calls() == []


@pytest.mark.parametrize(
    "rule",
    [["--deny", "eras*"], ["--allow", "echo"], ["--read-only"], ["--profile", "careful"], []],
    ids=lambda rule: rule[0] if rule else "disabled_tools",
)
def test_a_denied_tool_can_be_neither_found_nor_called(project, rule):
    mock = project.mock()
    earlier = project.serve()
    for name in ["mock__echo", "mock__erase"] * 4:
        earlier.call(name)
    earlier.close()
    (project.folder / "toolcue.toml").write_text('[profiles.careful]\ndeny = ["mock__erase"]\n')
    if not rule:
        mock.entry["disabled_tools"] = ["erase"]
    client = project.serve(*rule, "--pin", "mock__erase")
    seen = [client.request("tools/list"), client.call("mock__echo"), client.call("mock__eras")]
    seen += [client.search("mock__erase"), client.search("delete every record", server="mock")]
    assert "mock__erase" not in json.dumps(seen)
    assert "There is no tool" in text_of(client.call("mock__erase"))
    assert "error" in client.request("tools/call", {"name": "mock__erase"})
    assert mock.calls()[8:] == ["echo"]
    assert "mock__erase" not in project.catalog(*rule).stdout


def test_a_profile_gives_pins_and_the_size_of_a_search(project):
    project.mock("a")
    project.mock("b")
    settings = '[profiles.small]\nk = 1\npins = ["a__echo"]\n[tools.b__greet]\naliases = ["salute"]\n'
    (project.folder / "toolcue.toml").write_text(settings)
    client = project.serve("--profile", "small")
    assert names_in(client.request("tools/list")["result"]) == [*OWN, "a__echo"]
    assert len(client.search("say hello")["tools"]) == 1
    assert names_in(client.search("salute")) == ["b__greet"]


def test_a_deny_rule_that_is_no_pattern_stops_the_gateway(project):
    mock = project.mock()
    refused = project.run(*project.arguments("serve", "--deny", "^erase$"))
    assert refused.returncode == 1 and "is not a pattern" in refused.stderr
    assert not mock.journal("pids")


def test_a_select_gets_every_tool_that_it_names(project):
    project.mock()
    found = project.serve("-k", "1").search("select:echo,greet")
    assert sorted(names_in(found)) == ["mock__echo", "mock__greet"]


def test_a_deny_rule_that_matches_nothing_is_logged(project):
    project.mock()
    client = project.serve("--deny", "mock__.*")
    client.search("greet")
    eventually(lambda: '"mock__.*" matches no tool' in client.log(), "the warning")
