"""The hand-written loops, with the real clients against the mock provider."""

import json

import pytest
from provider import call

import toolcue
from support import ROOT, python, stored_turns, too_many_tools

RARE = "polish_island_rotor"


@pytest.mark.parametrize("example", ["openai_loop.py", "anthropic_loop.py"])
def test_the_loop_narrows_recovers_and_learns(example, provider, tmp_path):
    tools = [{"name": name, "description": about} for name, about in too_many_tools().items()]
    (tmp_path / "tools.json").write_text(json.dumps(tools))
    env = dict.fromkeys(["OPENAI_BASE_URL", "ANTHROPIC_BASE_URL"], provider.url)
    env |= dict.fromkeys(["OPENAI_API_KEY", "ANTHROPIC_API_KEY"], "none")
    search = call("search_tools", query="polish the island rotor")
    provider.script([call("search_emails"), search, call(RARE), "Done."])

    command = [ROOT / "examples" / example, "tools.json", "search my emails"]
    assert python(*command, cwd=tmp_path, env=env).stdout == "Done.\n"

    assert provider.refusals == [] and provider.edits == []
    offered = [note["offered"] for note in provider.requests]
    assert "search_emails" in offered[0] and len(offered[0]) < len(tools) / 2
    assert RARE not in offered[1] and RARE in offered[2] and "delete_file" not in offered[2]
    [turn] = stored_turns(toolcue.CoOccurrenceTracker(tmp_path / ".toolcue"))
    assert turn["calls"] == ["search_emails", RARE]
