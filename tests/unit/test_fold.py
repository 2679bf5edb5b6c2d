"""pi's events and entries as blocks."""

import json

import pytest

from bridge.pi.decoding import EventDecoder
from bridge.pi.sessions import parse_entry


def feed(panel, *records):
    for event in EventDecoder().feed("".join(json.dumps(record) + "\n" for record in records).encode()):
        panel.fold.event(event)
    return shown(panel)


def shown(panel):
    return [(block.kind, block.status, block.title, block.body) for block in panel.transcript.blocks.values()]


def delta(text):
    return {"type": "message_update", "assistantMessageEvent": {"type": "text_delta", "delta": text}}


def answer(*content, **fields):
    return {"type": "message_end", "message": {"role": "assistant", "content": content, **fields}}


def bash(call_id, command):
    return {"type": "toolCall", "id": call_id, "name": "bash", "arguments": {"command": command}}


def ended(call_id, text):
    return {"type": "tool_execution_end", "toolCallId": call_id, "result": {"content": text}}


async def test_the_finished_message_corrects_what_was_streamed(panel):
    assert feed(panel, delta("He"), delta("lo")) == [("text", "running", "", "Helo")]
    assert feed(panel, answer({"type": "text", "text": "Hello"})) == [("text", "done", "", "Hello")]


async def test_calls_that_end_in_another_order_keep_their_own_output(panel):
    blocks = feed(panel, answer(bash("a", "slow"), bash("b", "quick")), ended("b", "B"), ended("a", "A"))
    assert blocks == [("tool", "done", "$ slow", "A"), ("tool", "done", "$ quick", "B")]


@pytest.mark.parametrize("call_id", ["same", ""])
async def test_stored_calls_with_one_id_get_their_results_in_order(panel, call_id):
    results = [{"role": "toolResult", "toolCallId": call_id, "content": text} for text in ("1", "2")]
    messages = [answer(bash(call_id, "one"), bash(call_id, "two"))["message"], *results]
    for message in messages:
        panel.fold.entry(parse_entry(json.dumps({"message": message}).encode()))
    assert shown(panel) == [("tool", "done", "$ one", "1"), ("tool", "done", "$ two", "2")]


async def test_a_call_that_another_makes_hangs_below_it(panel):
    nested = {"type": "tool_execution_start", "toolCallId": "n", "toolName": "read", "parentToolCallId": "a"}
    feed(panel, answer(bash("a", "script")), nested)
    outer, inner = panel.transcript.blocks.values()
    assert inner.parent == outer.id


async def test_the_calls_of_an_answer_that_was_cut_short_never_run(panel):
    blocks = feed(panel, answer(bash("a", "half"), stopReason="aborted"))
    assert [status for _, status, _, _ in blocks] == ["cancelled", "cancelled"]


async def test_nothing_keeps_spinning_after_the_end(panel):
    feed(panel, answer(bash("a", "long")), delta("more"), {"type": "compaction_start"})
    panel.fold.end_unfinished_blocks("failed")
    assert [status for _, status, _, _ in shown(panel)] == ["failed"] * 3


async def test_an_answer_ends_a_stretch_also_if_no_prompt_follows(panel):
    steps = [answer(*(bash(name, "ls") for name in "abc")), *(ended(name, "") for name in "abc")]
    feed(panel, *steps, answer({"type": "text", "text": "Done."}, stopReason="stop"), *steps)
    panel.fold.end_unfinished_blocks("cancelled")
    assert [block.stretch.text for block in panel.transcript.blocks.values() if block.stretch] == ["3 steps"] * 2
