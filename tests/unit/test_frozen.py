"""Documents as they were when a request arrived."""

from hypothesis import given
from hypothesis import strategies as st

from bridge.workspace.documents import Documents
from bridge.workspace.frozen import FrozenDocuments, TrackedLines
from bridge.workspace.positions import Range

URI = "untitled:one"


@given(st.lists(st.integers(0, 40), max_size=12))
def test_every_copy_keeps_its_text_and_finds_its_line_again(places):
    documents, copies = Documents(), []
    documents.opened(URI, 1, "above\npicked\nbelow\n")
    live = documents.get(URI).buffer
    for number, place in enumerate(places):
        copies.append((FrozenDocuments(documents).get(URI), live.text))
        line = place % len(live.lines)
        documents.changed(URI, number + 2, [(Range.of_lines(line, line), f"typed {number}\n")])
    for copy, text in copies:
        picked = copy.buffer.lines.index("picked\n")
        now = TrackedLines(copy, range(picked, picked + 1)).now
        assert copy.buffer.text == text and live.lines[now.start : now.stop] == ["picked\n"]


def test_a_document_that_closes_or_opens_later_is_as_it_was():
    documents = Documents()
    documents.opened(URI, 1, "text")
    frozen = FrozenDocuments(documents)
    documents.closed(URI)
    documents.opened("untitled:two", 1, "")
    assert frozen.get(URI).buffer.text == "text" and frozen.get("untitled:two") is None
