"""pi's stdout as events: bytes in, events out. The caller owns the I/O."""

import functools
import json
import operator
import re

import msgspec

from bridge.base import jsontext
from bridge.base.limits import PI_RECORD_BYTES
from bridge.pi import events
from bridge.pi.events import Delta, Event, MessageUpdate
from bridge.pi.framing import Framer, Oversized

_EVENT: msgspec.json.Decoder[Event] = msgspec.json.Decoder(functools.reduce(operator.or_, events.ON_THE_WIRE))


class EventDecoder:
    """Turns bytes into events. Consecutive deltas of one block that arrive in one read come out as one."""

    def __init__(self, limit: int = PI_RECORD_BYTES) -> None:
        self._framer = Framer(limit)
        self._half_pair = ""

    def feed(self, data: bytes) -> list[Event]:
        decoded: list[Event] = []
        growing: Delta | None = None
        for record in self._framer.feed(data):
            event = self._decode(record)
            delta = event.assistant_message_event if type(event) is MessageUpdate else None
            if delta and growing and (delta.type, delta.content_index) == (growing.type, growing.content_index):
                growing.delta += delta.delta
            else:
                growing = delta
                decoded.append(event)
        return decoded

    def _decode(self, record: bytes | Oversized) -> Event:
        if isinstance(record, Oversized):
            response = re.match(rb'\{"id":"(\w+)","type":"response"', record.head)
            return events.TooLarge(response[1].decode() if response else None)
        if not self._half_pair:
            try:
                return _EVENT.decode(record)
            except (ValueError, RecursionError):
                pass
        return self._decode_slowly(record)

    def _decode_slowly(self, record: bytes) -> Event:
        """Decode what msgspec rejects: above all an emoji whose two halves come in two deltas."""
        try:
            value = json.loads(record)
        except (ValueError, RecursionError):
            return events.NotJson(record)
        try:
            match value:
                case {"type": "message_update", "assistantMessageEvent": {"delta": str(text)} as update}:
                    text = self._half_pair + text
                    self._half_pair = text[-1] if "\ud800" <= text[-1:] <= "\udbff" else ""
                    update["delta"] = jsontext.whole(text.removesuffix(self._half_pair))
                    return _EVENT.decode(json.dumps(value))
                case {"type": "message_update" | "message_end"}:
                    self._half_pair = ""
            return jsontext.decode(record, _EVENT)
        except ValueError as error:
            fields = value if isinstance(value, dict) else {}
            return events.Unknown(str(fields.get("type")), str(error), str(fields["id"]) if "id" in fields else None)
