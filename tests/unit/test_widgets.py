"""Widgets' lines, and the titles of extensions' tools."""

import json
from pathlib import Path

import pytest

from bridge.panel.widgets import readable
from bridge.pi.tools import ToolCall
from bridge.transcript.tools import heading


def tagged(data):
    return [f"SOME_JSON:{json.dumps(data)}"]


def test_margins_go_and_the_shape_stays():
    assert readable(["", " \x1b[1mlist\x1b[0m   ", "   a  b", "", "   c", " "]) == ["list", "  a  b", "", "  c"]
    assert readable(["", "  "]) == []


def test_a_long_widget_is_cut():
    assert readable([str(number) for number in range(100)])[-2:] == ["38", "… and 61 more lines"]


def test_data_is_an_outline_of_what_it_names():
    busy = {"currentTool": "bash", "toolCount": 2, "turnCount": 0, "lastActivityAt": 1767225600000}
    steps = [{"label": "scout", "state": "complete"}, {"label": "worker\n\x1b[1m2", "activity": busy}]
    alone = {"name": "review", "status": "running", "steps": [{"name": "review", "status": "running", "toolCount": 1}]}
    data = {"version": 1, "runs": [{"id": "3f2a", "label": "build", "state": "running", "children": steps}, alone]}
    assert readable(tagged(data)) == [
        "build · running",
        "  scout · complete",
        "  worker 2 · bash · 2 tools",
        "review · running · 1 tool",
    ]


def test_data_that_names_nothing_shows_its_state_or_nothing():
    assert readable(tagged({"status": "idle", "at": 5})) == ["idle"]
    assert readable(tagged({"version": 1, "runs": []})) == []


@pytest.mark.parametrize(
    "line", ['{"name": "a"}', 'TODO:{"name": "a"}', "SOME_JSON:{cut off}", "A_B:" + '{"a":' * 9999 + "}"]
)
def test_other_text_stays_text(line):
    assert readable([line]) == [line]


def test_the_title_of_an_extension_s_tool_is_its_values():
    arguments = {"action": "update", "id": 3, "tags": ["a\nb", ""], "more": {"isDone": True, "owner": None}}
    assert heading(ToolCall("todo", arguments), Path("/")).title == "todo update · id 3 · a b · isDone true"
