"""Ranking by meaning: with the real English model, and with a function of the user's."""

import pytest

import toolcue
from rigs import LangChain, OpenAIAgents, PydanticAI

TOOLS = {
    "create_directory": "Create a new directory at a path.",
    "get_forecast": "Tell tomorrow's weather in a city.",
    "send_email": "Send an email.",
}
DEFINITIONS = [{"name": name, "description": about} for name, about in TOOLS.items()]
# It shares no word with any tool.
UMBRELLA = "will I need an umbrella"


def by_topic(texts):
    return [(float("umbrella" in text or "weather" in text), float("mail" in text), 0.1) for text in texts]


def router_with(embeddings):
    return toolcue.Router(DEFINITIONS, co_occurrence_weight="auto", embeddings=embeddings)


@pytest.mark.parametrize("embeddings", ["english", by_topic])
def test_a_request_finds_a_tool_that_has_none_of_its_words(embeddings):
    assert router_with(None).route(UMBRELLA).verdict == "none"
    assert router_with(embeddings).route(UMBRELLA).names[0] == "get_forecast"


@pytest.mark.parametrize("make", [LangChain, PydanticAI, OpenAIAgents])
def test_tenants_share_the_tools_vectors_and_a_failure_costs_one_warning(make, tmp_path):
    embedded = []

    def embed(texts):
        if any("outage" in text for text in texts):
            raise ConnectionError("no route to the model")
        embedded.extend(texts)
        return by_topic(texts)

    rig = make(embeddings=embed, k=1, store=lambda tenant: tmp_path / tenant)
    rig.tools = TOOLS
    for tenant in ("ann", "bob"):
        assert rig.run(UMBRELLA, context=tenant).shown == [["search_tools", "get_forecast"]]
    assert sum("weather" in text for text in embedded) == 1
    with pytest.warns(toolcue.ToolcueWarning, match="no route to the model") as caught:
        run = rig.run("send an email about the outage", ["send_email"], context="ann")
    assert run.shown[0][1] == "send_email" and rig.ran == ["send_email"]
    assert [warning.category for warning in caught].count(toolcue.ToolcueWarning) == 1


def test_a_model_that_cannot_be_had_is_an_error_at_the_start_and_a_warning_later():
    with pytest.raises(toolcue.SettingError, match="no embedding model"):
        router_with("klingon")
    with pytest.raises(TypeError, match="embeddings"):
        router_with(3)
    with pytest.raises(toolcue.SignalError) as caught:
        router_with(lambda texts: 1 / 0)
    assert isinstance(caught.value.__cause__, ZeroDivisionError)

    def for_tools_only(texts):
        return by_topic(texts) if len(texts) == len(TOOLS) else []

    session = router_with(for_tools_only).session()
    session.ask("email")
    for route in (session.route, lambda: router_with(for_tools_only).route("email")):
        with pytest.warns(toolcue.ToolcueWarning, match="0 vectors"):
            assert route().names[0] == "send_email"


@pytest.mark.parametrize(
    "evidence",
    [{"embeddings": by_topic}, {"signals": {"rain": lambda session, catalog: {"get_forecast": 1}}}],
)
def test_an_evaluation_takes_the_same_evidence(evidence):
    def first_places(**options):
        history = [{"turns": [{"query": UMBRELLA, "calls": ["get_forecast"]}]}]
        report = toolcue.evaluate_history(DEFINITIONS, history, weights=["auto"], **options)
        return report["rankers"][0]["hit_at_1"]["value"]

    assert (first_places(), first_places(**evidence)) == (0, 1)
