"""How an open buffer relates to its file.

The editor holds the buffer, the disk holds the file, and anyone may write to the file at any time. Before the bridge
saves a buffer it has to know that this wipes out nothing. So each document has one `SyncState`, which remembers the
bytes that buffer and file have in common, and is in one of six states:

    OPENED      The editor has shown us the buffer, and the file has not been looked at yet.
    CURRENT     The buffer is the saved bytes plus unsaved changes, and the editor knows that file. The usual state.
    OVERTAKEN   The same, but the file is newer than the editor thinks: the bridge wrote it, or merged another
                program's write into the buffer. The editor would not save over it unless told to.
    UNCERTAIN   Buffer and file differ, and we do not know which of them changed: the buffer had unsaved changes when
                we first saw it, or its encoding has no name. Only the editor may save, with its own check for a
                newer file.
    CONFLICT    The file has a change that could not be merged into the buffer. Nothing is saved.
    OPAQUE      The editor unpacks or decrypts the file to show it. The buffer is never edited or saved.

UNCERTAIN and CONFLICT end when the user saves or reloads. OPAQUE ends only if buffer and file come to agree.

No state says that the file has changed just now, since nobody tells us. That is found by comparing the file's stamp
with the saved one, and what is then done about it is the event.

One fact runs beside the states. If the editor cannot be asked to save, pi's edit stays in the buffer for as long as
possible, because some editors refuse to save over a file that another program wrote. `has_unwritten_edits` is true
from then until the file has that edit, or it is taken back.

A `SyncState` never changes. `after` gives the next one, and `tracking.py` is its only caller. An event that the table
does not list for a state is a bug: it is logged, and leads to UNCERTAIN, in which the bridge overwrites nothing.

The state ends with its document. Nothing in it belongs to one editor, and a buffer that is opened again, by the same
editor or by the next one, starts at OPENED.
"""

import logging
from enum import Enum, auto

from attrs import field, frozen

from bridge.workspace.disk import Stored

log = logging.getLogger(__name__)


class State(Enum):
    OPENED = auto()
    CURRENT = auto()
    OVERTAKEN = auto()
    UNCERTAIN = auto()
    CONFLICT = auto()
    OPAQUE = auto()


class Event(Enum):
    BASE_FOUND = auto()
    """We have learned which text the buffer started from."""
    BASE_UNKNOWN = auto()
    """The file holds no text that we know the buffer to have had."""
    FORM_UNKNOWN = auto()
    """The file is not stored as the text that the editor shows for it."""
    SAVED = auto()
    """The editor wrote the buffer to the file."""
    SAVED_EARLIER_TEXT = auto()
    """The same, but the buffer changed again before the editor said so."""
    RELOADED = auto()
    """The buffer has come to hold just what the file holds."""
    TOUCHED = auto()
    """Another program deleted the file, or changed its stamp and not its bytes."""
    MERGED = auto()
    """Another program's change is now in the buffer too."""
    CLASHED = auto()
    """Another program's change is not in the buffer, or only a part of it."""
    EDITED = auto()
    """pi's edit is in the buffer, and is left for the user to save."""
    TAKEN_BACK = auto()
    """The buffer no longer has any such edit."""
    WRITTEN = auto()
    """The bridge wrote the buffer to the file."""
    DELETED = auto()
    """The bridge deleted the file."""


_FROM_ANY_COMPARED_STATE = {
    Event.BASE_UNKNOWN: State.UNCERTAIN,
    Event.SAVED: State.CURRENT,
    Event.SAVED_EARLIER_TEXT: State.CURRENT,
    Event.CLASHED: State.CONFLICT,
    # From UNCERTAIN and CONFLICT, only when there is no file to overwrite.
    Event.WRITTEN: State.OVERTAKEN,
}

TRANSITIONS: dict[State, dict[Event, State]] = {
    State.OPENED: {Event.BASE_FOUND: State.CURRENT, Event.BASE_UNKNOWN: State.UNCERTAIN},
    State.CURRENT: {
        **_FROM_ANY_COMPARED_STATE,
        Event.RELOADED: State.CURRENT,
        Event.TOUCHED: State.CURRENT,
        Event.MERGED: State.OVERTAKEN,
        Event.EDITED: State.CURRENT,
        Event.TAKEN_BACK: State.CURRENT,
        Event.DELETED: State.CURRENT,
    },
    State.OVERTAKEN: {
        **_FROM_ANY_COMPARED_STATE,
        # The texts may be equal through our own merge, which tells the editor nothing about the file.
        Event.RELOADED: State.OVERTAKEN,
        Event.TOUCHED: State.OVERTAKEN,
        Event.MERGED: State.OVERTAKEN,
        Event.DELETED: State.OVERTAKEN,
    },
    State.UNCERTAIN: {
        **_FROM_ANY_COMPARED_STATE,
        Event.BASE_FOUND: State.CURRENT,
        Event.FORM_UNKNOWN: State.OPAQUE,
        Event.RELOADED: State.CURRENT,
        Event.TOUCHED: State.UNCERTAIN,
        Event.MERGED: State.CONFLICT,
    },
    State.CONFLICT: {
        **_FROM_ANY_COMPARED_STATE,
        Event.RELOADED: State.OVERTAKEN,
        Event.TOUCHED: State.CONFLICT,
        Event.MERGED: State.CONFLICT,
    },
    State.OPAQUE: {
        Event.BASE_UNKNOWN: State.OPAQUE,
        Event.TOUCHED: State.OPAQUE,
        Event.SAVED: State.CURRENT,
        Event.SAVED_EARLIER_TEXT: State.CURRENT,
        Event.RELOADED: State.CURRENT,
    },
}

_LEAVE_NOTHING_UNWRITTEN = {Event.SAVED, Event.RELOADED, Event.TAKEN_BACK, Event.WRITTEN, Event.DELETED}


@frozen
class SyncState:
    state: State = State.OPENED
    saved: Stored = field(factory=Stored, repr=False)
    """The file as it was last seen, and the base for merging its next change. Once deleted, it has no stamp."""
    edited: bytes | None = field(default=None, repr=False)
    """While pi's edits are only in the buffer: the content that the last one gave."""

    @property
    def has_unwritten_edits(self) -> bool:
        return self.edited is not None

    @property
    def may_lack_changes(self) -> bool:
        """Whether the file may hold something that the buffer never had."""
        return self.state not in (State.CURRENT, State.OVERTAKEN)

    def after(self, event: Event, saved: Stored, edited: bytes | None = None) -> "SyncState":
        """The state that follows an event, which left the file as `saved`. `edited` goes with EDITED."""
        state = TRANSITIONS[self.state].get(event)
        if state is None:
            log.error("A document in the state %s cannot have the event %s", self.state.name, event.name)
            return SyncState(State.UNCERTAIN, saved, self.edited)
        if event is not Event.EDITED:
            edited = None if event in _LEAVE_NOTHING_UNWRITTEN else self.edited
        return SyncState(state, saved, edited)
