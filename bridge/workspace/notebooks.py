"""Notebooks that are open in the editor, which holds them as cells and not as the text of their file.

pi reads the file's JSON, with the cells' present sources in it. Before a change, the editor saves the notebook, so that
the change is one between two files, which the journal can undo. It is then made cell by cell, beside any new typing.
"""

import json
from pathlib import Path
from typing import Any, Literal, Protocol

from attrs import frozen

from bridge.base.errors import Refusal
from bridge.workspace.diff import common_ends, diff

SUFFIX = ".ipynb"


@frozen
class Cell:
    kind: Literal["code", "markdown", "raw"]
    source: str
    id: str | None = None


@frozen
class Notebook:
    is_modified: bool
    cells: list[Cell]


@frozen
class CellEdit:
    """Replaces the cells from `index` on, which must still be `old`, by `new`. Indexes are from before all edits."""

    index: int
    old: list[Cell]
    new: list[Cell]
    in_place: bool
    """It is one cell, of which only the text changes. It keeps its outputs."""


class NotebookHost(Protocol):
    async def notebook(self, path: Path) -> Notebook | None:
        """None if it is not open, or the editor has no notebooks."""

    async def edit_notebook(self, path: Path, edits: list[CellEdit]) -> bool:
        """Make the edits and save. False if one does not fit any more. Raises Refusal."""


def with_cells(saved: bytes, cells: list[Cell]) -> bytes:
    """The file as it would be with these cells. Their outputs are the saved ones."""
    notebook = _parsed(saved)
    if notebook is None:
        return saved
    stored = notebook["cells"]
    by_id = {one["id"]: one for one in stored if isinstance(one.get("id"), str)}
    by_source = {_source(one): one for one in stored}

    def as_stored(index: int, cell: Cell) -> dict[str, Any]:
        same_place = stored[index] if len(stored) == len(cells) else None
        earlier = by_id.get(cell.id or "") or by_source.get(cell.source) or (None if by_id else same_place)
        if earlier and earlier.get("cell_type") == cell.kind:
            if _source(earlier) == cell.source:
                return dict(earlier)
            count = {"execution_count": None} if cell.kind == "code" else {}  # The editor drops it as it saves.
            return dict(earlier | count | {"source": _lines(cell.source)})
        of_code: dict[str, Any] = {"execution_count": None, "outputs": []} if cell.kind == "code" else {}
        fields = {"cell_type": cell.kind, "metadata": {}, "source": _lines(cell.source), **of_code}
        return dict(sorted((fields | ({"id": cell.id} if cell.id else {})).items()))

    return _laid_out_like(saved, notebook | {"cells": [as_stored(index, cell) for index, cell in enumerate(cells)]})


def as_the_editor_saves(before: bytes, after: bytes) -> bytes:
    """A changed notebook in the layout that it would get with the user's next save, which would overlap the change."""
    old, new = _parsed(before), _parsed(after)
    if old is None or new is None or _laid_out_like(before, old) != before:
        return after

    def as_saved(cell: dict[str, Any]) -> dict[str, Any]:
        return cell if cell in old["cells"] else dict(sorted((cell | {"source": _lines(_source(cell))}).items()))

    return _laid_out_like(before, new | {"cells": list(map(as_saved, new["cells"]))})


def _laid_out_like(saved: bytes, notebook: dict[str, Any]) -> bytes:
    second_line = saved.partition(b"\n")[2]
    indent = second_line[: len(second_line) - len(second_line.lstrip(b" \t"))].decode() or " "
    return f"{json.dumps(notebook, indent=indent, ensure_ascii=False)}\n".encode(errors="replace")


def cell_edits(path: Path, before: bytes, after: bytes) -> list[CellEdit] | None:
    """None if more has changed than cells' sources, such as outputs. Raises Refusal if it is no notebook any more."""
    old, new = _parsed(before), _parsed(after)
    if new is None:
        raise Refusal(f"{path} is open as a notebook, and this would not be valid JSON for one. Nothing was written.")
    if old is None or {**old, "cells": None} != {**new, "cells": None}:
        return None
    edits = []
    for edit in diff([json.dumps(one) for one in old["cells"]], [json.dumps(one) for one in new["cells"]]):
        gone, come, index = old["cells"][edit.start : edit.end], list(map(json.loads, edit.lines)), edit.start
        # Cells that differ only in their source are paired, from both ends.
        head, tail = common_ends(*([json.dumps({**one, "source": None}) for one in some] for some in (gone, come)))
        pairs = [*((at, at) for at in range(head)), *((len(gone) - at, len(come) - at) for at in range(1, tail + 1))]
        edits += [CellEdit(index + at, [_cell(gone[at])], [_cell(come[to])], True) for at, to in pairs]
        gone, come = gone[head : len(gone) - tail], come[head : len(come) - tail]
        if any(one.get("outputs") or one.get("metadata") or one.get("attachments") for one in come):
            return None
        if gone or come:
            edits.append(CellEdit(index + head, list(map(_cell, gone)), list(map(_cell, come)), False))
    return sorted(edits, key=lambda edit: edit.index)


def is_same(one: bytes, other: bytes) -> bool:
    """Whether two notebooks differ only in how their JSON is laid out, and in the counts that an editor drops."""

    def plain(notebook: dict[str, Any]) -> object:
        cells = [cell | {"source": _source(cell), "execution_count": None} for cell in notebook["cells"]]
        return notebook | {"cells": cells}

    first, second = _parsed(one), _parsed(other)
    return first is not None and second is not None and plain(first) == plain(second)


def _parsed(data: bytes) -> dict[str, Any] | None:
    try:
        match json.loads(data):
            case {"cells": list(cells)} as notebook if all(isinstance(cell, dict) for cell in cells):
                return dict(notebook)
    except (ValueError, RecursionError):
        pass
    return None


def _cell(stored: dict[str, Any]) -> Cell:
    kind, cell_id = stored.get("cell_type"), stored.get("id")
    name: Literal["code", "markdown", "raw"] = "code" if kind == "code" else "raw" if kind == "raw" else "markdown"
    return Cell(name, _source(stored), cell_id if isinstance(cell_id, str) else None)


def _source(stored: dict[str, Any]) -> str:
    source = stored.get("source") or ""
    return ("".join(map(str, source)) if isinstance(source, list) else str(source)).replace("\r\n", "\n")


def _lines(source: str) -> list[str]:
    *whole, last = source.split("\n")
    return [f"{line}\n" for line in whole] + ([last] if last else [])
