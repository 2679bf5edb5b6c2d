"""Line diffs and the three-way merge. Writing to a file that has moved on, undo and review are all made of them."""

from bridge.workspace.diff.alignment import common_ends
from bridge.workspace.diff.edits import Edit, Lines, apply, unified
from bridge.workspace.diff.three_way import three_way_edits
from bridge.workspace.diff.two_way import diff

__all__ = ["Edit", "Lines", "apply", "common_ends", "diff", "three_way_edits", "unified"]
