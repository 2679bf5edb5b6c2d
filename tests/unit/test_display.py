"""A block's display fields, as they reach an editor."""

import pytest

from bridge.transcript import markdown
from bridge.transcript.blocks import Block, Patch
from bridge.transcript.transcript import Transcript


def sent(block):
    transcript = Transcript()
    transcript.put(block)
    transcript.take_patches()
    return transcript


def test_a_status_that_folds_a_block_sends_the_block():
    block = Block("a", "tool", "running", body="output")
    transcript = sent(block)
    assert block.starts_open
    transcript.set_status(block, "cancelled")
    (patch,) = transcript.take_patches()
    assert (patch.op, patch.block.status, patch.block.starts_open) == ("put", "cancelled", False)


@pytest.mark.parametrize("kind", ["text", "thinking"])
def test_streamed_text_is_never_sent_twice(kind):
    block = Block("a", kind, "running")
    transcript = sent(block)
    transcript.append(block, "word")
    transcript.set_status(block, "done")
    assert transcript.take_patches() == [Patch("append", "a", text="word"), Patch("status", "a", status="done")]


@pytest.mark.parametrize(("milliseconds", "text"), [(0, "0 ms"), (999, "999 ms"), (1000, "1.0 s"), (61_240, "61.2 s")])
def test_plugins_and_markdown_get_the_same_duration(milliseconds, text):
    block = Block("a", "tool", title="read", duration_ms=milliseconds)
    sent(block)
    assert block.duration_text == text and markdown.render(block) == f"### ✓ read ({text})\n\n"
