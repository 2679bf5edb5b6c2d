"""pi's JSONL, however the reads cut it."""

import itertools
import json

from hypothesis import given
from hypothesis import strategies as st

from bridge.pi import events
from bridge.pi.decoding import EventDecoder
from bridge.pi.framing import Framer, Oversized

cuts = st.lists(st.integers(0, 2000))
lines = st.lists(st.lists(st.sampled_from([b"a", b"\r", b"\xe2\x80\xa8", b"\xc2\x85", b"\0", b"{"])).map(b"".join))


def fed(machine, data, places):
    places = [0, *sorted(place % (len(data) + 1) for place in places), len(data)]
    return [item for start, end in itertools.pairwise(places) for item in machine.feed(data[start:end])]


def delta(text):
    update = {"type": "text_delta", "contentIndex": 0, "delta": text}
    return json.dumps({"type": "message_update", "assistantMessageEvent": update}).encode() + b"\n"


@given(lines, cuts, st.integers(1, 30))
def test_records_are_the_lines_and_only_the_oversized_are_refused(records, places, limit):
    found = fed(Framer(limit), b"".join(record + b"\n" for record in records), places)
    expected = [None if len(record) > limit else record.removesuffix(b"\r") for record in records]
    assert [None if isinstance(record, Oversized) else record for record in found] == [e for e in expected if e != b""]


def test_an_oversized_record_is_refused_before_it_ends():
    framer = Framer(10)
    assert framer.feed(b"x" * 11) == [Oversized(b"x" * 11)]
    assert framer.feed(b"x" * 1000) == []
    assert framer.feed(b"\nnext\r\n") == [b"next"]


@given(st.text('a😀𝒳\u2028\n"', max_size=20), cuts, cuts)
def test_text_cut_anywhere_in_utf_16_and_in_bytes_arrives_whole(text, in_text, in_bytes):
    units = text.encode("utf-16-le")
    places = [0, *sorted(2 * (place % (len(units) // 2 + 1)) for place in in_text), len(units)]
    pieces = [units[a:b].decode("utf-16-le", "surrogatepass") for a, b in itertools.pairwise(places)]
    found = fed(EventDecoder(), b"".join(map(delta, pieces)), in_bytes)
    assert "".join(event.assistant_message_event.delta for event in found) == text


json_values = st.recursive(
    st.none() | st.integers() | st.text(st.characters(), max_size=3),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["type", "id", "message", "delta"]), inner),
    max_leaves=6,
)


@given(st.binary() | json_values.map(lambda value: json.dumps(value).encode()), cuts)
def test_whatever_comes_first_later_records_are_kept(junk, places):
    found = fed(EventDecoder(), junk + b'\n{"type":"agent_start"}\r\n', places)
    assert found[-1] == events.AgentStart()
    assert all(isinstance(event, events.NotJson | events.Unknown) for event in found[:-1])


def test_unknown_and_deeply_nested_records_are_kept_as_such():
    unknown, deep = EventDecoder().feed(b'{"type":"novel","x":1}\n' + b"[" * 100_000 + b"\n")
    assert (unknown.name, unknown.id) == ("novel", None)
    assert isinstance(deep, events.NotJson)


def test_an_oversized_response_names_its_command():
    assert EventDecoder(20).feed(b'{"id":"7","type":"response","data":"' + b"x" * 50) == [events.TooLarge("7")]
