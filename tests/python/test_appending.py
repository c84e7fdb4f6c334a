"""Every adapter only appends, by the rules of the mock provider. `App.ask` fails on any edit or refusal."""

import copy
import json
import time

import agents
import pytest
from provider import call
from pydantic_ai.capabilities import AbstractCapability, CompactionResult
from pydantic_ai.messages import CompactionPart, ModelRequest
from pydantic_ai.models.fallback import FallbackModel

from apps import Graph, LangChain, Loop, Model, OpenAIAgents, PydanticAI, play
from support import python, stored_turns

# The first two have a form of their own for later tools. The others get text.
BINDING, RESPONSES = Model("messages", "claude-sonnet-5-5"), Model("responses", "gpt-5.6-terra")
OLD_CLAUDE, CHAT = Model("messages", "claude-sonnet-4-6"), Model("chat", "gpt-5.5")
OWN_SERVER = Model("responses", "my-own-model")
MODELS = [BINDING, RESPONSES, OLD_CLAUDE, CHAT, OWN_SERVER]
APPS = [LangChain, Graph, PydanticAI, OpenAIAgents, Loop]

MAIL = "search my emails for the invoice"
RARE, OTHER = "polish_island_rotor", "drain_desert_valve"
NOTE = {"note": "für Åsa"}

streamed_or_not = pytest.mark.parametrize("streams", [False, True], ids=["whole", "streamed"])


def on(models, apps=APPS):
    pairs = [(app, model) for app in apps for model in models if model.api in app.apis]
    return pytest.mark.parametrize(
        ("make", "model"), pairs, ids=[f"{app.__name__}-{model.name}" for app, model in pairs]
    )


def use(*names):
    return {"calls": [{"name": name, "arguments": NOTE} for name in names]}


def ran(app):
    """The names of the tools that have run since the last look."""
    calls, app.ran[:] = list(app.ran), []
    assert all(arguments == NOTE for _, arguments in calls)
    return [name for name, _ in calls]


def text_of(note):
    return json.dumps(note["body"], ensure_ascii=False)


def marks_in(value):
    """The lives of the cache marks in a request."""
    if isinstance(value, list):
        return [ttl for each in value for ttl in marks_in(each)]
    if not isinstance(value, dict):
        return []
    own = [value["cache_control"].get("ttl", "5m")] if value.get("cache_control") else []
    return own + marks_in(list(value.values()))


def live(store, *flags):
    return json.loads(python("-m", "toolcue", "store", "live", "--store", store, "--json", *flags).stdout)


@on(MODELS)
@streamed_or_not
def test_a_conversation_only_grows_across_restarts_and_changes_of_its_tools(make, model, streams, provider):
    app = make(provider, model, streams, pins=["move_gate", "move_dock", "label_bay", "send_email"])
    first, *_, last = app.ask(MAIL, use("search_emails"), use(RARE, "move_gate"))
    assert sorted(ran(app)) == ["move_gate", RARE, "search_emails"] and RARE not in first["offered"]
    assert "call_tool" not in app.streamed and (RARE in app.streamed or not streams)
    assert (RARE in last["offered"]) == (model in (BINDING, RESPONSES))

    app.restart()
    assert len(app.ask("once more", use(RARE))) == 2 and ran(app) == [RARE]

    # Each of these befalls a tool of the request's own list, and one that came later.
    app.tools |= {"tune_piano": "Tune a piano.", "move_gate": "Swing a gate.", RARE: "Buff the rotor."}
    last = app.ask("go on", use("tune_piano", OTHER), use(RARE), use("move_gate"))[-1]
    assert sorted(ran(app)) == [OTHER, "move_gate", RARE, "tune_piano"]
    assert "Swing a gate." in text_of(last) and "Buff the rotor." in text_of(last)

    del app.tools["move_dock"], app.tools["label_bay"], app.tools["tune_piano"]
    app.denied = ["send_email", OTHER]
    app.restart()
    refused = ["move_dock", "tune_piano", "send_email", OTHER]
    with pytest.warns(match="without a pin"):
        last = app.ask("try again", *map(use, refused), use("move_dock"), use(RARE))[-1]
    assert ran(app) == [RARE] and text_of(last).count("is not available") == 5
    app.denied = []
    app.ask("and now", use("send_email"), use(OTHER))
    assert ran(app) == ["send_email", OTHER]

    cached = [note["usage"]["cached"] for note in provider.requests[1:]]
    assert cached == sorted(cached) and cached[0] > 0
    assert not any("promised" in text_of(note) or '"toolcue"' in text_of(note) for note in provider.requests)


@on([BINDING, RESPONSES, CHAT])
@streamed_or_not
def test_a_list_starts_afresh_after_the_application_has_compacted_the_history(make, model, streams, provider):
    app = make(provider, model, streams)
    app.ask(MAIL, use(RARE))
    first_turn = len(json.loads(app.history))
    app.ask("go on", use(OTHER))
    # Thinking that is bound to the dropped messages cannot be kept.
    app.history = json.dumps([] if model is BINDING else json.loads(app.history)[first_turn:])
    provider.script([])
    app.ask("In short, you have polished a rotor. Go on.", use(RARE), use(OTHER))
    app.ask("once more", use(RARE))
    assert ran(app) == [RARE, OTHER, RARE, OTHER, RARE]


@on([BINDING, RESPONSES, CHAT])
@streamed_or_not
def test_a_subagent_and_its_parent_each_only_append(make, model, streams, provider):
    app = make(provider, model, streams)
    subagent = copy.copy(app)
    app.bodies = {RARE: lambda: subagent.answer("As a subagent, check the mail")}
    provider.script([use(OTHER), "Drained."], when="As a subagent")
    app.ask(MAIL, use(RARE), use(OTHER))
    assert ran(app) == [RARE, OTHER, OTHER]


@pytest.mark.parametrize("options", [{"working_set": "list"}, {"k": 5}], ids=["list", "k"])
@streamed_or_not
@on([BINDING])
def test_every_setting_only_appends_on_a_model_that_binds_its_thinking(
    make, model, streams, options, provider
):
    app = make(provider, model, streams, **options)
    names = [RARE, OTHER, "weigh_pallet", "move_gate", "label_bay", "send_email", "drain_hill_pump"]
    app.ask(MAIL, *map(use, names[:3]))
    app.restart()
    app.ask("go on", *map(use, names[3:]), use(RARE))
    assert ran(app) == [*names, RARE]


@pytest.mark.parametrize("options", [{"working_set": "list"}, {"k": 5}], ids=["list", "k"])
def test_the_agents_sdk_knows_such_a_model_behind_another_api(options, provider):
    OpenAIAgents(provider, Model("chat", "anthropic/claude-sonnet-5.5"), **options).ask(MAIL, use(RARE))


@on([BINDING, RESPONSES, OLD_CLAUDE, CHAT], [LangChain, PydanticAI, OpenAIAgents, Loop])
@streamed_or_not
def test_an_approval_is_asked_for_the_real_call(make, model, streams, provider):
    app = make(provider, model, streams)
    app.guarded = [RARE]
    app.ask(MAIL, use(RARE, OTHER), use(OTHER))
    assert app.approved == [(RARE, NOTE)] and sorted(ran(app)) == [OTHER, OTHER, RARE]
    calls = [name for turn in stored_turns(app.adapter.router.tracker) for name in turn["calls"]]
    assert "call_tool" not in calls and OTHER in calls


@on([CHAT])
@streamed_or_not
def test_a_call_through_call_tool_that_makes_no_sense_is_answered(make, model, streams, provider):
    app = make(provider, model, streams)
    wrong = [{}, {"name": RARE, "arguments": 3}, {"name": "call_tool"}, {"name": "summon_dragon"}]
    app.ask(MAIL, *({"calls": [{"name": "call_tool", "arguments": each}]} for each in wrong))
    answers = [
        each["content"] for each in provider.requests[-1]["body"]["messages"] if each["role"] == "tool"
    ]
    assert ran(app) == [] and ["call_tool" in answer for answer in answers[:3]] == [True] * 3
    assert "summon_dragon" in answers[3] and "is not available" in answers[3]


@pytest.mark.parametrize(
    ("own", "count"), [([], 2), (["1h"], 3), (["1h", "5m"], 4), (["5m"] * 3, 4), (["1h"] * 4, 4)], ids=str
)
@on([BINDING, OLD_CLAUDE], [LangChain, PydanticAI, Loop])
def test_cache_marks_go_beside_the_applications_own(make, model, own, count, provider):
    app = make(provider, model)
    app.marks = own
    notes = app.ask(MAIL, use(RARE))
    lives = marks_in(notes[-1]["body"])
    assert len(lives) == count and all(lives.count(ttl) >= own.count(ttl) for ttl in own)
    assert all(note["usage"]["cached"] for note in notes[1:])


@on([BINDING, OLD_CLAUDE])
def test_conversations_share_the_cache_of_their_first_tools(make, model, provider):
    app = make(provider, model, pins=["*_gate"])
    app.ask(MAIL)
    app.forget()
    provider.script([])
    assert app.ask("weigh the pallet")[0]["usage"]["cached"] > 1000


@on([BINDING, RESPONSES, CHAT])
def test_an_unrouted_conversation_gets_every_allowed_tool_that_its_provider_takes(make, model, provider):
    app = make(provider, model, unrouted=1)
    app.denied = ["send_email"]
    first, *later = app.ask(MAIL, use(RARE))
    if model is CHAT:
        assert RARE not in first["offered"]
    else:
        assert app.tools.keys() - set(first["offered"]) == {"send_email"} and len(later) == 1
    app.restart()
    app.ask("once more", use(OTHER))


@on([BINDING, CHAT])
@pytest.mark.parametrize("options", [{}, {"working_set": "list"}], ids=["default", "list"])
def test_a_request_has_at_most_as_many_tools_as_its_model_takes(make, model, options, provider):
    app = make(provider, model, prices={"miss": 1e9}, **options)
    [note] = app.ask(MAIL)
    assert len(note["offered"]) == 128 if model is CHAT else app.tools.keys() <= set(note["offered"])


@on([CHAT])
def test_a_list_changes_only_with_a_search_on_a_model_that_lets_it(make, model, provider):
    app = make(provider, model, working_set="list")
    provider.script([use("search_emails"), use("read_email"), use(RARE), use("read_email"), use(RARE)])
    play(app.answer("search my emails and read the invoice"))
    assert provider.edits == [provider.requests[3]] and RARE in provider.requests[3]["offered"]
    assert ran(app) == ["search_emails", "read_email", RARE, "read_email", RARE]


@on([BINDING, RESPONSES, CHAT])
@streamed_or_not
def test_the_usage_of_each_reply_is_stored(make, model, streams, provider, tmp_path):
    notes = make(provider, model, streams, store=tmp_path).ask(MAIL, use(RARE))
    bill = live(tmp_path)["routed"]
    assert (bill["tasks"], bill["model_calls"]) == (1, len(notes))
    for kind in ("fresh", "cached", "written"):
        assert bill[f"{kind}_tokens"] == sum(note["usage"][kind] for note in notes)


def test_the_live_figures_keep_unrouted_and_earlier_conversations_apart(provider, tmp_path):
    Loop(provider, BINDING, store=tmp_path, unrouted=1).ask(MAIL, use(RARE))
    provider.script([])
    Loop(provider, BINDING, store=tmp_path).ask(MAIL, use(OTHER))
    figures = live(tmp_path, "--since", "1h")
    assert (figures["routed"]["model_calls"], figures["unrouted"]["model_calls"]) == (3, 2)
    assert figures["routed"]["bill"] < figures["unrouted"]["bill"]
    time.sleep(2.1)
    assert live(tmp_path, "--since", "1s")["routed"] is None


@on([RESPONSES, OWN_SERVER], [OpenAIAgents])
@streamed_or_not
@pytest.mark.parametrize("has_id", [False, True], ids=["chained", "by-id"])
def test_a_conversation_that_openai_keeps_gets_each_tool_once(make, model, streams, has_id, provider):
    app, last = make(provider, model, streams), []

    async def answer(request):
        earlier = {"previous_response_id": last[-1]} if last else {"auto_previous_response_id": True}
        result = await app.run(app.agent(), request, **({"conversation_id": "conv"} if has_id else earlier))
        last.append(result.last_response_id)
        return result.final_output

    app.answer = answer
    app.ask(MAIL, use(RARE), use(RARE))
    app.ask("go on", use(RARE), use(OTHER))
    assert ran(app) == [RARE, RARE, RARE, OTHER]
    inputs = "".join(json.dumps(note["body"]["input"]) for note in provider.requests).replace("\\", "")
    assert inputs.replace(" ", "").count(f'"name":"{RARE}"') == 1

    # Another process has no state to go by, so its list starts afresh.
    app.restart()
    provider.script([])
    app.ask("once more", use(OTHER))


@on([RESPONSES, CHAT], [OpenAIAgents])
@streamed_or_not
@pytest.mark.parametrize("nests", [False, True], ids=["flat", "nested"])
def test_the_target_of_a_handoff_has_a_list_of_its_own_that_only_grows(make, model, streams, nests, provider):
    app = make(provider, model, streams)
    porter = agents.handoff(app.adapter.wrap(app.agent("porter")), nest_handoff_history=nests)

    async def answer(request):
        return (await app.run(app.agent(handoffs=[porter]), request)).final_output

    provider.script([use(RARE), call("transfer_to_porter"), use(OTHER), use(RARE), "Done."])
    assert play(answer(MAIL)) == "Done." and ran(app) == [RARE, OTHER, RARE]
    assert provider.refusals == [] and provider.edits == [provider.requests[3]]
    assert not any("provider_data" in text_of(note) for note in provider.requests)


@on([RESPONSES, CHAT], [OpenAIAgents])
@pytest.mark.parametrize("has_config", [False, True])
def test_an_agent_used_as_a_tool_only_appends(make, model, has_config, provider):
    app = make(provider, model)
    inner = app.adapter.wrap(app.agent("porter"))
    delegate = inner.as_tool("delegate", "Delegate.", run_config=app.config() if has_config else None)

    async def answer(request):
        outer = app.agent()
        return (await app.run(outer.clone(tools=[*outer.tools, delegate]), request)).final_output

    app.answer, app.denied = answer, ["send_email"]
    provider.script([use(RARE), use("send_email") | {"raw": True}, "Polished."], when="As a subagent")
    app.ask(MAIL, call("delegate", input="As a subagent, check the mail"), use(OTHER))
    assert ran(app) == [RARE, OTHER] and any(
        "is not available" in text_of(note) for note in provider.requests
    )


@on([RESPONSES, OWN_SERVER], [OpenAIAgents])
def test_a_later_tool_keeps_its_namespace(make, model, provider):
    app = make(provider, model)
    agent = app.agent()
    agent.tools = [
        *(tool for tool in agent.tools if tool.name != RARE),
        *agents.tool_namespace(
            name="plant", description="Plant", tools=[t for t in agent.tools if t.name == RARE]
        ),
    ]
    later = [] if model is RESPONSES else [use(f"plant__{RARE}")]
    provider.script([call("search_tools", query=f"plant__{RARE}"), *later])
    play(app.run(agent, MAIL))
    assert provider.edits == [] and ran(app) == [RARE] * len(later)
    assert later or provider.requests[-1]["body"]["input"][-1]["tools"][0]["tools"][0]["name"] == RARE


@on([BINDING, RESPONSES, CHAT], [PydanticAI])
def test_a_tool_may_join_while_pydantic_ai_runs(make, model, provider):
    app = make(provider, model)
    agent = app.agent()

    async def join():
        agent.tool_plain(name="tune_piano", description="Tune a piano.")(lambda note: "tuned")
        return "ok"

    app.bodies["search_emails"], app.agent = join, lambda: agent
    last = app.ask(MAIL, use("search_emails"), use(RARE), use("tune_piano"))[-1]
    assert "tuned" in text_of(last)


@on([BINDING], [PydanticAI])
@streamed_or_not
def test_a_fallback_model_gets_text_and_marks(make, model, streams, provider):
    app = make(provider, model, streams)
    app.framework_model = lambda: FallbackModel(
        *(PydanticAI(provider, each).framework_model() for each in (model, CHAT))
    )
    last = app.ask(MAIL, use(RARE))[-1]
    assert ran(app) == [RARE] and "call_tool" in last["offered"] and last["usage"]["cached"]


@on([RESPONSES, CHAT], [OpenAIAgents])
@streamed_or_not
def test_a_session_of_the_agents_sdk_carries_the_prompt_to_another_process(make, model, streams, provider):
    app, session = make(provider, model, streams), agents.SQLiteSession("ann")

    async def answer(request):
        app.restart()
        return (await app.run(app.agent(), request, session=session)).final_output

    app.answer = answer
    app.ask(MAIL, use(RARE) | {"text": "One moment."})
    assert len(app.ask("once more", use(RARE))) == 2 and ran(app) == [RARE, RARE]
    session.close()


@on([RESPONSES, CHAT], [OpenAIAgents])
def test_a_later_request_may_force_a_tool_that_the_prompt_lacks(make, model, provider):
    app = make(provider, model)
    app.ask(MAIL)
    agent = app.agent().clone(model_settings=agents.ModelSettings(tool_choice=RARE))
    provider.script([use(RARE)])
    play(app.run(agent, [*json.loads(app.history), {"role": "user", "content": "go on"}]))
    assert provider.refusals == [] and ran(app) == [RARE]


class Summarise(AbstractCapability):
    """Compacts the history when the user asks to be brief."""

    async def before_run(self, ctx):
        if "Be brief" in ctx.prompt:
            ctx.request_compaction()

    async def compact_history(self, ctx, request):
        part = CompactionPart("You have polished a rotor.")
        return CompactionResult(
            messages=[ModelRequest([part]), request.messages[-1]], part=part, handler="summarise"
        )


@on([BINDING, RESPONSES, CHAT], [PydanticAI])
@streamed_or_not
def test_pydantic_ais_own_compaction_is_the_only_edit(make, model, streams, provider):
    app = make(provider, model, streams)
    app.agent = lambda: PydanticAI.agent(app, Summarise())
    app.ask(MAIL, use(RARE))
    provider.script([])
    first, *_ = app.ask("Be brief, and go on.", use(RARE), use(OTHER))
    app.ask("once more", use(RARE))
    assert MAIL not in text_of(first) and ran(app) == [RARE, RARE, OTHER, RARE]


@on([RESPONSES], [PydanticAI, OpenAIAgents])
def test_tools_that_were_added_before_the_providers_own_compaction_come_again_after_it(make, model, provider):
    app = make(provider, model)
    app.ask(MAIL, use(RARE))
    item = {"type": "compaction", "id": "cmp", "encrypted_content": "AAAA"}
    if make is PydanticAI:
        part = {
            "part_kind": "compaction",
            "id": "cmp",
            "encrypted_content": "AAAA",
            "provider_name": "openai",
        }
        item = {"kind": "response", "provider_name": "openai", "parts": [part]}
    app.history = json.dumps([*json.loads(app.history), item])
    provider.script([])
    first, *later = app.ask("go on", use(RARE))
    kinds = [item.get("type") for item in first["body"]["input"]]
    assert kinds.index("compaction") < kinds.index("additional_tools") and len(later) == 1


@on([RESPONSES])
@pytest.mark.filterwarnings("ignore:toolcue keeps no history")
def test_a_search_works_for_a_run_whose_store_is_unknown(make, model, provider):
    app = make(provider, model, store=lambda _: None)
    app.ask(MAIL, call("search_tools", query="polish the island rotor"), use(RARE))
    assert ran(app) == [RARE]
