"""What a released version stored goes on working. The samples are never regenerated."""

import json
import shutil
from pathlib import Path

import toolcue

ROOT = Path(__file__).parents[2]
SAMPLE = ROOT / "crates/cooccur/tests/stores/v1-lists"


def test_a_saved_conversation_goes_on_with_its_list_and_its_store(tmp_path):
    shutil.copy(SAMPLE / "events.log", tmp_path)
    saved, steps = json.loads((SAMPLE / "conversation.json").read_text()), []
    tools = ROOT / "datasets/starter/tools.json"
    adapter = toolcue.Adapter(tools, store=tmp_path, working_set="list", k=6, on_step=steps.append)
    assert adapter.router.tracker.export() == {"search_emails": {"create_event": 1}}

    session = adapter.conversation("ticket-17", state=saved["state"])
    assert session.step(saved["messages"]) == saved["tools"]
    session.record("send_email")
    assert (steps[0].number, steps[0].reason) == (4, "kept")
    assert adapter.router.tracker.export("sessions").count("summarise my unread mail") == 1
