"""The durable record of what pi changed, from which review and undo are derived.

One SQLite file serves all of a user's servers. Everything here blocks: call it off the event loop.
docs/undo.md describes the format.
"""

from bridge.workspace.journal.blobs import content_hash
from bridge.workspace.journal.journal import Journal
from bridge.workspace.journal.records import TYPE_BITS, Change, Checkpoint, Kind, Note, Step, StoredStep

__all__ = ["TYPE_BITS", "Change", "Checkpoint", "Journal", "Kind", "Note", "Step", "StoredStep", "content_hash"]
