"""The hand-written loops, with the real clients against a local stand-in."""

import json

import pytest

import toolcue
from support import ROOT, many_tools, python, stored_turns


@pytest.mark.parametrize("example", ["openai_loop.py", "anthropic_loop.py"])
def test_the_loop_narrows_recovers_refuses_and_learns(example, provider_api, tmp_path):
    (tmp_path / "tools.json").write_text(
        json.dumps([{"name": n, "description": d} for n, d in many_tools().items()])
    )

    def shown_in_a_run(*calls):
        provider_api.calls[:], provider_api.requests[:] = calls, []
        command = [ROOT / "examples" / example, "tools.json", "search my emails"]
        assert python(*command, cwd=tmp_path, env=provider_api.env).stdout == "done\n"
        return [
            [tool.get("function", tool)["name"] for tool in each["tools"]] for each in provider_api.requests
        ]

    first = shown_in_a_run(
        ("search_emails", {}),
        ("search_tools", {"query": "weigh a pallet"}),
        ("weigh_pallet", {}),
        ("delete_file", {}),
        ("read_email", {"unexpected": 1}),
    )
    assert first[0][:2] == ["search_tools", "search_emails"] and len(first[0]) == 6
    assert "weigh_pallet" not in first[1] and "weigh_pallet" in first[2]
    [turn] = stored_turns(toolcue.CoOccurrenceTracker(tmp_path / ".toolcue"))
    assert turn["calls"] == ["search_emails", "weigh_pallet", "read_email"]
    assert (turn["ranks"][:2], turn["failed"]) == ([1, 0], [2])
    assert "weigh_pallet" in shown_in_a_run(("search_emails", {}))[1]
