"""The model gets a working set and searches, the client gets its own calls, and no request edits the one before."""

import json
import os
import stat
import time
from concurrent.futures import ThreadPoolExecutor

import anthropic
import openai
import pytest
from provider import call
from proxy_rig import CLAUDE, GPT, LOCAL, MODELS, OLD_CLAUDE, TOOLS, Agent, eventually, is_claude, raw, search

every_way = pytest.mark.parametrize(
    ("model", "stream"), [(one, way) for one in MODELS for way in (False, True)]
)
both_apis = pytest.mark.parametrize(
    ("model", "stream"), [(one, way) for one in (CLAUDE, GPT) for way in (False, True)]
)


def searches(provider):
    return sum(any(made["name"] == "search_tools" for made in note["calls"]) for note in provider.requests)


@every_way
def test_a_search_is_invisible_and_put_back_across_restarts(proxy, provider, model, stream):
    provider.script(
        [call("mail__read"), call("kiln__share", field0="é"), "Shared.", call("violin__list"), "One."]
    )
    agent = Agent(proxy, model, stream)
    assert agent.ask("Read my mail") == "Shared."
    agent.messages.append({"role": "user", "content": "And the other thing"})
    proxy.restart()
    agent.step()
    proxy.restart()
    assert agent.finish() == "One."
    assert agent.ran == [("mail__read", {}), ("kiln__share", {"field0": "é"}), ("violin__list", {})]
    assert searches(provider) == 2 and len(agent.replies) == 5
    assert not any(word in json.dumps(agent.messages) for word in ("search_tools", "call_tool", "toolcue"))
    assert all(len(note["body"]["tools"]) < len(TOOLS) / 4 for note in provider.requests)
    provider.assert_only_appended()
    assert proxy.calls() == sorted(agent.names())


@every_way
def test_a_turn_may_mix_a_search_with_the_clients_calls(proxy, provider, model, stream):
    wrapped = "call_tool", {"name": "map__read", "arguments": {"field1": "x"}}
    mixed = raw(("mail__read", {}), search("kiln__share"), wrapped, ("song__list", {}), text="Now.")
    provider.script([mixed, call("kiln__share"), "Done."])
    agent = Agent(proxy, model, stream)
    agent.ask("Read my mail")
    assert agent.names() == ["mail__read", "map__read", "song__list", "kiln__share"]
    assert agent.ran[1][1] == {"field1": "x"} and len(provider.requests) == 3
    provider.assert_only_appended()
    assert proxy.learned() == [agent.names()]


@both_apis
def test_the_client_gets_all_text_and_the_last_input_and_the_store_all_usage(proxy, provider, model, stream):
    provider.script([raw(search("kiln__share"), text="Let me look."), "There is one.", "Yes."])
    agent = Agent(proxy, model, stream)
    asks = {"stream_options": {"include_usage": True}} if stream and model == GPT else {}
    assert agent.ask("Read my mail", **asks) == "Let me look.\n\nThere is one."
    usage, (first, last) = agent.replies[0].usage, (note["reply"]["usage"] for note in provider.requests)
    inputs = ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"]
    inputs, output = (
        (inputs, "output_tokens") if is_claude(model) else (["prompt_tokens"], "completion_tokens")
    )
    assert (
        [getattr(usage, key) for key in inputs]
        == [last[key] for key in inputs]
        != [first[key] for key in inputs]
    )
    assert getattr(usage, output) == first[output] + last[output]
    agent.ask("Sure?")
    assert (agent.replies[1].usage is None) == (stream and model == GPT)
    provider.assert_only_appended()
    stored = json.loads(proxy.run("store", "live", "--json"))["routed"]
    for kind in ("fresh", "cached", "written"):
        assert stored[f"{kind}_tokens"] == sum(note["usage"][kind] for note in provider.requests)


@both_apis
def test_hidden_rounds_are_bounded(proxy, provider, model, stream):
    provider.script([raw(search("nothing"))] * 6 + ["Fine."])
    agent = Agent(proxy, model, stream)
    assert "searched again and again" in agent.ask("Read my mail")
    choices = [note["body"].get("tool_choice") for note in provider.requests]
    assert choices == [None] * 5 + [{"type": "none"} if is_claude(model) else "none"]
    assert agent.ask("Never mind") == "Fine."
    provider.assert_only_appended()


@both_apis
def test_a_call_that_cannot_run_is_answered_and_never_reaches_the_client(start, provider, model, stream):
    denied = "call_tool", {"name": "mail__delete", "arguments": {}}
    provider.script(
        [raw(("mail__delete", {}), denied, ("mail__raed", {}), ("call_tool", '{"name": ')), "No."]
    )
    agent = Agent(start("--deny", "*delete*"), model, stream)
    assert (agent.ask("Delete my mail"), agent.ran) == ("No.", [])
    assert b"delete" not in json.dumps(provider.requests[0]["body"]["tools"]).lower().encode()
    assert provider.bodies[1].count(b"not run") == 4 and b"Did you mean mail__read" in provider.bodies[1]
    provider.assert_only_appended()


@pytest.mark.parametrize("lost", [slice(None), slice(0, 1), slice(1, 2)])
@pytest.mark.parametrize("model", [CLAUDE, GPT])
def test_a_conversation_goes_on_when_notes_are_lost_or_damaged(proxy, provider, model, lost):
    provider.script([call("kiln__share"), call("wine__list"), "Done.", call("wine__list"), call("map__read")])
    agent, notes = Agent(proxy, model), []
    agent.messages.append({"role": "user", "content": "Read my mail"})
    for _ in range(3):
        agent.step()
        notes.append(set(proxy.notes()).difference(*notes))
    for note in set().union(*notes[lost]):
        note.unlink() if model == CLAUDE else note.write_text(note.read_text()[:-9])
    agent.ask("Again")
    assert agent.names() == ["kiln__share", "wine__list", "wine__list", "map__read"]
    assert not provider.refusals and len(provider.edits) == 1


@pytest.mark.parametrize("headers", [None, {"x-session-id": "one"}])
def test_titles_subagents_retries_edits_and_compaction_corrupt_nothing(proxy, provider, headers):
    def agent(tools=TOOLS):
        return Agent(proxy, CLAUDE, headers=headers, tools=tools)

    limited = {"status": 429, "body": {"error": {"message": "Slow down"}}}
    provider.script(
        [call("kiln__share"), limited, raw(search("wine__list")), limited, call("wine__list"), "A."]
    )
    provider.script(["A title"], when="Name this")
    provider.script([call("glacier__read"), "Cold."], when="Explore")
    main = agent()
    main.messages.append({"role": "user", "content": "Read my mail"})
    main.step()
    assert agent([]).ask("Name this") == "A title"
    assert agent(TOOLS[100:]).ask("Explore") == "Cold."
    for _ in range(2):
        with pytest.raises(anthropic.RateLimitError, match="Slow down"):
            main.step()
    assert main.finish() == "A."
    assert proxy.calls() == ["glacier__read", "kiln__share", "wine__list"]

    # Each branch holds thinking that is bound to its own searches.
    edited, again = main.fork(), main.fork()
    for branch, words, tool in [
        (main, "One", "map__read"),
        (edited, "Two", "song__list"),
        (again, "One", "room__list"),
    ]:
        provider.go_on([raw(search(tool)), "The same words."])
        branch.ask(words)
    for branch in (main, edited, again):
        branch.ask("Thanks")
    provider.go_on([call("kiln__share")])
    main.messages[:] = []
    main.ask("A summary of what came before")
    assert main.names()[-1] == "kiln__share" and not provider.refusals


def test_a_client_may_drop_thinking_and_trim_text(proxy, provider):
    provider.script([raw(search("kiln__share")), " Found it. ", call("kiln__share")])
    agent = Agent(proxy, CLAUDE)
    agent.ask("Read my mail")
    agent.messages[-1]["content"] = "Found it."
    agent.ask("Use it")
    assert agent.names() == ["kiln__share"] and searches(provider) == 1 and not provider.refusals


def test_concurrent_conversations_get_only_their_own(proxy, provider):
    def play(at):
        agent, tool = Agent(proxy, MODELS[at % 4], stream=True), TOOLS[at * 7 + 20]["name"]
        provider.script([call(tool, field0=f"own {at}"), f"End {at}"], when=f"<{at}>")
        assert agent.ask(f"<{at}>") == f"End {at}"
        assert agent.ran == [(tool, {"field0": f"own {at}"})]

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(play, range(16)))
    provider.assert_only_appended()


def test_a_tool_that_the_client_takes_away_is_refused_with_no_edit(proxy, provider):
    provider.script([call("mail__read"), "Read.", raw(("mail__read", {})), "Gone."])
    agent = Agent(proxy, CLAUDE)
    agent.ask("Read my mail")
    agent.tools = TOOLS[-3:]
    assert (agent.ask("Again"), agent.names()) == ("Gone.", ["mail__read"])
    provider.assert_only_appended()


@every_way
def test_definitions_and_numbers_pass_as_they_were_written(proxy, provider, model, stream):
    name, large = "long_" * (16 if is_claude(model) else 2), 2**80 + 1
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", "properties": {"$top": {}}}
    agent = Agent(
        proxy, model, stream, tools=[*TOOLS, {"name": name, "description": "Odd", "input_schema": schema}]
    )
    provider.script([call(name, **{"$top": large})])
    agent.ask("Read my mail")
    assert agent.ran == [(name, {"$top": large})]
    sent = provider.bodies[-1].decode().replace("\\", "")
    assert f'"$top":{large}' in sent and json.dumps(schema, separators=(",", ":")) in sent
    provider.assert_only_appended()


def test_built_in_and_chosen_tools_are_always_sent(start, provider):
    host = [TOOLS[0] | {"name": name} for name in ("bash", "read", "edit", "glob", "grep", "question")]
    server = {"type": "web_search_20260209", "name": "web_search"}
    provider.script([raw(("call_tool", {"name": "bash", "arguments": {}}))])
    agent = Agent(start("--deny", "edit"), OLD_CLAUDE, tools=[*TOOLS, *host, server])
    agent.ask("Hello", tool_choice={"type": "tool", "name": "violin__share"})
    for note in provider.requests:
        assert {"bash", "read", "glob", "grep", "question", "violin__share"} <= set(note["offered"])
        assert server in note["body"]["tools"] and "edit" not in note["offered"]
    assert agent.names() == ["bash"]
    provider.assert_only_appended()


def test_the_clients_cache_marks_stay_within_four(proxy, provider):
    mark = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
    provider.script([call("kiln__share")])
    agent = Agent(proxy, CLAUDE, tools=[*TOOLS[:-1], TOOLS[-1] | mark])
    agent.ask("Hello", system=[{"type": "text", "text": word} | mark for word in "abc"])
    assert [body.count(b'"ttl":"1h"') for body in provider.bodies] == [4, 4, 4]
    provider.assert_only_appended()


@pytest.mark.parametrize("pins", [[], ["--pin", "mail", "--pin", "file", "--pin", "wine", "--pin", "map"]])
def test_an_unknown_model_gets_a_modest_list_however_much_is_used(start, provider, tmp_path, pins):
    proxy, calls = start(*pins), [tool["name"] for tool in TOOLS]
    lines = (
        json.dumps({"turns": [{"query": f"Do everything {at}", "calls": calls[at % 2 :: 2]}]})
        for at in range(20)
    )
    (tmp_path / "sessions.jsonl").write_text("\n".join(lines))
    proxy.run("learn", tmp_path / "sessions.jsonl")
    for model in (LOCAL, "deepseek-v4-pro"):
        Agent(proxy, model).ask("Do everything")
    modest, priced = (len(note["body"]["tools"]) - 5 * len(pins) for note in provider.requests)
    # A tool takes about 210 tokens.
    assert 10 < modest < 35 < priced


def test_a_failed_search_round_gives_the_client_the_providers_error(proxy, provider):
    failed = {
        "status": 529,
        "body": {"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}},
    }
    for model, error in [(CLAUDE, anthropic.APIStatusError), (GPT, openai.APIError)]:
        provider.script([raw(search("kiln")), failed])
        with pytest.raises(error, match="Busy"):
            Agent(proxy, model, stream=True).ask("Hello")


def test_notes_are_private_and_expire_a_week_after_their_last_use(proxy, provider):
    idle, busy = Agent(proxy, GPT), Agent(proxy, GPT)
    idle.ask("One")
    (expired,) = proxy.notes()
    busy.ask("Two")
    assert {stat.S_IMODE(path.stat().st_mode) for path in proxy.notes()} == {0o600}
    assert stat.S_IMODE(expired.parent.stat().st_mode) == 0o700
    for note in proxy.notes():
        os.utime(note, (0, time.time() - (8 if note == expired else 6) * 86400))
    busy.ask("More")
    proxy.restart()
    eventually(lambda: not expired.exists(), "the expiry")
    assert [time.time() - note.stat().st_mtime < 86400 for note in proxy.notes()] == [True, True]


@pytest.mark.parametrize("key", ["sk-first-0123456789", "sk-second-0123456789"])
@pytest.mark.parametrize("what", [("--session", "gone"), ("--tool", "kiln__share"), ("--older-than", "1ms")])
def test_notes_go_with_forget(proxy, provider, what, key):
    def has(words):
        return any(words in note.read_text() for note in proxy.notes())

    for session, tool in [("kept", "wine__list"), ("gone", "kiln__share")]:
        provider.script([raw(search(tool), text=f"A {session} secret"), "Done."])
        Agent(
            proxy, GPT, headers={"x-session-id": session}, **({"key": key} if session == "gone" else {})
        ).ask("Hi")
    proxy.run("store", "forget", *what, "--dry-run")
    assert has("gone secret")
    proxy.run("store", "forget", *what)
    assert (has("gone secret"), has("kept secret")) == (False, what[0] != "--older-than")


@pytest.mark.parametrize("options", [["-k", "3"], ["--working-set", "list"], ["--budget", "900"]])
def test_other_limits_end_no_conversation(start, provider, options):
    proxy = start(*options)
    for model in (CLAUDE, GPT):
        provider.script([call("mail__read"), call("kiln__share")])
        agent = Agent(proxy, model)
        agent.ask("Read my mail")
        assert agent.names() == ["mail__read", "kiln__share"] and not provider.refusals
