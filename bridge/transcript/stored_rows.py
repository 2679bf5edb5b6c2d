"""What a call's row shows beyond pi's own result. It travels in that result, so that a reopened chat has it too."""

from bridge.pi.messages import StoredRow, StoredRows, plain
from bridge.transcript.blocks import Block

_MOST_MARKS, _LONGEST_MARK, _LONGEST_DETAIL = 5, 100, 10_000


class EndedRows:
    """The rows of a run's calls that have ended. A check of several edits marks them only after the last."""

    def __init__(self) -> None:
        # By the id of the call, with what is stored of the row.
        self._rows: dict[str, tuple[Block, StoredRow]] = {}

    def to_store(self, block: Block | None) -> StoredRows:
        """For the result of the call that is ending, whose row is `block`."""
        changed = {key: row for key, (row, stored) in self._rows.items() if (row.marks, row.detail) != _fields(stored)}
        self._rows |= {key: (row, _stored(row)) for key, row in changed.items()}
        own = _stored(block) if block else StoredRow()
        return StoredRows(own.marks, own.detail, {key: _stored(row) for key, row in changed.items()})

    def add(self, call_id: str, block: Block, stored: StoredRows, *, is_live: bool) -> None:
        """A live row has all that is stored already, or something newer."""
        self._rows[call_id] = (block, stored)
        for key, row in {} if is_live else {**stored.earlier, call_id: stored}.items():
            self.show(key, row)

    def show(self, call_id: str, stored: StoredRow) -> None:
        if call_id in self._rows:
            shown = self._rows[call_id][0]
            shown.marks = [plain(mark)[:_LONGEST_MARK] for mark in stored.marks[:_MOST_MARKS]]
            shown.detail = stored.detail and plain(stored.detail[:_LONGEST_DETAIL])


def _stored(block: Block) -> StoredRow:
    return StoredRow(list(block.marks), block.detail)


def _fields(stored: StoredRow) -> tuple[list[str], str | None]:
    return stored.marks, stored.detail
