"""The server's buffer against a plain string, in every encoding and with every line ending."""

from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from bridge.lsp import wire
from bridge.workspace.buffer import Buffer
from bridge.workspace.diff import diff
from bridge.workspace.positions import Encoding, Position, Range
from tests.harness import editor

texts = st.lists(st.sampled_from([*"abé😀\f\v\x85\x1c\u2028\n\r", "\r\n"]), max_size=12).map("".join)
encodings = st.sampled_from(list(Encoding))


def reference(text, encoding):
    return editor.Buffer(SimpleNamespace(encoding=encoding.value), "", text)


@given(texts, encodings, st.data())
def test_incremental_changes(text, encoding, data):
    buffer = Buffer(text, encoding)
    for _ in range(4):
        places = st.sampled_from([n for n in range(len(text) + 1) if text[max(n - 1, 0) : n + 1] != "\r\n" or not n])
        start, end = sorted([data.draw(places), data.draw(places)])
        typed, model = data.draw(texts), reference(text, encoding)
        where = wire.from_json({"start": model.position(start), "end": model.position(end)}, Range)
        assert buffer.text_in(where) == text[start:end]
        buffer.change(where, typed)
        text = text[:start] + typed + text[end:]
        assert buffer.lines == Buffer(text, encoding).lines and buffer.text == text


@given(texts, texts, encodings)
def test_minimal_edits_give_the_wanted_text_in_the_editor(old, new, encoding):
    buffer, model = Buffer(old, encoding), reference(old, encoding)
    for edit in reversed([buffer.text_edit(edit) for edit in diff(buffer.lines, buffer.split(new))]):
        start, end = (model.offset(wire.to_json(position)) for position in (edit.range.start, edit.range.end))
        old = old[:start] + edit.new_text + old[end:]
    assert old == new


def test_positions_past_the_end_are_clamped():
    buffer = Buffer("ab\r\ncd", Encoding.UTF16)
    for position, text in ((Position(0, 99), "1"), (Position(1, 99), "2"), (Position(9, 0), "3")):
        buffer.change(Range(position, position), text)
    assert buffer.text == "ab1\r\ncd23"


def test_an_editor_whose_lines_can_hold_a_cr():
    buffer = Buffer("a\rb\r\nc\n", Encoding.UTF8, lf_only=True)
    buffer.change(Range(Position(0, 3), Position(0, 4)), "")
    buffer.change(Range(Position(1, 1), Position(1, 1)), "!")
    assert buffer.text == "a\rb\nc!\n"
