"""The parts that make a row: a call that is still being written, a provider's error, and what is stored of a row."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bridge.pi.messages import Content
from bridge.transcript.blocks import Block
from bridge.transcript.failures import explain
from bridge.transcript.growing_call import SHOWN, GrowingCall
from bridge.transcript.stored_rows import EndedRows

TEXTS = st.text(st.sampled_from('a "\\:,{}\n\té😀'), min_size=1, max_size=60)


@given(TEXTS, TEXTS, st.booleans(), st.integers(1, 9))
def test_a_call_is_read_the_same_however_it_is_cut(path, content, is_ascii, step):
    text, growing = (
        json.dumps({"other": ["path", 1], "content": content, "path": path}, ensure_ascii=is_ascii),
        GrowingCall("write"),
    )
    for start in range(0, len(text), step):
        growing.feed(text[start : start + step])
    assert (growing.call.path, growing.diff) == (path, SHOWN.tail("+" + content.replace("\n", "\n+")))


@given(st.lists(st.text(st.sampled_from('"\\:ud83e0 path'), max_size=12)))
def test_arguments_that_are_no_json_do_no_harm(pieces):
    growing = GrowingCall("edit")
    for piece in pieces:
        growing.feed(piece)
    assert growing.diff.encode() == b""


@pytest.mark.parametrize(
    ("error", "about", "message", "has_more"),
    [
        (
            '529 {"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}',
            "problem",
            "529 Overloaded",
            False,
        ),
        (
            '400: {"message":"Provider error","metadata":{"raw":"the cause"}}',
            "request failed",
            "400: Provider error",
            True,
        ),
        ('429 [{"error":{"code":429,"message":"Slow"}}]', "limiting", "429 Slow", False),
        ('400 {"error":{"message":"prompt is too long: 9 > 8"}}', "too long", "400 prompt is too long: 9 > 8", False),
        ('429 {"errors":[{"message":"See /billing"}]}', "limiting", "429 See /billing", False),
        ('403 {"odd":1}', "login", "403", True),
        ("Connection error {", "connection", "Connection error {", False),
    ],
)
def test_a_provider_s_error_is_cut_to_its_message_and_the_rest_is_kept(error, about, message, has_more):
    failure = explain(error)
    assert about in failure.title and (failure.message, failure.whole) == (message, error if has_more else None)


def test_an_older_session_s_numbered_diff_is_shown_as_a_diff():
    numbered = "     ...\n   9 kept\n- 10 12 old\n+ 10 \n     ...\n+120   new\n     ..."
    assert Content(details={"diff": numbered}).patch == " kept\n-12 old\n+\n@@\n+  new"


def test_a_row_that_is_marked_after_its_result_is_stored_with_the_next():
    live, reopened = EndedRows(), EndedRows()
    rows, again = ([Block(name, "tool") for name in "ab"] for _ in range(2))
    for row, other in zip(rows, again, strict=True):
        stored = live.to_store(row)
        live.add(row.id, row, stored, is_live=True)
        reopened.add(row.id, other, stored, is_live=False)
        rows[0].marks, rows[0].detail = ["1 new problem"], "a.py:1: error"
    assert again == rows
