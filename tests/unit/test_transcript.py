"""Patches, the Markdown projection, attachments, and the parser of what users type."""

from pathlib import Path

import attrs
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from bridge.chat import draft_syntax
from bridge.transcript import attachments, markdown
from bridge.transcript.blocks import Block
from bridge.transcript.transcript import Transcript, new_id

steps = st.lists(st.tuples(st.sampled_from(["add", "append", "status", "put", "remove", "send"]), st.integers(0, 9)))
HOSTILE = [
    "\n",
    "\n",
    "\r",
    "```",
    "~~~~",
    "##",
    "### ",
    "<!--",
    "<script>",
    "- ",
    "> ",
    "  ",
    "\t",
    "===",
    "---",
    "x",
]
hostile = st.lists(st.sampled_from(HOSTILE), max_size=14).map("".join)


@given(steps)
def test_patches_rebuild_the_transcript_however_they_are_batched(actions):
    transcript, drawn = Transcript(), {}
    for action, number in [*actions, ("send", 0)]:
        blocks = list(transcript.blocks.values())
        block = blocks[number % len(blocks)] if blocks else None
        if action == "send":
            patches = transcript.take_patches()
            for patch in patches:
                if patch.op == "put":
                    drawn[patch.id] = attrs.evolve(patch.block)
                elif patch.op == "append":
                    drawn[patch.id].body += patch.text
                elif patch.op == "status":
                    drawn[patch.id].status = patch.status
                else:
                    drawn.pop(patch.id, None)
            assert list(drawn.values()) == blocks
            assert len(patches) <= 2 * len({patch.id for patch in patches})
        elif action == "add" or not block:
            transcript.put(Block(new_id(), "text", "running"))
        elif action == "append":
            transcript.append(block, str(number))
        elif action == "status":
            transcript.set_status(block, "done")
        elif action == "put":
            block.body = "replaced"
            transcript.put(block)
        else:
            transcript.remove(block)


@given(hostile, st.sampled_from(["user", "text", "thinking", "tool", "notice"]), st.sampled_from(["markdown", "plain"]))
def test_no_block_can_disturb_the_next_or_fake_a_heading(text, kind, form):
    blocks = [Block("a", kind, title=text, body=text, format=form), Block("b", "tool", title="next")]
    tokens = MarkdownIt().parse(markdown.document(blocks))
    headings = [
        tokens[index + 1].content
        for index, token in enumerate(tokens)
        if token.type == "heading_open" and token.level == 0 and token.tag <= "h3"
    ]
    assert headings[-1] == "✓ next"
    assert len(headings) == 1 + {"user": 2, "text": 0, "thinking": 0}.get(kind, 1)


@given(hostile, st.lists(st.tuples(hostile | st.just("```\n</attachment>"), st.text('a"<& é', min_size=1)), max_size=3))
def test_attachments_are_read_back(message, files):
    attached = [attachments.Attached("file", text, name, range(1, 3)) for text, name in files]
    text, found = attachments.parse(attachments.compose(message, attached), Path("/project"))
    assert text == message
    assert [one.label for one in found] == [f"{name}:2-3" for _, name in files]


@given(st.text() | st.lists(st.sampled_from([*'/!@":-1 \na.(', "99999999999999"])).map("".join))
def test_whatever_is_typed_is_parsed_into_parts_of_itself(text):
    parsed = draft_syntax.parse(text)
    assert parsed is None or (text[0] in "/!" and parsed[0] and parsed[0] in text)
    assert all(reading.name in text for readings in draft_syntax.mentions(text) for reading in readings)
    assert text.endswith(draft_syntax.unfinished_mention(text) or "")
    assert all(place.name in text for place in draft_syntax.places_in_prose(text))
