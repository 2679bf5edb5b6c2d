"""The lines of an extension's widget, made fit for a panel.

Some extensions, when pi has no terminal, put data for a program in their widget: one line of `A_TAG:{JSON}`. That is
shown as an outline of the things that it names. It goes by common names of fields, so it knows no extension.
"""

import json
import re
import textwrap
from collections.abc import Iterator
from typing import Any

from bridge.base.naming import counted
from bridge.pi.messages import plain
from bridge.transcript.tools import one_line

_MOST_LINES = 40
_TAGGED_DATA = re.compile(r"[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+:(\{.*\})")
_NAMES = ("label", "title", "name", "subject")
# Fields that say how a thing is doing. Others, such as ids and times, mean nothing to a reader.
_TELLS_PROGRESS = re.compile(r"state|status|error|message|progress\w*|current\w*")
_COUNT = re.compile(r"([a-z]+)_?[cC]ount")


def readable(lines: list[str]) -> list[str]:
    """Without terminal codes, the margins that a terminal needs, and data. It is empty if nothing is left to show."""
    rows = [row.rstrip() for line in plain("\n".join(lines)).split("\n") for row in _outline_or_text(line)]
    text = textwrap.dedent("\n".join(rows)).strip("\n")
    rows = text.split("\n") if text else []
    if len(rows) > _MOST_LINES:
        return [*rows[: _MOST_LINES - 1], f"… and {len(rows) - _MOST_LINES + 1} more lines"]
    return rows


def _outline_or_text(line: str) -> list[str]:
    found = _TAGGED_DATA.fullmatch(line)
    if not found:
        return [line]
    try:
        data = json.loads(found[1])
        return list(_outline(data)) or [one_line(" · ".join(_facts(data)))]
    except (ValueError, RecursionError):
        return [line]


def _outline(data: object) -> Iterator[str]:
    """A row for each object that has a name, indented under the one that it is in."""
    if isinstance(data, list):
        for item in data:
            yield from _outline(item)
    elif isinstance(data, dict):
        inner, name = list(_outline(list(data.values()))), _name(data)
        if name is None:
            yield from inner
            return
        row = one_line(" · ".join([name, *dict.fromkeys(_facts(data))]))
        if len(inner) == 1 and inner[0].startswith(f"{name} · "):  # A run of one step, which has the run's name.
            yield " · ".join(dict.fromkeys([*row.split(" · "), *inner[0].split(" · ")]))
        else:
            yield from [row, *(f"  {other}" for other in inner)]


def _name(data: dict[str, Any]) -> str | None:
    return next((data[key] for key in _NAMES if data.get(key) and isinstance(data[key], str)), None)


def _facts(data: dict[str, Any]) -> Iterator[str]:
    for key, value in data.items():
        if isinstance(value, dict) and _name(value) is None:
            yield from _facts(value)
        elif isinstance(value, str) and value and _TELLS_PROGRESS.fullmatch(key):
            yield value
        elif isinstance(value, int) and value and (count := _COUNT.fullmatch(key)):
            yield counted(value, count[1])
