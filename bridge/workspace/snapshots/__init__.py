"""Snapshots: a copy of a workspace from before a command, and the differences between it and the disk afterwards.

Everything here blocks: call it off the event loop. docs/safety.md describes what is covered, and the stored format.

`workspace.py` is the way in. `scan.py` brings the `store.py` up to date with the disk, within the rules of
`coverage.py`. Afterwards `comparison.py` finds the paths that changed, `arrivals.py` tells where the new ones came
from, `checkouts.py` and `writes.py` set apart what git and the editor did, and `differences.py` puts these together.
"""
